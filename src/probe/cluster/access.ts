/** Whether the node's clients, and the holders of new tokens, can use one kube-apiserver. Nothing is stored. */
import { networkInterfaces } from "node:os";
import { ACCESS_FLAGS, ADDRESS_FLAGS, TOKEN_FLAGS } from "../../components/kube-apiserver/access-flags.ts";
import { accepts, type Listener } from "../../components/listeners.ts";
import type { ClusterResult } from "../../policy/cluster-result.ts";
import { aimedAt, ask, objectPath, type Reply } from "./ask.ts";
import type { Client, ObjectRef } from "./clients.ts";

const LOCKED_OUT = "LockedOut";
/** Every cluster has this account, and it has no rights. */
export const TOKEN_ACCOUNT: ObjectRef = {
  group: "",
  resource: "serviceaccounts",
  namespace: "kube-system",
  name: "default",
};
/** The shortest life that the API grants. */
const TOKEN_REQUEST = { spec: { expirationSeconds: 600 } };

export interface Access {
  client: Client;
  reply: Reply;
}

export function askAs(clients: Client[], listener: Listener): Promise<Access[]> {
  return Promise.all(
    clients.map(async (client) => ({
      client,
      reply: await ask(aimedAt(listener, client.credentials), objectPath(client.needs.object)),
    })),
  );
}

export function accessResult({ client, reply }: Access): ClusterResult {
  const { role, who, digest, needs } = client;
  const lockOut = (why: string): ClusterResult["outcome"] => ({
    reason: LOCKED_OUT,
    message: `${who} is locked out, and cannot read ${needs.called} (${why})`,
    flags: ACCESS_FLAGS,
  });
  return {
    check: role,
    credentials: digest,
    shows: `${who} can use the API`,
    outcome: reply.kind === "refused" ? lockOut(reply.why) : outcomeUnlessRefused(reply),
    ...(role === "administrator" && { mayBeMeant: true }),
  };
}

/** Who asks for a token. One that is locked out has a result of its own. */
export function tokenRequester(all: Access[]): Client | undefined {
  const first = all.find(({ client }) => client.role === "kube-controller-manager" || client.role === "administrator");
  return first?.reply.kind === "refused" ? undefined : first?.client;
}

/** Has the server issue a token, and then shows it that token. */
export async function tokenResult(requester: Client, listener: Listener): Promise<ClusterResult | undefined> {
  const known = { check: "tokens", credentials: requester.digest, shows: "new service account tokens work" };
  const failure = (message: string): ClusterResult => ({
    ...known,
    outcome: {
      reason: LOCKED_OUT,
      message: `every pod with a new service account token is locked out: ${message}`,
      flags: TOKEN_FLAGS,
    },
  });
  const credentials = aimedAt(listener, requester.credentials);
  const issued = await ask<{ status?: { token?: string } }>(
    credentials,
    `${objectPath(TOKEN_ACCOUNT)}/token`,
    TOKEN_REQUEST,
  );
  if (issued.kind === "notFound") return undefined;
  if (issued.kind === "refused") return failure(`the server issues none (${issued.why})`);
  const token = issued.kind === "served" ? issued.body.status?.token : undefined;
  if (!token) return { ...known, outcome: "undecided" };
  const reply = await ask(aimedAt(listener, requester.credentialsOfToken(token)), "/api");
  // Any other refusal comes after the token has been recognised.
  const isRejected = reply.kind === "refused" && reply.status === 401;
  if (isRejected) return failure(`the server rejects a token that it has just issued (${reply.why})`);
  return { ...known, outcome: outcomeUnlessRefused(reply) };
}

/** The others ask the server wherever it listens. A person who moves it may be about to change the kubeconfigs. */
export function addressResult(clients: Client[], listener: Listener): ClusterResult | undefined {
  const own = Object.values(networkInterfaces()).flatMap((addresses = []) => addresses.map(({ address }) => address));
  const direct = clients.filter((client) => ["localhost", ...own].includes(hostOf(client)));
  if (direct.length === 0) return undefined;
  const portOf = ({ credentials }: Client): number => Number(credentials.server.port || 443);
  const lost = direct.filter((client) => portOf(client) !== listener.port || !accepts(listener, hostOf(client)));
  const addresses = [...new Set(lost.map(({ credentials }) => credentials.server.host))].join(" and ");
  const message = `the server does not listen on ${addresses}, so change the kubeconfig of ${lost.map(({ who }) => who).join(", ")}`;
  return {
    check: "address",
    shows: "it listens where the node's kubeconfigs point",
    outcome: lost.length === 0 ? "passed" : { reason: LOCKED_OUT, message, flags: ADDRESS_FLAGS },
    mayBeMeant: true,
  };
}

function hostOf({ credentials }: Client): string {
  return credentials.server.hostname.replace(/^\[|\]$/g, "");
}

function outcomeUnlessRefused({ kind }: Reply): ClusterResult["outcome"] {
  return kind === "unanswered" ? "undecided" : "passed";
}
