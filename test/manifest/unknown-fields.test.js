import { expect, test } from "vitest";
import { newSlips, unknownFields } from "../../src/manifest/unknown-fields.ts";
import { kubeadmPod } from "../support/kubeadm.js";

const changed = (change) => kubeadmPod("kube-apiserver", [], change);
const meant = (pod) => unknownFields(pod).map(({ message }) => message.match(/did you mean (.*)\?/)?.[1]);

test.for(["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"])("kubeadm's %s has none", (name) => {
  expect(unknownFields(kubeadmPod(name))).toEqual([]);
});

test.for([
  ["hostnetwork", "hostNetwork"],
  ["host_network", "hostNetwork"],
  ["hsotNetwrok", "hostNetwork"],
  ["volume", "volumes"],
  ["volumeMounts", "spec.containers[0].volumeMounts"],
  ["kind", "kind"],
  ["workloadRef", undefined],
  ["constructor", undefined],
])("spec.%s is taken for %s", ([key, wanted]) => {
  expect(meant(changed((_, pod) => Object.assign(pod.spec, { [key]: true })))).toEqual([wanted]);
});

test("a field of the pod that is indented into its container is found", () => {
  expect(meant(changed((container) => Object.assign(container, { hostNetwork: true })))).toEqual(["spec.hostNetwork"]);
});

test("the keys of a map are free", () => {
  expect(unknownFields(changed((_, pod) => Object.assign(pod.metadata.labels, { nmae: "x" })))).toEqual([]);
});

test("a slip that the manifest before it had is not new", () => {
  const pod = changed((container) => Object.assign(container, { arg: [] }));
  expect([newSlips(pod, changed()).length, newSlips(pod, structuredClone(pod)).length]).toEqual([1, 0]);
});
