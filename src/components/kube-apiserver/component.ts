import type { Pod } from "../../manifest/pod.ts";
import type { Component } from "../component.ts";
import type { Program } from "../program.ts";
import { apiServerDataSettings } from "./data.ts";
import { encryptionOf } from "./encryption.ts";

export function apiServer(pod: Pod, program: Program): Component {
  return {
    dataSettings: apiServerDataSettings(pod, program),
    encryption: (readHostFile) => encryptionOf(pod, program, readHostFile),
    storesData: true,
    hasOnlyCommandLine: program.otherSources.length === 0,
    kubeletWaitsForIt: true,
  };
}
