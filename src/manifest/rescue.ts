/**
 * The kubelet panics when an update in place lacks a container or a sidecar that the pod had. A person may save the
 * stuck pod's manifest again before or after any stage, so each manifest under its UID has exactly those names.
 */
import { RESCUE } from "./annotations.ts";
import { digestOf, parseManifest } from "./parse.ts";
import { allContainers, type Container, type Pod, probedContainers } from "./pod.ts";

const ABSENT = { image: "localhost/startup-monitor-rescue:absent", imagePullPolicy: "Never" };
const GRACE_SECONDS = 2;
const APPARMOR = "container.apparmor.security.beta.kubernetes.io/";

export interface Rescue {
  stage: "stop" | "forget" | "revive";
  /** Must be new in each round, to escape the crash back-off of the round before. */
  round: string;
  /** The revision that is being made to run, for a watcher that has lost its record. */
  wanted?: number;
}

type Spec = Pod["spec"];

/** The manifest for a stage of the rescue that `policy/rescue.ts` describes. It lasts seconds, so it is plain JSON. */
export function rescueManifest(wanted: Buffer, stuck: Pod, stuckUid: string, rescue: Rescue): Buffer {
  const { stage, round } = rescue;
  const parsed = parseManifest(wanted);
  if (parsed.kind === "invalid") throw new Error(parsed.problem);
  const { pod } = parsed;
  const spec = { stop: stopped(stuck), forget: pod.spec, revive: revived(pod, stuck, round) }[stage];
  const annotations = {
    ...annotationsFor(spec, pod),
    [RESCUE]: [stage, digestOf(spec), rescue.wanted].join(" ").trim(),
  };
  // The stuck pod is forgotten only for another UID. With none, the kubelet makes one up.
  const otherUid = pod.metadata.uid === stuckUid ? undefined : pod.metadata.uid;
  const uid = stage === "forget" ? otherUid : stuckUid;
  return Buffer.from(JSON.stringify({ ...pod, metadata: { ...pod.metadata, uid, annotations }, spec }));
}

/** The kubelet refuses a manifest with an AppArmor annotation for a container that it lacks. */
function annotationsFor(spec: Spec, { metadata }: Pod): Record<string, unknown> {
  const isStray = (key: string): boolean =>
    key.startsWith(APPARMOR) && !hasName(allContainers({ spec }), key.slice(APPARMOR.length));
  return Object.fromEntries(Object.entries(metadata.annotations ?? {}).filter(([key]) => !isStray(key)));
}

function stopped({ spec }: Pod): Spec {
  return withContainers(spec, (container) => ({ ...container, ...ABSENT }));
}

function revived(wanted: Pod, stuck: Pod, round: string): Spec {
  const spec = withFreshVolumes(wanted.spec, stuck.spec, round);
  // Where the names are too few, those that must answer come first.
  const isProbed = ({ name }: Container): number => Number(hasName(probedContainers(wanted), name));
  const byNeed = spec.containers.toSorted((a, b) => isProbed(b) - isProbed(a));
  const running = underNamesOf(stuck.spec.containers, byNeed);
  const idle = stuck.spec.containers.filter(({ name }) => !hasName(running, name));

  const [wantedInit, stuckInit] = [spec.initContainers ?? [], stuck.spec.initContainers ?? []];
  const starting = underNamesOf(stuckInit, wantedInit);
  // A sidecar that does not start holds up the whole pod, so a spare one runs as it was.
  const spare = stuckInit.filter((it) => isSidecar(it) && !hasName(starting, it.name));
  const spareMounts = spare.flatMap(({ volumeMounts = [] }) => volumeMounts);
  const volumes = spec.volumes ?? [];
  const spareVolumes = (stuck.spec.volumes ?? []).filter(
    ({ name }) => hasName(spareMounts, name) && !hasName(volumes, name),
  );

  return withContainers(
    {
      ...spec,
      containers: [...running, ...idle.map(({ name }) => ({ name, ...ABSENT }))],
      initContainers: [...starting, ...spare.map((sidecar) => ({ ...sidecar, startupProbe: undefined }))],
      volumes: [...volumes, ...spareVolumes],
    },
    (container) => outOfBackOff(container, round),
  );
}

/** Each keeps its name if `stuck` has it, or else takes a free one of its kind. The last of too many are left out. */
function underNamesOf(stuck: Container[], wanted: Container[]): Container[] {
  const names = new Map<Container, string | undefined>();
  for (const sidecars of [true, false]) {
    const slots = stuck.filter((it) => isSidecar(it) === sidecars);
    const kept = wanted.filter((it) => isSidecar(it) === sidecars).slice(0, slots.length);
    const free = slots.filter(({ name }) => !hasName(kept, name));
    for (const it of kept) names.set(it, hasName(slots, it.name) ? it.name : free.shift()?.name);
  }
  return wanted.flatMap((container) => {
    const name = names.get(container);
    return name ? [{ ...container, name }] : [];
  });
}

/** The crash back-off is kept by name, image and resources. Asking for none of a made-up resource starts it afresh. */
function outOfBackOff(container: Container, round: string): Container {
  const { resources } = container;
  const none = { [`${RESCUE}-${round}`]: "0" };
  const [requests, limits] = [resources?.requests, resources?.limits].map((amounts) => ({ ...amounts, ...none }));
  return { ...container, resources: { ...resources, requests, limits } };
}

/** In an update in place, a volume keeps its old source unless it gets a new name. */
function withFreshVolumes(wanted: Spec, stuck: Spec, round: string): Spec {
  const changed = (wanted.volumes ?? []).filter((volume) =>
    stuck.volumes?.some((old) => old.name === volume.name && digestOf(old) !== digestOf(volume)),
  );
  const renamed = <T extends { name: string }>(item: T): T =>
    hasName(changed, item.name) ? { ...item, name: `${item.name.slice(0, 50)}-r${round}` } : item;
  const spec = withContainers(wanted, (it) => ({ ...it, volumeMounts: it.volumeMounts?.map(renamed) }));
  return { ...spec, volumes: spec.volumes?.map(renamed) };
}

function withContainers(spec: Spec, change: (container: Container) => Container): Spec {
  return {
    ...spec,
    terminationGracePeriodSeconds: GRACE_SECONDS,
    containers: spec.containers.map(change),
    initContainers: spec.initContainers?.map(change),
  };
}

function isSidecar({ restartPolicy }: Container): boolean {
  return restartPolicy === "Always";
}

function hasName(items: { name: string }[], name: string): boolean {
  return items.some((item) => item.name === name);
}
