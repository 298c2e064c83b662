// The gates of one connection: one for each policy and ledger that its agent uses.

import { AsyncLocalStorage } from "node:async_hooks";
import { basename, dirname, join } from "node:path";
import { InputError } from "../../errors.js";
import { RunExporters, SENT_BY_SUPERVISOR } from "../../exporters/run-exporters.js";
import { Gate } from "../../gate/gate.js";
import { SANDBOX_SENDS_NOTHING } from "../../ledger/http/protocol.js";
import { listPredicates, type Predicate, type Predicates } from "../../policy/checks/predicates.js";
import { CompiledPolicy } from "../../policy/compiled.js";
import { policyText } from "../../policy/file.js";
import { readText } from "../../policy/format/yaml.js";
import { loadPolicy } from "../../policy/load.js";
import { BoundedMap } from "../../text/bounded-map.js";
import { type Topology, topologyOf } from "../../traces/topology.js";
import { GraphWords } from "../conversation/graph-words.js";
import { AgentAlerts } from "./agent-alerts.js";
import type { Host } from "./host.js";
import type { Answer, Ask, Origin } from "./requests.js";

/** Past this many, the gates that have no live run are closed. */
const MOST_GATES = 100;
const MOST_TOPOLOGIES = 100;

/** How to reach the caller whose action is being judged. */
export const currentAsk = new AsyncLocalStorage<Ask>();

export interface OpenGate {
  readonly gate: Gate;
  /** What its graphs' nodes have written, and their prompts have said. */
  readonly words: GraphWords;
  live: number;
}

/** The path only names the policy and its folder on the agent's machine. Nothing is read from it here. */
function compile(given: Answer<"policy">): CompiledPolicy {
  if ("document" in given) {
    return new CompiledPolicy(loadPolicy(given.document).document, join(given.folder, "killcord.yaml"));
  }
  const { path, bytes } = given;
  const text = policyText(Buffer.from(bytes, "base64"), path);
  return new CompiledPolicy(readText(text, path, basename(dirname(path)) || "agent"), path);
}

function predicatesOf({ predicates }: Answer<"policy">): Predicates | undefined {
  const entries = Object.entries(predicates).map(([predicate, declared]) => {
    const check: Predicate["check"] = ({ agent, labels }) =>
      (currentAsk.getStore() as Ask)("predicate", { predicate, agent, labels });
    return [predicate, { ...declared, check } as Predicate];
  });
  const asked: Predicates = Object.fromEntries(entries);
  return listPredicates(asked).length > 0 ? asked : undefined;
}

export class Gates {
  readonly alerts = new AgentAlerts();
  readonly #gates = new Map<string, OpenGate>();
  readonly #topologies = new BoundedMap<string, Topology>(MOST_TOPOLOGIES);

  constructor(private readonly host: Host) {}

  async open(origin: Origin, ask: Ask): Promise<OpenGate> {
    const ledger = await this.host.ledgerFor(origin);
    const key = JSON.stringify([origin.source, origin.memory, ledger.where]);
    const known = this.#gates.get(key);
    if (known) return known;

    const given = await ask("policy");
    const policy = compile(given);
    if (policy.ledger === "server" && !this.host.shared && !origin.memory) {
      throw new InputError("The policy says `ledger: server`, but KILLCORD_URL is not set. Set it, and KILLCORD_KEY.");
    }
    const options = { env: this.host.env, predicates: predicatesOf(given), ownsLedger: false, supervisor: undefined };
    const { trusting, env, parent } = this.host;
    // A sandbox's supervisor sends what its own policy names.
    if (!trusting && parent && policy.sinks.length > 0 && !env[SENT_BY_SUPERVISOR]?.startsWith(`${policy.version} `))
      process.emitWarning(`The agent's own policy sends nothing: ${SANDBOX_SENDS_NOTHING}.`, "KillcordWarning");
    const remote = trusting || parent ? undefined : await this.alerts.observerFor(policy.sinks, ask);
    const observer = trusting ? new RunExporters({ env }) : remote;
    if (this.#gates.size >= MOST_GATES) void this.close(({ live }) => live === 0);
    // Two runs may have asked at once.
    const opened = this.#gates.get(key) ?? {
      gate: new Gate(policy, ledger, { ...options, observer }),
      words: new GraphWords(),
      live: 0,
    };
    this.#gates.set(key, opened);
    return opened;
  }

  async topology(name: string, ask: Ask): Promise<Topology> {
    const topology = this.#topologies.get(name) ?? topologyOf(await ask("topology"));
    this.#topologies.set(name, topology);
    return topology;
  }

  async close(which = (_: OpenGate) => true): Promise<void> {
    const closing = [...this.#gates].filter(([, opened]) => which(opened));
    for (const [key] of closing) this.#gates.delete(key);
    await Promise.allSettled(closing.map(([, { gate }]) => gate.close()));
  }
}
