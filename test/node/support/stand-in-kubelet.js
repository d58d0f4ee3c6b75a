// The stand-in kubelet as a process, for another network namespace. It stops its pods when its input closes.
import { createServer } from "node:http";
import { Kubelet } from "../../../demo/kubelet.ts";

const [manifests, logs, node] = process.argv.slice(2);
const kubelet = new Kubelet({ manifests, logs, node });
createServer((_request, response) => response.end("ok")).listen(10248, "127.0.0.1");
process.stdin.resume().on("end", () => kubelet.stop().then(() => process.exit()));
