// One invocation of an agent: what the ledger told it, its status, and its end. Its actions go through `perform.ts`.

import { AsyncLocalStorage } from "node:async_hooks";
import { setMaxListeners } from "node:events";
import type { Grounds, Level, Scope } from "../decision.js";
import { Halted, Unavailable } from "../errors.js";
import type {
  Backlog,
  BacklogAnswer,
  OpenedRun,
  OpenRunRequest,
  PolicyUpdate,
  Pulse,
  RunStatus,
  Settlement,
} from "../ledger/claims.js";
import type { Latch } from "../ledger/entities.js";
import type { Ledger } from "../ledger/ledger.js";
import { isOn } from "../ledger/rules/latches.js";
import type { Step } from "../loops/step.js";
import type { CheckContext } from "../policy/async-checks.js";
import type { FileSession } from "../policy/hazards/workspace.js";
import type { Budget, Policy } from "../policy/policy.js";
import { resultRuleFor } from "../policy/result-rules.js";
import type { Labels } from "../policy/subject.js";
import { clipped } from "../text/clipped.js";
import { printable } from "../text/printable.js";
import { withFields } from "../text/record.js";
import { capturer, type Redactor } from "../traces/capture.js";
import type { SpanSenders } from "../traces/span-senders.js";
import { Trace } from "../traces/trace.js";
import type { Action, Admission, Outcome, Release, Ticket, UserMessage, WaitOptions } from "./action.js";
import { admit, admitResult } from "./admit.js";
import { RunBacklog } from "./backlog.js";
import type { CallListener } from "./call-events.js";
import { ClaimBuilder } from "./claim-builder.js";
import { endState, type Finish, type OwnExit } from "./end-state.js";
import { givenUp } from "./given-up.js";
import { governance } from "./governance.js";
import { NodeVisits } from "./node-visits.js";
import { settleIfNotRun } from "./not-run.js";
import { Notes, signed } from "./notes.js";
import { ledgerWait, throughOutage } from "./outage.js";
import { perform, runIsOver } from "./perform.js";
import { RecentCalls } from "./recent-calls.js";
import { send, settle } from "./settle.js";
import { StopWatcher, type WatchedRun } from "./stop-watcher.js";
import type { UserTokens } from "./user-tokens.js";

const HEARTBEAT = 10_000;
const HEARTBEAT_WHILE_WAITING = 1000;

const inside = new AsyncLocalStorage<{ readonly run: Run; readonly step?: string; readonly path?: string }>();

/**
 * The run whose work this is. A callback can outlive the run that registered it, so one that has ended is passed over,
 * unless it was halted: what it left behind must halt too.
 */
export function currentRun(): Run | undefined {
  let run = inside.getStore()?.run;
  while (run?.ended && !run.halted) run = run.parent;
  return run;
}

export class Run implements WatchedRun {
  readonly #controller = new AbortController();
  /** Aborts, with a `Halted` as its reason, on a stop or a kill from anywhere. A door may also `abort` it. */
  readonly signal: AbortSignal = this.#controller.signal;
  readonly id: string;
  readonly agent: string;
  readonly watcher: StopWatcher;
  /** How long a request waits for a ledger that is away. */
  readonly ledgerWait: number;
  /** The actions that have begun and are not settled. */
  readonly inFlight = new Set<Ticket>();
  /** Those of them that a framework has yet to start. If the run ends first, they did not run. */
  readonly unstarted = new WeakSet<Ticket>();
  readonly backlog: RunBacklog;
  readonly unread = new Notes();
  readonly recent = new RecentCalls();
  readonly visits = new NodeVisits();
  /** Undefined only while an observing run has not reached its ledger. */
  claims: ClaimBuilder | undefined;
  status: RunStatus;
  halted: Halted | undefined;
  /** The number of the newest of its records that it has been told of. */
  seen = 0;
  /** Its thread has had a review, which may bear on a later call. */
  reviewed: true | undefined;
  /** No action may begin any more. */
  closed = false;
  ended = false;
  /** The recording of the calls that were cut off, and then said that they did not run. */
  correcting: Promise<void> | undefined;
  /** For a recording: the time that it has reached, by which waits are judged. */
  recordedTime: number | undefined;
  /** Takes the snapshots around its tool calls, if anything does. */
  onCall: CallListener | undefined;
  /** What the packs know of the files that it works on. Runs in one tree share it. */
  files: FileSession = {};
  readonly #listeners = new Set<(status: RunStatus) => void>();
  /** Cheaper than a listener on the signal for each action. */
  readonly #racing = new Set<(reason: unknown) => void>();
  readonly #unfollow: (() => void)[] = [];
  #trace: Trace | undefined;
  #opening: Promise<ClaimBuilder> | undefined;
  /** Records the end of a run that ended before it had reached its ledger. */
  #onceOpen: (() => Promise<void>) | undefined;
  #lastHeartbeat = performance.now();
  #warned = false;
  /** It was aborted before it was closed. */
  #cutOff = false;

