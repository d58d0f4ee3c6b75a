import type { Entry } from "../fs/tree.ts";
import type { Layout } from "../store/layout.ts";
import type { PodSource } from "./render.ts";

/** What `install` was asked to do. */
export interface InstallRequest {
  layout: Layout;
  source: PodSource;
  revision?: number;
  files?: Entry[];
  force: boolean;
}
