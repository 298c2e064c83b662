// Gives a gate its policy's alerts and exporters. Until a run has some, nothing more is loaded.
import type { RunObserver } from "../gate/gate.js";
import type { Run } from "../gate/run.js";
import { isServerless } from "../host/serverless.js";
import type { Ledger } from "../ledger/ledger.js";
import type { Sink } from "../policy/sinks.js";
import { printable } from "../text/printable.js";
import type { Relay } from "./alerts.js";
import type { Dispatcher } from "./dispatcher.js";

/** A supervisor sets this to its run's `senderIdOf`, so that the command that it may kill is never in the middle of sending. */
export const SENT_BY_SUPERVISOR = "KILLCORD_SENDER";

/** How long a supervisor goes on trying once its command has ended. */
export const SUPERVISOR_CLOSE_TIMEOUT = 5000;

/** A sandbox can name any number of agents. Past this many, its supervisor sends no alerts for a new one. */
const MOST_AGENTS = 50;

export const senderIdOf = ({ agent, policy }: Run): string => `${policy.version} ${agent}`;

export interface ExporterOptions {
  readonly env?: NodeJS.ProcessEnv;
  warn?(text: string): void;
  /** How long `close` goes on retrying. The default is one try. */
  readonly timeout?: number;
  /** For a process that cannot stay: it sends nothing, and `close` calls this if something is due. */
  handOver?(): void;
  readonly relay?: Relay;
}

/** An app may open a gate for each request, and should be warned of a wrong setting once. */
const reportedFaults = new Set<string>();

export class RunExporters implements RunObserver {
  /** By agent. */
  readonly #dispatchers = new Map<string, Promise<Dispatcher>>();

  constructor(private readonly options: ExporterOptions = {}) {}

  async started(run: Run): Promise<void> {
    const { env = process.env } = this.options;
    if (run.policy.sinks.length === 0 || run.ledger.where === "memory" || env[SENT_BY_SUPERVISOR] === senderIdOf(run))
      return;
    const ready = this.#dispatchers.get(run.agent) ?? this.#open(run.agent, run.ledger, run.policy.sinks);
    this.#dispatchers.set(run.agent, ready);
    await ready;
  }

  /**
   * The ledger for a sandbox below `run`. Nothing in there may send an alert, or choose where one goes, so the alerts of
   * `run`'s policy also cover each agent that opens a run through it.
   */
  ledgerForSandbox({ ledger, policy }: Run): Ledger {
    const sinks = policy.sinks.filter(({ kind }) => kind === "alert");
    const openRun: Ledger["openRun"] = async (request) => {
      const opened = await ledger.openRun(request);
      const { agent } = request;
      if (!this.#dispatchers.has(agent) && this.#dispatchers.size < MOST_AGENTS)
        this.#dispatchers.set(agent, this.#open(agent, ledger, sinks));
      await this.#dispatchers.get(agent);
      return opened;
    };
    return sinks.length > 0 ? { ...ledger, openRun } : ledger;
  }

  async ended({ agent }: Run): Promise<void> {
    const dispatcher = this.options.handOver ? undefined : await this.#dispatchers.get(agent);
    // In a frozen function, the alert about a review would wait for the next request.
    if (isServerless(this.options.env)) await dispatcher?.sendNow();
    else dispatcher?.sendSoon();
  }

  async close(): Promise<void> {
    const { timeout, handOver } = this.options;
    const dispatchers = await Promise.all(this.#dispatchers.values());
    this.#dispatchers.clear();
    const closing = dispatchers.map(async (dispatcher) => {
      if (!handOver) await dispatcher.close({ timeout, retries: timeout !== undefined });
      else if (await dispatcher.hasDue()) handOver();
    });
    await Promise.all(closing);
  }

  async #open(agent: string, ledger: Ledger, sinks: readonly Sink[]): Promise<Dispatcher> {
    const { env = process.env } = this.options;
    const { Dispatcher } = await import("./dispatcher.js");
    const say = this.options.warn ?? ((text) => process.emitWarning(text, "KillcordWarning"));
    const warn = (text: string): void => say(printable(text));
    const dispatcher = new Dispatcher({ ledger, sinks, env, agent, relay: this.options.relay, warn });
    for (const fault of dispatcher.faults.filter((fault) => !reportedFaults.has(fault))) {
      reportedFaults.add(fault);
      warn(fault);
    }
    await dispatcher.enlist();
    if (!this.options.handOver) dispatcher.start();
    return dispatcher;
  }
}