  constructor(
    readonly ledger: Ledger,
    private readonly localPolicy: Policy,
    private readonly opening: OpenRunRequest,
    private readonly tracing: { readonly senders: SpanSenders; readonly redact?: Redactor },
    readonly means: CheckContext,
    /** If it is in this process. */
    readonly parent: Run | undefined,
    defers: boolean,
    private readonly onEnd?: (run: Run) => Promise<unknown>,
  ) {
    this.id = opening.id;
    this.agent = opening.agent;
    this.backlog = new RunBacklog(defers, () => this.#sendBacklog());
    this.watcher = StopWatcher.of(ledger);
    this.ledgerWait = ledgerWait(means.env ?? {});
    this.status = { run: this.id, waiting: false };
    setMaxListeners(0, this.signal);
  }

  /** Its own policy, with the settings of the published ones that it last heard of. */
  get policy(): Policy {
    return this.claims?.run.policy ?? this.localPolicy;
  }

  get thread(): string {
    return this.claims?.opened.thread ?? this.opening.thread ?? this.id;
  }

  get labels(): Labels {
    return this.claims?.opened.labels ?? this.opening.labels;
  }

  /** Another agent's run stands above it, so its prompts are not the user's words. */
  get subagent(): boolean {
    return this.claims?.opened.subagent ?? this.parent !== undefined;
  }

  /** Another run stands above it, in any process. That may be a supervisor's. */
  get hasParent(): boolean {
    return this.opening.parent !== undefined;
  }

  /** Its own, its flags' and its ancestors'. */
  get budgets(): readonly Budget[] {
    return this.claims?.budgets ?? this.policy.budgets;
  }

  /** It only observes, and nothing enforces for it. Of a parent in another process, only the ledger can say that. */
  get lenient(): boolean {
    if (this.claims) return this.claims.opened.lenient;
    const { terms, parent } = this.opening;
    return terms.observe && (this.parent?.lenient ?? !parent) && !terms.budgets.some(({ flag }) => flag);
  }

  /** For the steps that do not pass the gate. */
  get trace(): Trace {
    const { senders, redact } = this.tracing;
    this.#trace ??= new Trace(this.id, capturer(this.policy.capture, redact), () =>
      senders.senderFor(this.ledger, this.agent),
    );
    return this.#trace;
  }

  /** The id of this run's step whose work this is. */
  get step(): string | undefined {
    const here = inside.getStore();
    return here?.run === this ? here.step : undefined;
  }

  /** The path of the node of this run whose work this is. */
  get path(): string | undefined {
    const here = inside.getStore();
    return here?.run === this ? here.path : undefined;
  }

  /** Runs `work` inside this run: a run that it starts is this one's child, and a step that it takes is part of `step`. */
  enter<T>(work: () => T, step?: string | number, path = this.path): T {
    return inside.run({ run: this, step: step ? String(step) : undefined, path }, work);
  }

  /** Rejects as soon as the run's signal aborts, even if `work` ignores it. Its steps are part of `ticket`'s. */
  race<T>(work: () => T | PromiseLike<T>, ticket?: Ticket): Promise<T> {
    return new Promise((resolve, reject) => {
      this.signal.throwIfAborted();
      const working = Promise.resolve(ticket ? this.enter(work, ticket.id, ticket.action.path) : work());
      const leave = (): void => void this.#racing.delete(reject);
      this.#racing.add(reject);
      const fail = (error: unknown): void => {
        if (ticket) settleIfNotRun(this, ticket, error);
        reject(error);
      };
      working.then(resolve, fail).then(leave);
      this.signal.throwIfAborted();
    });
  }

  perform<T>(action: Action, work: (signal: AbortSignal) => T | Promise<T>): Promise<T> {
    return perform(this, action, (signal) => work(signal));
  }

