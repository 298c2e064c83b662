import { InputError } from "../errors.js";
import { homeFolder } from "../host/home.js";
import { identify, type ProcessIdentity } from "../host/process-identity.js";
import { endsWithin } from "../host/waits.js";
import { workingFolder } from "../host/working-folder.js";
import type { OpenRunRequest } from "../ledger/claims.js";
import type { Ledger } from "../ledger/ledger.js";
import { isNumeric } from "../policy/cel/numbers.js";
import { listPredicates, type Predicates } from "../policy/checks/predicates.js";
import { loadPolicy } from "../policy/load.js";
import type { BudgetTerms, Policy } from "../policy/policy.js";
import type { Labels } from "../policy/subject.js";
import { BoundedMap } from "../text/bounded-map.js";
import { clipped, LONGEST_NAME } from "../text/clipped.js";
import { digest } from "../text/fingerprint.js";
import { newId } from "../text/new-id.js";
import type { Redactor } from "../traces/capture.js";
import { type HeartbeatInfo, SharedHeartbeat } from "../traces/heartbeat.js";
import { SpanSenders } from "../traces/span-senders.js";
import { callersTraceparent } from "../traces/traceparent.js";
import { type CallListener, supervisorListener } from "./call-events.js";
import { voidDeniedReviews } from "./denied-reviews.js";
import { runOfOtherCopy } from "./other-copies.js";
import { currentRun, Run } from "./run.js";
import { StopWatcher } from "./stop-watcher.js";
import { LOADED_AT_START } from "./user-tokens.js";

/** A run whose process cannot be looked for is lost after this long without a sign of life. */
const LEASE = 60_000;
/** Of a run's id or thread, and of a label's value. */
const LONGEST_TEXT = 512;
/** How long the end of a run waits for its spans to arrive. */
const SPANS_AT_END = 3000;
const MOST_LABELS = 64;
const MOST_DECLARED = 1000;

/** Is told of a gate's runs, as its exporters are. None of these rejects. */
export interface RunObserver {
  started(run: Run): Promise<void>;
  ended(run: Run): Promise<void> | void;
  close(): Promise<void>;
}

export interface GateOptions {
  readonly observer?: RunObserver;
  /** A path, an object, or a compiled policy. The default is `./killcord.yaml`. */
  readonly policy?: string | object;
  /** The default is the user's ledger. Any other is deaf to `KILLCORD_*`, unless `env` is given. */
  readonly ledger?: "memory" | Ledger;
  readonly env?: NodeJS.ProcessEnv;
  readonly redact?: Redactor;
  readonly predicates?: Predicates;
}

export interface RunStart {
  readonly door: string;
  /** An id that is already in the ledger joins that run. */
  readonly id?: string;
  /** Instead of the policy's. */
  readonly agent?: string;
  readonly thread?: string;
  readonly labels?: Labels;
  readonly details?: Readonly<Record<string, unknown>>;
  /** The default is the run that this is called inside, or else `KILLCORD_RUN`. */
  readonly parent?: Run | string | null;
  /** The path of the parent's node that starts it. The default is the node that this is called inside. */
  readonly path?: string;
  /** Added to the policy's. */
  readonly budgets?: readonly BudgetTerms[];
  /** The digest of its graph. */
  readonly topology?: string;
  /** The run outlives this process, and is lost only after so many milliseconds of silence. */
  readonly lease?: number;
  /** The agent's process, if it is not this one. */
  readonly process?: ProcessIdentity;
  /** Added to the gate's. */
  readonly predicates?: Predicates;
  /** Instead of the gate's. */
  readonly redact?: Redactor;
  /** A record that may wait rides on the run's next commit. For a door whose caller next looks when the run has ended. */
  readonly defers?: boolean;
  /** The default is its parent's, even if that is a supervisor in another process. */
  readonly onCall?: CallListener;
  /** Ends the wait for a ledger that is away. */
  readonly signal?: AbortSignal;
}

