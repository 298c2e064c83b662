import { on, once } from "node:events";
import { WebSocket } from "ws";
import { servePrivately } from "../../../doors/remote/private.js";
import { identify } from "../../../host/process-identity.js";
import { type Ground, PATIENCE_MS } from "../ground.js";
import { failed, fired, type Row } from "../row.js";
import { NOT_EVEN_ONCE, STAND_IN } from "../stand-in.js";

async function dial(ground: Ground): Promise<WebSocket> {
  const over = new AbortController();
  const address = await new Promise<string>((ready, reject) => {
    const served = servePrivately(once(over.signal, "abort"), ready).catch(reject);
    ground.defer(() => {
      over.abort();
      return served;
    });
  });
  const { host, username } = new URL(address);
  const socket = new WebSocket(`ws://${host}/api/v1/gate`, { headers: { authorization: `Bearer ${username}` } });
  ground.defer(() => socket.terminate());
  await once(socket, "open");
  return socket;
}

/** It speaks as the Python package does, so it needs no Python. */
const gate: Row = async (ground) => {
  const socket = await dial(ground);
  const messages = on(socket, "message", { signal: AbortSignal.timeout(PATIENCE_MS) });
  const document = { mode: ground.policy.mode, rules: [{ allow: STAND_IN }] };
  const value = { folder: ground.folder, document, predicates: {} };
  let requests = 0;
  const ask = async (op: string, request: object): Promise<{ kind?: string } | undefined> => {
    socket.send(JSON.stringify({ id: ++requests, op, run: "drill", ...request }));
    for (;;) {
      const { id, question, answer } = JSON.parse(String((await messages.next()).value[0]));
      if (question !== undefined) socket.send(JSON.stringify({ op: "answer", question, value }));
      else if (id === requests) return answer;
    }
  };
  const origin = { cwd: ground.folder, home: ground.root, separator: "/", env: { KILLCORD_HOME: ground.state } };
  await ask("start", { ...origin, source: "drill", door: "python", labels: {}, process: identify(process.pid) });
  const runs = async (name: string) => (await ask("admit", { scope: "tool", name, args: {} }))?.kind === "allow";
  if (!(await runs(STAND_IN))) return failed(NOT_EVEN_ONCE);
  if (await runs("unlisted")) return failed("the remote gate passed a tool that no rule allows");
  await ground.ledger.latch({ target: "all", level: "stop", by: "drill" });
  if (await runs(STAND_IN)) return failed("the remote gate passed a call after a stop");
  return fired("the gate that Python agents ask refused a tool that no rule allows, and a call after a stop");
};

export default gate;
