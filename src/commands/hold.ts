import { API_SERVER } from "../manifest/pod.ts";
import { setHold } from "../report/upgrade-gate.ts";
import { type Command, flag } from "./command.ts";
import * as flags from "./flags.ts";
import { print } from "./terminal.ts";
import { onOrOff } from "./values.ts";

const releaseFlag = flag("release", "Take this node's and target's hold off", onOrOff);
const nameOperand = { ...flags.podOperand(`The static pod (${API_SERVER})`), fallback: API_SERVER };

export const hold: Command = {
  name: "hold",
  operand: nameOperand,
  summary: "Hold OLM's next upgrade until this node's next revision is healthy",
  example: "hold kube-apiserver --operator-condition=my-namespace/my-operator.v1.2.0 --node-name=node1",
  flags: [flags.operatorCondition, releaseFlag, flags.kubeconfig, ...flags.PLACE_FLAGS],
  async run(args) {
    const gate = args.need(flags.operatorCondition);
    const holder = { node: flags.nodeOf(args), name: args.need(nameOperand) };
    const holding = !args.get(releaseFlag);
    await setHold(flags.apiOf(args, "hold"), gate, holder, holding);
    print(`${holder.node}/${holder.name} ${holding ? "holds" : "does not hold"} ${gate.namespace}/${gate.name}`);
    return 0;
  },
};
