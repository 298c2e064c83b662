import { InputError } from "./errors.js";
import { RunExporters } from "./exporters/run-exporters.js";
import { type Gate, openGate } from "./gate/gate.js";
import { lastAnswer, type OnHalt } from "./gate/last-answer.js";
import { shared } from "./host/shared-state.js";
import { type AgentRun, agentRun } from "./killcord/agent-run.js";
import { checkLabels, checkOptions, checkThread } from "./killcord/check-options.js";
import { Operator } from "./killcord/operator.js";
import type { OpenOptions, RunOptions, WatchOptions } from "./killcord/options.js";
import { type Environment, privateHome } from "./killcord/private-home.js";
import { durationOf } from "./operations/durations.js";
import { EventFeed, type EventType, type Listener } from "./operations/event-feed.js";
import { resolveRun } from "./operations/target.js";
import { findPolicy, openPolicy } from "./policy/load.js";
import type { Labels } from "./policy/subject.js";
import type { Watch } from "./supervisor/watch.js";
import { parseSize } from "./text/size.js";
import { checkRedactor } from "./traces/capture.js";
import { type RunTrace, traceOf } from "./traces/read.js";

interface Guarding {
  readonly gate: Gate;
  readonly labels: Labels | undefined;
  /** Resolves once the cord's listeners have heard of all that has happened so far. */
  deliver(): Promise<void>;
}

/** How each cord that can guard was opened, for a door of another copy of killcord, which cannot use its gate. */
const openings = shared("cords", () => new WeakMap<object, { options: OpenOptions; deliver(): Promise<void> }>());

/** Undefined for a cord of this copy. */
export const openingByOtherCopy = (cord: Killcord) => (guarding.has(cord) ? undefined : openings.get(cord));

const guarding = new WeakMap<Killcord, Guarding>();

/** What a door needs to guard an agent through `cord`. The gate stays the cord's to close. */
export function guardingOf(cord: Killcord): Guarding {
  const found = guarding.get(cord);
  if (found) return found;
  throw new InputError(
    'This Killcord is closed, or has no policy. Run "killcord init", or pass { policy } to Killcord.open.',
  );
}

/** Guards your own code, and does all that the command line does. It keeps no process alive. */
export class Killcord extends Operator {
  readonly #gate: Gate;
  readonly #feed: EventFeed;
  readonly #environment: Environment;
  readonly #watches = new Set<Watch>();
  #closing: Promise<void> | undefined;

  private constructor(gate: Gate, feed: EventFeed, agent: string | undefined, environment: Environment) {
    super({ ledger: gate.ledger, feed, agent, env: environment.env });
    this.#environment = environment;
    this.#gate = gate;
    this.#feed = feed;
  }

  static async open(options: OpenOptions = {}): Promise<Killcord> {
    const known = ["policy", "ledger", "labels", "predicates", "redact"] as const;
    const { ledger, predicates, redact } = checkOptions("Killcord.open", options, known);
    const labels = checkLabels("Killcord.open", options.labels);
    checkRedactor(redact);
    const policy = options.policy ?? findPolicy(process.cwd());
    const gate = await openGate({
      policy: policy ?? openPolicy("watched"),
      ledger,
      predicates,
      redact,
      observer: new RunExporters(),
    });
    const agent = policy === undefined ? undefined : gate.policy.agent;
    const feed = await EventFeed.open(gate.ledger, agent);
    const cord = new Killcord(
      gate,
      feed,
      agent,
      ledger === "memory" ? privateHome() : { env: process.env, clear() {} },
    );
    if (policy === undefined) return cord;
    const deliver = () => feed.deliver();
    guarding.set(cord, { gate, labels, deliver });
    openings.set(cord, { options: { ...options, policy }, deliver });
    return cord;
  }

  /** Runs `fn` as one run, and resolves with its result. Under a stop or a kill, it throws `Halted` without calling it. */
  run<T>(fn: (run: AgentRun) => T | Promise<T>): Promise<T>;
  /** With `onHalt`, a stopped run resolves with that last answer instead. */
  run<T>(options: RunOptions & { readonly onHalt: OnHalt }, fn: (run: AgentRun) => T | Promise<T>): Promise<T | string>;
  run<T>(options: RunOptions, fn: (run: AgentRun) => T | Promise<T>): Promise<T>;
  async run<T>(
    first: RunOptions | ((run: AgentRun) => T),
    second?: (run: AgentRun) => T | Promise<T>,
  ): Promise<T | string> {
    const [options, fn] = typeof first === "function" ? [{}, first] : [first, second];
    const known = ["thread", "labels", "onHalt"] as const;
    const { thread, labels, onHalt } = checkOptions<RunOptions & { onHalt?: OnHalt }>("run", options, known);
    if (typeof fn !== "function") throw new InputError("run needs a function last: cord.run({ thread }, fn).");
    const cord = guardingOf(this);
    const start = { thread: checkThread("run", thread), labels: { ...cord.labels, ...checkLabels("run", labels) } };
    void cord.gate.announce({ door: "api" });
    try {
      const run = await cord.gate.startRun({ door: "api", ...start });
      try {
        if (run.halted) throw run.halted;
        const result = await run.enter(() => fn(agentRun(run)));
        await run.end("completed");
        return result;
      } catch (error) {
        await run.end({ error });
        const answer = await lastAnswer(run, onHalt, error);
        if (answer !== undefined) return answer;
        // An SDK turns the abort into an error of its own, which would hide the stop.
        throw run.halted ?? error;
      }
    } finally {
      await cord.deliver();
    }
  }

  /** A run's steps, with their captured content. It first delivers the spans that wait here, if it can. */
  async trace(run: string): Promise<RunTrace> {
    const { ledger, policy } = this.#gate;
    await this.#gate.catchUp();
    return traceOf(ledger, (await resolveRun(ledger, run, { prefer: policy.agent })).id, { content: true });
  }

  /** Delivers the spans that wait. It rejects with `Unavailable` if some could not be, or were dropped. */
  flush(): Promise<void> {
    return this.#gate.flush();
  }

  /** Hears of this agent's events from every process, or of every agent's if there is no policy. Returns how to stop. */
  on(type: EventType, listener: Listener): () => void {
    return this.#feed.on(type, listener);
  }

  /** Supervises a process that is already running, from this process, until `close`. */
  async watch(pid: number, options: WatchOptions = {}): Promise<Watch> {
    const known = ["cwd", "agent", "thread", "timeout", "grace", "memory", "rollback", "snapshot"] as const;
    const { timeout, grace, memory, ...rest } = checkOptions("watch", options, known);
    const bytes = memory === undefined ? undefined : parseSize(String(memory));
    if (memory !== undefined && !bytes) throw new InputError('memory needs a size such as "512M" or "2G".');
    const limits = { timeout: durationOf("timeout", timeout), grace: durationOf("grace", grace, 0), memory: bytes };
    const { watchProcess } = await import("./supervisor/watch.js");
    const watch = await watchProcess(this.#gate, pid, { ...rest, ...limits, env: this.#environment.env });
    this.#watches.add(watch);
    return watch;
  }

  /** Stops watching and listening, signals nothing, and lets go of the ledger. It rejects as `flush` does. */
  close(): Promise<void> {
    guarding.delete(this);
    openings.delete(this);
    this.#closing ??= Promise.all([...this.#watches].map((watch) => watch.close()))
      .finally(() => this.#feed.close())
      .finally(() => this.#gate.close())
      .then(() => {})
      .finally(() => this.#environment.clear());
    return this.#closing;
  }
}
