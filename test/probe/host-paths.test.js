import { symlinkSync } from "node:fs";
import { expect } from "vitest";
import { HostFiles } from "../../src/fs/host-files.ts";
import { hostPathProblems } from "../../src/probe/host-paths.ts";
import { test } from "../support/fixture.js";

function podWith(...hostPaths) {
  const volumes = hostPaths.map((hostPath, index) => ({ name: `v${index}`, hostPath }));
  const volumeMounts = volumes.map(({ name }) => ({ name, mountPath: `/${name}` }));
  return { metadata: { name: "web" }, spec: { containers: [{ name: "web", volumeMounts }], volumes } };
}

function hostIn(box, hidden) {
  box.write("host/srv/file", "");
  symlinkSync("/srv/file", box.path("host/srv/absolute"));
  symlinkSync("../../../srv", box.path("host/srv/up"));
  symlinkSync("/etc/passwd", box.path("host/srv/dangling"));
  symlinkSync("loop", box.path("host/srv/loop"));
  return new HostFiles(box.path("host"), hidden);
}

test.for([
  ["/srv/file", "File"],
  ["/srv/absolute", "File"],
  ["/srv/up/file", "File"],
  ["/srv/", "Directory"],
  ["/srv/absent", undefined],
  ["/srv/absent", ""],
  ["/srv/absent", "FileOrCreate"],
  ["/a/b/c", "DirectoryOrCreate"],
  ["/srv/absent", "File", "does not exist"],
  ["/srv/absent", "Directory", "does not exist"],
  ["/srv/dangling", "File", "does not exist"],
  ["/srv/file/below", "File", "does not exist"],
  ["/srv", "File", "is a Directory"],
  ["/srv", "FileOrCreate", "is a Directory"],
  ["/srv/file", "DirectoryOrCreate", "is a File"],
  ["/srv/file", "Socket", "is a File"],
  ["/srv/file", "BlockDevice", "is a File"],
  ["/a/audit.log", "FileOrCreate", "has no folder /a"],
])("%s of type %s: %s", ([path, type, problem], { box }) => {
  expect(hostPathProblems(podWith({ path, type }), hostIn(box))).toEqual(
    problem ? [`volume v0 cannot be mounted: hostPath ${path} of type ${type} ${problem}`] : [],
  );
});

test("a folder that another volume creates counts as there", ({ box }) => {
  const pod = podWith(
    { path: "/a/b/audit.log", type: "FileOrCreate" },
    { path: "/a", type: "Directory" },
    { path: "/a/b/", type: "DirectoryOrCreate" },
  );
  expect(hostPathProblems(pod, hostIn(box))).toEqual([]);
});

test("a volume that is not mounted, or a path that cannot be seen, is not judged", ({ box }) => {
  const pod = podWith({ path: "/home/me/file", type: "File" }, { path: "/srv/loop", type: "File" });
  expect(hostPathProblems(pod, hostIn(box, ["/home"]))).toEqual([]);
  expect(hostPathProblems(pod, new HostFiles(undefined))).toEqual([]);
  const host = new HostFiles(box.path("host"));
  expect(hostPathProblems(pod, host)).toHaveLength(1);
  expect(hostPathProblems({ ...pod, spec: { ...pod.spec, containers: [{ name: "web" }] } }, host)).toEqual([]);
});