function checkName(what: string, name: string | undefined): void {
  if (name === undefined) return;
  // A latch's key holds an agent and a thread, and Postgres indexes about 2,700 bytes.
  const longest = what === "agent" ? LONGEST_NAME : LONGEST_TEXT;
  if (typeof name !== "string" || name === "" || name.length > longest || /[\0\p{Cs}]/u.test(name)) {
    throw new InputError(`A run's ${what} must be text of 1 to ${longest} characters, with no NUL in it.`);
  }
}

function checkedLabels(labels: Labels): Labels {
  const entries = Object.entries(labels).filter(([, value]) => value !== undefined);
  if (entries.length > MOST_LABELS)
    throw new InputError(`A run can have ${MOST_LABELS} labels, not ${entries.length}.`);
  for (const [name, value] of entries) {
    const fits =
      typeof value === "string"
        ? value.length <= LONGEST_TEXT
        : typeof value === "boolean" || (isNumeric(value) && Number.isFinite(Number(value)));
    if (!fits) {
      throw new InputError(
        `The label "${name}" must be a number, a boolean, or text of up to ${LONGEST_TEXT} characters.`,
      );
    }
  }
  return Object.fromEntries(entries);
}

/** With a server, this may be a function that is frozen after its reply, and that has no disk for a spool. */
function deliverSpans({ ledger, trace }: Run): Promise<unknown> | undefined {
  return /^https?:/.test(ledger.where) ? endsWithin(SPANS_AT_END, trace.deliver()) : undefined;
}

let self: ProcessIdentity | undefined;

/** A policy and a ledger, on which runs start. */
export class Gate {
  readonly #declared = new BoundedMap<string, true>(MOST_DECLARED);

  readonly #presences = new Map<string, SharedHeartbeat>();
  /** The version of the policy under which the last run was started. */
  #lastPolicy: string | undefined;
  readonly #spans: SpanSenders;

  constructor(
    readonly policy: Policy,
    readonly ledger: Ledger,
    private readonly options: Pick<GateOptions, "env" | "observer" | "predicates" | "redact"> & {
      readonly ownsLedger: boolean;
      readonly supervisor: string | undefined;
      /** Where spans are spooled. */
      readonly home?: string;
    },
  ) {
    this.#spans = new SpanSenders(options.home);
  }

  get predicates(): Predicates | undefined {
    return this.options.predicates;
  }

