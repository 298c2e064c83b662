import { InputError } from "../../errors.js";
import { linkTo } from "../../ledger/keys.js";
import { operatorName, refuseInsideRun } from "../../operations/operator.js";
import { keepPruning, retentionOf } from "../../operations/prune.js";
import { loadPolicy } from "../../policy/load.js";
import type { Sink } from "../../policy/sinks.js";
import { printable } from "../../text/printable.js";
import { defineCommand } from "../command.js";
import { DATABASE_FLAG, openStore } from "../database.js";
import { print, tell } from "../output.js";
import { portOf } from "../port.js";
import { DEFAULT_PORT, originOf } from "../server-address.js";

function sinksIn(file: string): readonly Sink[] {
  const { sinks } = loadPolicy(file);
  if (sinks.length === 0) throw new InputError(`--export: ${printable(file)} has no alerts, otel or langfuse.`);
  return sinks;
}

export default defineCommand({
  usage: "serve [--port N] [--database URL] [--host H] [--url URL] [--keep-content D] [--keep-runs D]",
  about: `It serves the API and the console until it is interrupted, and prints a link that signs you in once.
An agent needs KILLCORD_URL and a KILLCORD_KEY from "killcord keys add". Beyond this machine, put TLS in front of it.`,
  arity: [0, 0],
  options: {
    port: { type: "string", value: "N", about: `Default: ${DEFAULT_PORT}. 0 picks a free one` },
    ...DATABASE_FLAG,
    host: { type: "string", value: "H", about: "The address to listen on. Default: 127.0.0.1" },
    url: { type: "string", value: "URL", multiple: true, about: "The server's public address. Repeat it for several" },
    "keep-content": {
      type: "string",
      value: "D",
      about: "Prune content older than this, every hour. Default: keep it",
    },
    "keep-runs": {
      type: "string",
      value: "D",
      about: "Prune runs that ended longer ago than this. Default: keep them",
    },
    export: { type: "string", value: "F", about: "A policy whose alerts, otel and langfuse serve every agent" },
    json: { type: "boolean", about: "Print its address and the link as one line of JSON" },
  },
  async run({ values }) {
    refuseInsideRun("serve");
    const { host = "127.0.0.1" } = values;
    if (host === "") throw new InputError("--host is empty. Give an address, such as 0.0.0.0 for every one.");
    const options = { host, port: portOf(values.port ?? DEFAULT_PORT), urls: values.url?.map(originOf) };
    const retention = retentionOf({ content: values["keep-content"], runs: values["keep-runs"] }, "--keep-");
    const sinks = values.export === undefined ? [] : sinksIn(values.export);
    const interrupted = new Promise((resolve) => process.once("SIGINT", resolve).once("SIGTERM", resolve));
    const { startServer } = await import("../../server/server.js");
    const store = await openStore(values.database);
    try {
      const warn = (text: string) => tell(`killcord: ${text}`);
      const server = await startServer({ ...options, sinks, store, env: process.env, warn });
      const local = /^(localhost|127\.|::1$)/.test(host) && !options.urls;
      // The output of a shared server goes to a log, which more people read than may sign in.
      const linked = local || process.stderr.isTTY;
      const made = linked ? await server.keyring.link({ role: "admin", name: operatorName() }) : undefined;
      const link = made && linkTo(server.url, made.secret);
      if (values.json) print(JSON.stringify({ url: server.address, ledger: store.where, link }));
      else {
        tell(`Serving ${printable(store.where)} at ${server.url}`);
        tell(link ? `Sign in, once and within 15 minutes: ${link}` : "To sign in: killcord keys link");
        tell("To connect an agent: killcord keys add AGENT");
      }
      const pruning = keepPruning(server.ledger, retention, { signal: server.closing, warn });
      await interrupted;
      await server.close();
      await pruning;
    } finally {
      await store.close();
    }
  },
});
