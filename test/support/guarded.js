export const FILE = "manifests/web.yaml";

/** Starts a kubelet and guard, and gives guard once it has accepted the pod in FILE. */
export async function guarded(box, start = () => box.guard()) {
  if (!box.has(FILE)) box.write(FILE, box.pod());
  box.startKubelet();
  const guard = start();
  await guard.reached("Healthy");
  return guard;
}

/** Saves FILE, and gives the outcome of `wait`. */
export function edit(box, contents) {
  box.write(FILE, contents);
  return box.run("wait", "--timeout=40s");
}