  /** Throws `Denied` if a cap on children forbids the run. A run that a latch already holds starts halted. */
  async startRun(start: RunStart): Promise<Run> {
    const { policy } = this;
    const { id = newId(), agent = policy.agent, thread, door, details = {}, lease } = start;
    for (const [what, name] of Object.entries({ id, agent, thread })) checkName(what, name);
    const parent =
      start.parent === undefined
        ? (currentRun() ?? runOfOtherCopy(this.ledger) ?? this.options.supervisor)
        : (start.parent ?? undefined);
    self ??= identify(process.pid);
    const traceparent = callersTraceparent(parent ? undefined : (this.options.env ?? process.env).TRACEPARENT);
    const path = start.path ?? (parent instanceof Run ? parent.path : undefined);
    const parentStep = parent instanceof Run ? parent.step : undefined;
    const opening: OpenRunRequest = {
      id,
      agent,
      thread,
      parent: parent instanceof Run ? parent.id : parent,
      path: path && clipped(path),
      door,
      labels: checkedLabels(start.labels ?? {}),
      terms: {
        policy: policy.version,
        observe: policy.mode === "observe",
        budgets: [...policy.budgets.map((budget) => budget.terms), ...(start.budgets ?? [])],
        children: policy.children,
        loops: policy.loops,
        reviewExpires: policy.reviewExpires,
        durableReviewExpires: policy.durableReviewExpires,
        reviewRules: policy.reviewRules,
        topology: start.topology,
        measures: policy.sinks.some((sink) => sink.kind === "langfuse" && sink.checks) || undefined,
      },
      process: start.process ?? (lease === undefined ? self : undefined),
      lease: lease ?? LEASE,
      details: { cwd: workingFolder(), traceparent, parentStep, ...details },
      readsUser: policy.readsUser,
      newestWords: LOADED_AT_START,
      first: this.#lastPolicy !== policy.version || undefined,
    };
    this.#lastPolicy = policy.version;
    const above = parent instanceof Run ? parent : undefined;
    const predicates = start.predicates ? { ...this.predicates, ...start.predicates } : this.predicates;
    const means = { predicates, env: this.options.env ?? process.env };
    const tracing = { senders: this.#spans, redact: start.redact ?? this.options.redact };
    const { observer } = this.options;
    const onEnd = (ended: Run) => Promise.all([deliverSpans(ended), observer?.ended(ended)]);
    const run = new Run(
      above?.ledger ?? this.ledger,
      policy,
      opening,
      tracing,
      means,
      above,
      start.defers === true,
      onEnd,
    );
    if (above) run.files = above.files;
    run.onCall = start.onCall ?? (above ? above.onCall : parent ? supervisorListener(means.env) : undefined);
    try {
      const { opened } = await run.open(start.signal);
      if (opened.rejudge && policy.mode === "enforce") await voidDeniedReviews(run);
      if (predicates) await this.#declare(run, predicates);
    } catch (error) {
      if (!run.tolerates(error)) {
        // A run that was being joined is not this one's to end.
        if (start.id === undefined) run.watcher.endings.giveUp(id, error);
        throw error;
      }
    }
    await observer?.started(run);
    return run;
  }

  /** Shows the agent as connected until the gate closes, and registers its graph. It never rejects. */
  announce({
    agent = this.policy.agent,
    door,
    topology,
    process,
  }: Omit<HeartbeatInfo, "agent"> & { readonly agent?: string }): Promise<void> {
    const key = `${door} ${topology?.digest} ${agent}`;
    const presence = this.#presences.get(key) ?? SharedHeartbeat.join(this, { agent, door, topology, process });
    this.#presences.set(key, presence);
    return presence.announced;
  }

  /** Delivers the spans that wait, a crashed process's too. Rejects with `Unavailable` if any did not arrive. */
  flush(): Promise<void> {
    this.#spans.senderFor(this.ledger, this.policy.agent);
    return this.#spans.flush();
  }

  /** Tries to deliver the spans that wait, and leaves any failure for `flush` to report. */
  catchUp(): Promise<void> {
    return this.#spans.catchUp();
  }

  /** Lists the app's predicates in the ledger, once. The list only informs operators, so no run fails for it. */
  async #declare({ id: run, ledger, agent }: Run, declared: Predicates): Promise<void> {
    const predicates = listPredicates(declared);
    const key = digest(JSON.stringify([agent, predicates]));
    if (predicates.length === 0 || this.#declared.has(key)) return;
    this.#declared.set(key, true);
    await ledger.declare({ run, predicates }).catch(() => this.#declared.delete(key));
  }

  /** Rejects as `flush` does, but closes all the same. */
  async close(): Promise<void> {
    try {
      await Promise.all([...this.#presences.values()].map((presence) => presence.leave(this)));
      await this.#spans.close();
    } finally {
      await this.options.observer?.close();
      if (this.options.ownsLedger) {
        await StopWatcher.of(this.ledger).endings.close();
        await this.ledger.close();
      }
    }
  }
}

const isCompiled = (policy: unknown): policy is Policy => typeof (policy as Policy | undefined)?.judge === "function";

export async function openGate(options: GateOptions = {}): Promise<Gate> {
  const policy = isCompiled(options.policy) ? options.policy : loadPolicy(options.policy);
  const given = options.ledger;
  const home = given && !options.env ? undefined : homeFolder(options.env);
  const means = {
    predicates: options.predicates,
    env: options.env,
    observer: options.observer,
    redact: options.redact,
    home,
  };
  listPredicates(options.predicates);
  // A ledger's rules are a third of what a door would load, and an app that only imports the door needs none of them.
  const { memoryLedger, openLedger } = await import("../ledger/open.js");
  if (given === "memory")
    return new Gate(policy, await memoryLedger(), { ...means, ownsLedger: true, supervisor: undefined });
  const env = options.env ?? (given ? {} : process.env);
  const ledger = given ?? (await openLedger({ env, require: policy.ledger === "server" ? "server" : undefined }));
  return new Gate(policy, ledger, { ...means, ownsLedger: !given, supervisor: env.KILLCORD_RUN || undefined });
}
