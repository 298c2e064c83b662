// An agent's key acts for that agent alone.

import type { Claim } from "../ledger/claims.js";
import type { LedgerEvent } from "../ledger/entities.js";
import type { Confinement } from "../ledger/http/confinement.js";
import { Refused } from "../ledger/http/protocol.js";
import type { Holder, Principal } from "../ledger/keys.js";
import { isLabelTarget } from "../ledger/label-targets.js";
import { isStoppedRunOfKey } from "../ledger/rules/key-runs.js";
import { shareRun } from "../ledger/rules/labels.js";
import { allIn, one } from "../ledger/rules/transaction.js";
import type { Store } from "../ledger/store.js";
import { NO_WORKING_KEY } from "./authentication.js";

const MAX_REMEMBERED = 100_000;
/** The id of a run that has been pruned can be taken again. */
const REMEMBERED_FOR = 60_000;

const same = async <T>(request: T): Promise<T> => request;

/** Whoever shares an effect can block it for the others, and is handed their results. */
function claim({ name, effect }: Claim): void {
  if (effect?.per !== "all") return;
  throw new Refused(
    403,
    `The effect ${name} is \`per: all\`, and on a server agents share no effect. Make it \`per: agent\``,
  );
}

/** The name under which a key's acts are recorded. */
export const nameOf = ({ role, name }: Principal): string => (role === "agent" ? `agent:${name}` : name);

export class Ownership {
  /** Through a server, a run never changes its agent. */
  readonly #agents = new Map<string, string>();
  #until = 0;

  constructor(private readonly store: Store) {}

  #tidy(): void {
    if (this.#agents.size < MAX_REMEMBERED && performance.now() < this.#until) return;
    this.#agents.clear();
    this.#until = performance.now() + REMEMBERED_FOR;
  }

  /** Looks up many runs at once, so that `agentOf` need not ask for each. */
  async preload(runs: readonly string[]): Promise<void> {
    this.#tidy();
    const unknown = runs.filter((id) => !this.#agents.has(id));
    if (unknown.length === 0) return;
    const rows = await this.store.transact("read", () =>
      allIn<{ id: string; agent: string }>((ids) => `SELECT id, agent FROM runs WHERE id IN (${ids})`, unknown),
    );
    for (const { id, agent } of rows) this.#agents.set(id, agent);
  }

  async agentOf(run: string): Promise<string | undefined> {
    this.#tidy();
    const known = this.#agents.get(run);
    if (known !== undefined) return known;
    const row = await this.store.transact("read", () => one<{ agent: string }>(AGENT_OF_RUN, run));
    if (row) this.#agents.set(run, row.agent);
    return row?.agent;
  }

  /** A run that has ended is seldom asked about again. */
  forget(run: string): void {
    this.#agents.delete(run);
  }

  /** Whether an event is about the agent, or about all agents. */
  async concerns(event: LedgerEvent, agent: string): Promise<boolean> {
    if (event.agent !== undefined) return event.agent === agent;
    const { thread, target } = event;
    if (target && isLabelTarget(target)) return this.store.transact("read", () => shareRun({ target }, { agent }));
    if (thread === undefined) return event.type !== "key";
    return (await this.store.transact("read", () => one(ON_THREAD, thread, agent))) !== undefined;
  }

  /** A key that has ended can report on its own stopped runs alone. Otherwise nothing would confirm that they ended. */
  async checkEndedKey({ id, ended }: Holder, run: string | undefined): Promise<void> {
    if (!ended || (run && (await this.store.transact("read", (tx) => isStoppedRunOfKey(tx, id, run))))) return;
    throw new Refused(401, NO_WORKING_KEY);
  }

  confinementOf(caller: Principal): Confinement {
    const by = nameOf(caller);
    const sender = `key:${by}`;
    if (caller.role !== "agent") {
      const abandoning: Confinement["abandoning"] = async (request) => ({ ...request, by });
      return { sender, opening: same, abandoning, run: async () => {}, agent: () => {}, sees: () => true };
    }
    const { name } = caller;
    const agent = (asked: string): void => {
      if (asked === name) return;
      const fix = `Use a key of "${asked}", or call the agent "${name}" (\`agent:\` in the policy, or --agent)`;
      throw new Refused(403, `This key acts for the agent "${name}" alone. ${fix}`);
    };
    const run = async (id: string): Promise<void> => {
      if ((await this.agentOf(id)) !== name) throw new Refused(403, `The agent "${name}" has no run ${id}`);
    };
    return {
      sender,
      agent,
      run,
      gone: async (id) => (await this.agentOf(id)) === undefined,
      claim,
      opening: async (opening) => {
        agent(opening.agent);
        // An unknown parent is the ledger's to refuse.
        if (opening.parent !== undefined && (await this.agentOf(opening.parent)) !== undefined)
          await run(opening.parent);
        return { ...opening, details: { ...opening.details, keyId: caller.id }, confined: true };
      },
      async abandoning(request) {
        agent(request.agent ?? name);
        return { ...request, agent: name, by };
      },
      sees: (event) => this.concerns(event, name),
    };
  }
}

const AGENT_OF_RUN = "SELECT agent FROM runs WHERE id = ?";
const ON_THREAD = "SELECT 1 FROM runs WHERE thread = ? AND agent = ? LIMIT 1";