  /** The first request of an action. It waits out a pause, and throws only `Halted`. */
  admit(action: Action, wait: WaitOptions = {}): Promise<Admission> {
    const parent = action.parent ?? this.step;
    return admit(this, parent === action.parent ? action : withFields(action, { parent }), wait);
  }

  /**
   * The second. It never throws, and only its first call for a ticket counts, unless a call that was cut off turns out not
   * to have run. A loop that it finds sets `halted`.
   */
  settle(ticket: Ticket, outcome: Outcome): Promise<void> {
    const abandoned = this.inFlight.delete(ticket) && this.#cutOff && !this.stoppedBy;
    return settle(this, ticket, abandoned ? givenUp(ticket.action, outcome) : outcome);
  }

  /** Whether a rule judges this action's result, so that it must be held back until `release` has answered. */
  withholds(scope: Scope, name: string, asTool?: true): boolean {
    return resultRuleFor(this.policy, scope, name, asTool) !== undefined;
  }

  /** Judges a settled action's result, or its error's message, before it is passed on. It waits and throws as `admit` does. */
  release(action: Action, result: unknown, wait: WaitOptions = {}): Promise<Release> {
    return admitResult(this, action, result, wait);
  }

  /** Whether an action that was admitted a while ago may still start. If not, or if that is not known, admit it anew. */
  recheck({ action: { scope, name }, stamp }: Ticket): Promise<boolean> {
    return this.ledger.recheck({ run: this.id, scope, name, stamp }).catch(() => false);
  }

  /** For settling a call that another process admitted under the same `call`. */
  ticketFor(action: Action & { readonly call: string }): Ticket {
    const effect = this.policy.effectOf(action.scope, action.name) !== undefined;
    return { id: action.call, action, began: Number.NaN, effect };
  }

  /** Shows loop detection a step that was no action. */
  async see(step: Step, asked?: Action): Promise<void> {
    const sketch = this.claims?.sketch(step, asked);
    const name = clipped(step.kind === "call" ? step.name : (step.actor ?? step.kind));
    if (sketch) await send(this, { action: 0, name, status: "ok", sketch });
  }

  /**
   * Takes in the user's and the system's words. A `fresh` message from the user also clears the loop window, unless it
   * is a retry. That is told by all that the run was sent: its `input`, or else these words. `history` is more
   * of the user's words, newest first. `message` is the newest, which may be one of a loop. Without an `input`, it is
   * these words.
   */
  async hear(
    texts: readonly string[],
    {
      fresh,
      history,
      input,
      fromNode,
      message = fresh && !input && texts.length > 0 ? { text: texts.join("\n") } : undefined,
    }: {
      readonly fresh: boolean;
      readonly history?: Iterable<string>;
      input?(): unknown;
      message?: UserMessage;
      /** A node added the message to a graph that goes on, so no suspended call is dropped. */
      fromNode?: true;
    },
  ): Promise<void> {
    const { claims } = this;
    if (!claims || (this.subagent && !claims.opened.wrapped)) return;
    const said = this.policy.readsUser && !this.subagent ? claims.words.add(texts, history) : [];
    const sketched = message && claims.sketchRequest(message);
    const watched = fresh || sketched?.kind === "rejection" ? sketched : undefined;
    if (!fresh && !watched && said.length === 0) return;
    // Only a thread with a name can have another run on it.
    const compared = fresh && this.thread !== this.id && (input !== undefined || texts.length > 0);
    const sent = compared ? claims.inputMark(input ?? (() => texts)) : undefined;
    const { id, recordedTime } = this;
    const reviewed = fromNode ? undefined : this.reviewed;
    const request = { run: id, said, fresh, input: sent, message: watched, recordedTime, reviewed };
    // A step from before the message must not be added to the window that it clears.
    if (fresh || watched) await this.backlog.flush();
    // If the ledger stays away, the next action is refused in any case.
    const answer = await throughOutage(this, () => this.ledger.hear(request)).catch(() => {});
    for (const note of answer?.notes ?? []) this.unread.add(signed(note));
    if (answer?.nudge) this.unread.nudge(answer.nudge);
    if (answer?.latch) this.applyLatch(answer.latch);
  }

  /** The nudges and warnings that the model has yet to read. Each is returned once. */
  notes(): string[] {
    return this.unread.drain();
  }

