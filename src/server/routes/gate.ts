// The gate, for an agent whose machine has no killcord. It is a WebSocket, so that a run stays with one server.
import type { IncomingMessage } from "node:http";
import { isIPv6 } from "node:net";
import { z } from "zod";
import { confined, type Host } from "../../doors/remote/host.js";
import { GATE_PATH } from "../../doors/remote/upgrades.js";
import { InputError } from "../../errors.js";
import { Refused } from "../../ledger/http/protocol.js";
import type { Ledger } from "../../ledger/ledger.js";
import { nothing } from "../../ledger/shapes/index.js";
import { stringOf } from "../../text/fields.js";
import { route, type Services } from "../route.js";

const NOT_AN_AGENT = "This needs an agent's key (killcord keys add AGENT)";
/** The requests by which an agent joins a stopped run again, and reports its end. */
const WHILE_STOPPING: readonly unknown[] = ["start", "settle", "end", "leave"];

export async function gateHost(server: Services, request: IncomingMessage): Promise<Host> {
  const { authenticator, ownership, signals, env } = server;
  authenticator.checkHost(request);
  authenticator.checkOrigin(request);
  // An agent that was disconnected when its key was revoked must still receive the stop.
  const caller = await authenticator.callerOf(request, true);
  const key = request.headers.authorization?.replace(/^Bearer +/i, "");
  if (!key) throw new Refused(403, NOT_AN_AGENT);
  if (server.closing.aborted) throw new Error("it is closing");
  const { localAddress = "", localPort } = request.socket;
  const address = `http://${isIPv6(localAddress) ? `[${localAddress}]` : localAddress}:${localPort}`;
  const api = { KILLCORD_URL: address, KILLCORD_KEY: key, KILLCORD_ALLOW_HTTP: "1" };
  const checkKey: Host["checkKey"] = async ({ op, run }) => {
    const holder = await authenticator.callerOf(request, true);
    // Each connection begins by asking for these, which are the same for everyone.
    if (op === "patterns") return;
    await ownership.checkEndedKey(holder, WHILE_STOPPING.includes(op) ? stringOf(run) : undefined);
  };
  const host = { env, api, shared: true, checkKey };
  if (caller.role !== "agent") return { ...host, ledgerFor: () => Promise.reject(new Refused(403, NOT_AN_AGENT)) };
  const own = confined(server.ledger, ownership.confinementOf(caller));
  // The server sends these requests by itself for as long as the connection is open. `collect` gives the agent's alerts.
  const withWorkingKey =
    <Asked, Answer>(ask: (asked: Asked) => Promise<Answer>) =>
    (asked: Asked) =>
      authenticator.callerOf(request).then(() => ask(asked));
  const ledger: Ledger = {
    ...own,
    enlist: withWorkingKey(own.enlist),
    collect: withWorkingKey(own.collect),
    heartbeat: withWorkingKey(own.heartbeat),
    declare: withWorkingKey(own.declare),
    where: server.url,
    runs: (listing) => server.ledger.runs({ ...listing, agent: caller.name }),
    subscribe: (listener) => signals.follow(caller.name, listener),
  };
  return { ...host, ledgerFor: async () => ledger };
}

export default [
  route({
    method: "GET",
    path: GATE_PATH,
    role: "agent",
    summary: "The gate as a WebSocket, for the Python package. Without `Upgrade: websocket` it answers 400",
    input: nothing,
    output: z.null(),
    handle() {
      throw new InputError(
        "This route is a WebSocket. If a proxy stands in front of the server, let it pass upgrades.",
      );
    },
  }),
];
