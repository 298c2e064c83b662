// Gives a gate its policy's alerts and exporters. Until a run has some, nothing more is loaded.
import type { Escort } from "../gate/gate.js";
import type { Run } from "../gate/run.js";
import type { Sink } from "../policy/sinks.js";
import { printable } from "../text/printable.js";
import type { Dispatcher } from "./dispatcher.js";

/** A supervisor sets this to its run's `claimOf`, so that the command that it may kill is never in the middle of sending. */
export const SENT_BY_SUPERVISOR = "KILLCORD_SENDER";

/** How long a supervisor goes on trying once its command has ended. */
export const SUPERVISORS_PATIENCE = 5000;

export const claimOf = ({ agent, policy }: Run): string => `${policy.version} ${agent}`;

export interface ExportingOptions {
  readonly env?: NodeJS.ProcessEnv;
  /** Sinks that it must not serve. */
  readonly except?: readonly Sink[];
  warn?(text: string): void;
  /** How long `close` goes on retrying. The default is one try. */
  readonly patience?: number;
  /** For a process that cannot stay: it sends nothing, and `close` calls this if something waits. */
  handOver?(): void;
}

/** An app may open a gate for each request, and should hear of a wrong setting once. */
const told = new Set<string>();

export class Exporting implements Escort {
  /** For each agent, the one for its present sinks: a published policy can change them. */
  readonly #dispatchers = new Map<string, { readonly sinks: string; readonly ready: Promise<Dispatcher> }>();

  constructor(private readonly options: ExportingOptions = {}) {}

  async started(run: Run): Promise<void> {
    const { env = process.env, except } = this.options;
    const before = this.#dispatchers.get(run.agent);
    if (!before && run.policy.sinks.length === 0) return;
    if (run.ledger.where === "memory" || env[SENT_BY_SUPERVISOR] === claimOf(run)) return;
    const served = run.policy.sinks.filter((sink) => !except?.includes(sink));
    const sinks = JSON.stringify(served);
    if (before?.sinks !== sinks) {
      void before?.ready.then((old) => old.close());
      this.#dispatchers.set(run.agent, { sinks, ready: this.#open(run, served, env) });
    }
    await this.#dispatchers.get(run.agent)?.ready;
  }

  ended({ agent }: Run): void {
    if (!this.options.handOver) void this.#dispatchers.get(agent)?.ready.then((dispatcher) => dispatcher.nudge());
  }

  async close(): Promise<void> {
    const { patience, handOver } = this.options;
    const dispatchers = await Promise.all([...this.#dispatchers.values()].map(({ ready }) => ready));
    this.#dispatchers.clear();
    const closing = dispatchers.map(async (dispatcher) => {
      if (!handOver) await dispatcher.close({ patience, retries: patience !== undefined });
      else if (await dispatcher.hasLetters()) handOver();
    });
    await Promise.all(closing);
  }

  async #open({ agent, ledger }: Run, sinks: readonly Sink[], env: NodeJS.ProcessEnv): Promise<Dispatcher> {
    const { Dispatcher } = await import("./dispatcher.js");
    const say = this.options.warn ?? ((text) => process.emitWarning(text, "KillcordWarning"));
    const warn = (text: string): void => say(printable(text));
    const dispatcher = new Dispatcher({ ledger, sinks, env, agent, warn });
    for (const fault of dispatcher.faults.filter((fault) => !told.has(fault))) {
      told.add(fault);
      warn(fault);
    }
    await dispatcher.enlist();
    if (!this.options.handOver) dispatcher.start();
    return dispatcher;
  }
}