  async note(name: string, details: object, { merge }: { readonly merge?: boolean } = {}): Promise<void> {
    await this.ledger.note({ run: this.id, name, details: { ...details }, merge });
  }

  /** Records the run in the ledger. `signal` ends the wait for a ledger that is away. */
  open(signal?: AbortSignal): Promise<ClaimBuilder> {
    this.#opening ??= this.#open(signal).finally(() => {
      this.#opening = undefined;
    });
    return this.#opening;
  }

  async #open(signal: AbortSignal | undefined): Promise<ClaimBuilder> {
    if (this.parent && !this.parent.claims) await this.parent.open(signal);
    const request = () => this.ledger.openRun(this.opening);
    const opened = await this.watcher.watch(this, () => throughOutage(this, request, signal));
    const claims = this.#adopt(opened);
    this.reviewed ??= opened.reviewed;
    if (opened.latch) this.applyLatch(opened.latch);
    await this.#onceOpen?.();
    return claims;
  }

  /** Takes in a change to the published policies. */
  renew({ opened, words, run }: ClaimBuilder, { budgets, said, lenient, published }: PolicyUpdate): ClaimBuilder {
    return this.#adopt({ ...opened, budgets, said, lenient, published }, run.policy.readsUser ? words : undefined);
  }

  #adopt(opened: OpenedRun, words?: UserTokens): ClaimBuilder {
    const { id, agent, localPolicy } = this;
    const governed = opened.published && governance(localPolicy, opened.published);
    const policy = governed?.policy ?? localPolicy;
    const capture = capturer(policy.capture, this.tracing.redact);
    this.claims = new ClaimBuilder({ id, agent, policy, files: this.files }, opened, capture, governed, words);
    return this.claims;
  }

  /** Whether the run goes on in spite of this error, because it only observes. It says so once. */
  tolerates(error: unknown): boolean {
    if (!this.lenient || !(error instanceof Unavailable)) return false;
    const warning = printable(`${error.reason} The policy only observes, so the run goes on.`);
    if (!this.#warned) process.emitWarning(warning, "KillcordWarning");
    this.#warned = true;
    return true;
  }

  /** Latches this run. If the ledger cannot take that, the run halts all the same, and this rejects. */
  async trip(level: Level, grounds: Grounds): Promise<void> {
    try {
      this.applyLatch(await this.ledger.trip({ run: this.id, level, grounds }));
    } catch (error) {
      if (level !== "pause") this.applyLatch({ ...grounds, level, target: `run:${this.id}`, at: Date.now() });
      throw error;
    }
  }

  applyLatch(latch: Latch): void {
    this.setStatus({ run: this.id, latch, waiting: latch.level === "pause" });
  }

  setStatus(status: RunStatus): void {
    const { latch, waiting } = status;
    const before = this.status;
    if (waiting === before.waiting && latch?.level === before.latch?.level && latch?.target === before.latch?.target)
      return;
    this.status = status;
    // A reset starts nothing, so a run that has halted stays so.
    if (latch && latch.level !== "pause" && !this.halted) {
      this.halted = new Halted(latch);
      this.abort(this.halted);
    }
    for (const listener of [...this.#listeners]) listener(status);
  }

  onStatus(listener: (status: RunStatus) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  onStop(latch: Latch): boolean {
    // A run that opened later may have opened after a reset.
    if (!this.claims || this.claims.opened.at >= latch.at || !this.#isUnder(latch)) return false;
    if (!this.halted || latch.level === "kill") this.applyLatch(latch);
    return true;
  }

  #isUnder(latch: Latch): boolean {
    const { id, agent, thread = id } = this.opening;
    if (isOn(latch, { id, agent, thread, labels: this.labels })) return true;
    return this.parent ? this.parent.#isUnder(latch) : false;
  }

  /** To go on would give back all that it has spent. A run that nothing limits joins the new ledger, where a stop finds it. */
  onMissing(reason: string): void {
    if (this.halted) return;
    const unlimited = this.opening.door === "supervisor" && this.claims?.budgets.length === 0 && !this.status.latch;
    if (this.lenient || unlimited) {
      this.seen = 0;
      this.open().catch(() => {});
    } else this.applyLatch({ target: `run:${this.id}`, level: "stop", cause: "unavailable", reason, at: Date.now() });
  }

  heartbeat(now: number): Pulse | undefined {
    const timed = this.claims?.budgets.some(({ terms }) => terms.measure === "time") && !this.halted;
    const { isEmpty, isScheduled } = this.backlog;
    const every = timed || !(isEmpty || isScheduled) ? 0 : this.status.waiting ? HEARTBEAT_WHILE_WAITING : HEARTBEAT;
    if (now - this.#lastHeartbeat < every) return undefined;
    this.#lastHeartbeat = now;
    return this.#pulse(isScheduled ? {} : this.backlog.take());
  }

  #pulse(carried = this.backlog.take()): Pulse {
    const charges = this.claims?.timeCharges() ?? [];
    return {
      run: this.id,
      charges,
      visits: this.visits.list(),
      seen: this.visits.unanswered ? undefined : this.seen,
      ...carried,
    };
  }

  async #sendBacklog(): Promise<void> {
    const pulse = this.#pulse();
    try {
      const [status] = await this.ledger.pulse({ pulses: [pulse] });
      this.confirm(pulse, status?.backlog);
      // A pause may have been reset since, and has a signal of its own.
      if (status?.latch && status.latch.level !== "pause") this.applyLatch(status.latch);
    } catch (error) {
      this.backlog.requeue(pulse, error);
    }
  }

  confirm(carried: Backlog, answer: BacklogAnswer | undefined, own?: Settlement): void {
    this.backlog.confirm(carried, answer, own);
    if (answer?.node) this.seen = Math.max(this.seen, answer.node);
    for (const nudge of answer?.nudges ?? []) this.unread.nudge(nudge);
    // Another call may be waiting for what one of these had reserved.
    if (carried.settled?.some(({ usage }) => usage)) this.watcher.wake();
  }

  /** Cuts off its actions, and refuses later ones. To throw would not be enough: frameworks and apps catch errors. */
  abort(reason: unknown): void {
    this.#cutOff ||= !this.closed;
    this.#controller.abort(reason);
    for (const reject of this.#racing) reject(this.signal.reason);
  }

  /** Aborts the run when any of `signals` does, until it is closed. */
  abortOn(...signals: (AbortSignal | undefined)[]): void {
    for (const signal of new Set(signals)) {
      if (!signal) continue;
      const abort = (): void => this.abort(signal.reason);
      if (signal.aborted) abort();
      signal.addEventListener("abort", abort);
      this.#unfollow.push(() => signal.removeEventListener("abort", abort));
    }
  }

  /** The stop that ended this run, or another run whose stop aborted this one. */
  get stoppedBy(): Halted | undefined {
    return this.halted ?? (this.signal.reason instanceof Halted ? this.signal.reason : undefined);
  }

  /** Cuts off what is in flight, and ends the run. What is not settled once `quiet` resolves has an unknown outcome. */
  async close(finish: Finish, grounds?: Grounds, quiet?: () => Promise<unknown>): Promise<void> {
    for (const unfollow of this.#unfollow) unfollow();
    if (typeof finish === "object") this.abort(finish.error);
    this.closed = true;
    if (this.inFlight.size > 0) this.abort(runIsOver());
    await quiet?.();
    for (const ticket of this.inFlight)
      await this.settle(ticket, { status: this.unstarted.has(ticket) ? "not-run" : "unknown" });
    const { stoppedBy } = this;
    await this.end(stoppedBy ? { error: stoppedBy } : finish, grounds);
  }

  /** Never throws: an end that cannot be recorded is sent again, for as long as this process lives. */
  async end(finish: Finish | OwnExit, grounds?: Grounds): Promise<void> {
    if (this.ended) return;
    this.ended = true;
    const ending = endState(finish, grounds, this.halted);
    const record = async (): Promise<void> => {
      this.watcher.unwatch(this);
      if (this.backlog.flushing) await this.backlog.flushing;
      if (this.correcting) await this.correcting;
      const lastSpan = this.#trace?.finish();
      await this.watcher.endings.send({ ...this.#pulse(), ...ending, lastSpan, reviewed: this.reviewed });
      await this.onEnd?.(this);
    };
    if (this.claims) return record();
    this.#onceOpen = record;
  }

  /** Lets go of a run that another process will carry on. */
  async leave(): Promise<void> {
    this.watcher.unwatch(this);
    const pulse = this.#pulse();
    if (pulse.settled || pulse.deferred) await this.ledger.pulse({ pulses: [pulse] }).catch(() => {});
  }
}
