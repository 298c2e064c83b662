import type { Level } from "../decision.js";
import { InputError } from "../errors.js";
import { lastIsElsewhere } from "../host/working-folder.js";
import type { StoppedRun } from "../ledger/confirmations.js";
import type { Act, Effect, Review, Selector } from "../ledger/entities.js";
import type { Ledger } from "../ledger/ledger.js";
import type { Example } from "../ledger/memory.js";
import type { Assignment, AssignmentPoint, PublishedPolicy } from "../ledger/published.js";
import type { Pruned } from "../ledger/retention.js";
import type { Verification } from "../ledger/verification.js";
import { decide, forget, resolve } from "../operations/decisions.js";
import { durationOf, momentOf } from "../operations/durations.js";
import type { EventFeed } from "../operations/event-feed.js";
import { type GrantsChanged, grant, revoke } from "../operations/grants.js";
import { type Latched, latch } from "../operations/latch.js";
import { Log, type LogEntry } from "../operations/log.js";
import { actOf, killCommand } from "../operations/operator.js";
import type { PushOptions } from "../operations/policies/file.js";
import { type Pushed, place, pointOf, remove, splitVersion } from "../operations/policies/publishing.js";
import { prune, retentionOf } from "../operations/prune.js";
import { type Reset, reset } from "../operations/reset.js";
import { resolveRun, resolveTarget } from "../operations/target.js";
import { type ToppedUp, topup } from "../operations/topup.js";
import { verify } from "../operations/verify.js";
import type { KillReport } from "../supervisor/kill.js";
import type { Report } from "../supervisor/report.js";
import type { Diff } from "../supervisor/workspace/diff.js";
import type { StepSnapshot } from "../supervisor/workspace/list-snapshots.js";
import type { RollbackReport } from "../supervisor/workspace/rollback.js";
import { isRecord } from "../text/record.js";
import { checkOptions } from "./check-options.js";
import type {
  ActOptions,
  AssignOptions,
  DiffOptions,
  KillOptions,
  LatchOptions,
  LogOptions,
  RollbackOptions,
  TopupOptions,
} from "./options.js";
import { type Status, status } from "./status.js";

interface Connection {
  readonly ledger: Ledger;
  readonly feed: Pick<EventFeed, "deliver">;
  /** The policy's agent, if there is a policy. */
  readonly agent?: string;
  readonly env: NodeJS.ProcessEnv;
  /** The folder that `last` is near, if the caller's is not this process's. */
  readonly cwd?: string;
  /** A kill signals no process on this machine. */
  readonly ledgerOnly?: boolean;
}

function pointIn(options: AssignOptions): AssignmentPoint {
  const point = pointOf(options.for, options.node);
  if (!point) throw new InputError('Say where: { for: "all" }, or { for: "agent:NAME" }, with a node or without.');
  return point;
}

function toolsIn(method: string, tools: string | readonly string[]): readonly string[] {
  if (isRecord(tools)) throw new InputError(`${method} takes its options third: ${method}(agent, [], options).`);
  return [tools].flat();
}

/** The operator's commands, as methods. A target is written as on the command line. */
export abstract class Operator {
  readonly #connection: Connection;

  protected constructor(connection: Connection) {
    this.#connection = connection;
  }

  async status(target?: string): Promise<Status> {
    return status(this.#connection.ledger, await this.#filter(target), this.#connection.env);
  }

  /** The last entries, oldest first. */
  async log(target?: string, options: LogOptions = {}): Promise<LogEntry[]> {
    const { since, ...query } = checkOptions("log", options, ["since", "tool", "refused", "limit"]);
    const selector = await this.#filter(target);
    return new Log(this.#connection.ledger, { ...selector, ...query, since: momentOf("since", since) }).past();
  }

  /** How a run ended, what it cost, what it changed and what was refused. */
  async report(run: string): Promise<Report> {
    const { ledger, agent, env } = this.#connection;
    const { reportRun } = await import("../supervisor/report.js");
    return reportRun(ledger, await resolveRun(ledger, run, { prefer: agent }), env);
  }

  /** Checks the hash chains. The log is intact when `faults` is empty. */
  async verify(target?: string): Promise<Verification> {
    return verify(this.#connection.ledger, await this.#filter(target));
  }

  pause(target: string, options: LatchOptions = {}): Promise<Latched> {
    return this.#latch("pause", target, options);
  }

  /** Once this has resolved, no action under the latch is admitted, in any process. */
  stop(target: string, options: LatchOptions = {}): Promise<Latched> {
    return this.#latch("stop", target, options);
  }

  /** Stops, then ends the supervised processes and checks that they are gone. */
  async kill(target: string | number, options: KillOptions = {}): Promise<KillReport> {
    const { grace, ...rest } = checkOptions("kill", options, ["reason", "dryRun", "grace", "rollback"]);
    const { kill } = await import("../supervisor/kill.js");
    const typed = typeof target === "number" ? `pid:${target}` : target;
    const { env, cwd, ledgerOnly } = this.#connection;
    const order = { ...rest, grace: durationOf("grace", grace, 0), env, cwd, ledgerOnly };
    return this.#act(killCommand(rest), options, (ledger, act) => kill(ledger, typed, { ...order, ...act }));
  }

  /** Takes the target's runs off the list of those that have not confirmed a stop. It ends no process. */
  async dismiss(target: string, options: ActOptions = {}): Promise<StoppedRun[]> {
    checkOptions("dismiss", options, ["reason"]);
    return this.#act("dismiss", options, async (ledger, act) =>
      ledger.dismiss({ ...(await this.#selector(target)), ...act }),
    );
  }

  async #runWithSnapshots(target: string): Promise<string> {
    return (await import("../supervisor/workspace/find-run.js")).runMeant(target, this.#connection);
  }

  /** The steps in which a run's agent changed files, oldest first. */
  async snapshots(target: string, options: { readonly all?: boolean } = {}): Promise<StepSnapshot[]> {
    checkOptions("snapshots", options, ["all"]);
    const { listSnapshots } = await import("../supervisor/workspace/list-snapshots.js");
    return listSnapshots(await this.#runWithSnapshots(target), { ...options, env: this.#connection.env });
  }

  /** What differs between two of a run's snapshots. */
  async diff(target: string, options: DiffOptions = {}): Promise<Diff> {
    checkOptions("diff", options, ["from", "to", "paths", "stat"]);
    const { diff } = await import("../supervisor/workspace/diff.js");
    return diff(await this.#runWithSnapshots(target), { ...options, env: this.#connection.env });
  }

  /** Puts back the files that a run's agent changed. Check `complete` in the report. */
  async rollback(target: string, options: RollbackOptions = {}): Promise<RollbackReport> {
    const { dryRun } = checkOptions("rollback", options, [
      "to",
      "paths",
      "dryRun",
      "undo",
      "exact",
      "force",
      "overwrite",
    ]);
    const { ledger, feed, env, cwd } = this.#connection;
    const act = dryRun ? undefined : { ...actOf("rollback", undefined, env), undo: options.undo };
    const { rollback } = await import("../supervisor/workspace/rollback.js");
    const run = await this.#runWithSnapshots(target);
    const { readRecord } = await import("../supervisor/workspace/records.js");
    const elsewhere = target === "last" && !dryRun && lastIsElsewhere(readRecord(run, env)?.folder, cwd);
    if (elsewhere) throw new InputError(`${elsewhere} To change the files there, give its id: rollback("${run}")`);
    // The files come back even if the ledger cannot be used.
    const onBegin = act && (async () => void (await ledger.recordRollback({ run, ...act }).catch(() => {})));
    const report = await rollback(run, { ...options, env, onBegin });
    if (act) await feed.deliver();
    return report;
  }

  async reset(target: string, options: ActOptions = {}): Promise<Reset> {
    checkOptions("reset", options, ["reason"]);
    return this.#act("reset", options, async (ledger, act) => reset(ledger, await this.#selector(target), act));
  }

  /** `amount` is written as the budget's limit is: dollars for `usd`, a duration for `time`. */
  async topup(budget: string, amount: number | string, options: TopupOptions = {}): Promise<ToppedUp> {
    checkOptions("topup", options, ["for", "by", "reason"]);
    const selector = options.for === undefined ? undefined : await this.#selector(options.for);
    const request = { budget, amount: String(amount), selector, group: options.by?.toString() };
    return this.#act("topup", options, (ledger, act) => topup(ledger, { ...request, ...act }));
  }

  /** `agent` may also be `label:KEY=VALUE`. With no tools, it takes every tool and model. */
  async revoke(
    agent: string,
    tools: string | readonly string[] = [],
    options: ActOptions = {},
  ): Promise<GrantsChanged> {
    checkOptions("revoke", options, ["reason"]);
    return this.#act("revoke", options, (ledger, act) =>
      revoke(ledger, { agent, tools: toolsIn("revoke", tools), ...act }),
    );
  }

  async grant(
    agent: string,
    tools: string | readonly string[] = [],
    options: ActOptions & { readonly expires?: string } = {},
  ): Promise<GrantsChanged> {
    checkOptions("grant", options, ["expires", "reason"]);
    const request = { agent, tools: toolsIn("grant", tools), expires: durationOf("expires", options.expires) };
    return this.#act("grant", options, (ledger, act) => grant(ledger, { ...request, ...act }));
  }

  async effects(options: { readonly target?: string; readonly unknown?: boolean } = {}): Promise<Effect[]> {
    const { target, unknown } = checkOptions("effects", options, ["target", "unknown"]);
    return this.#connection.ledger.effects({ ...(await this.#filter(target)), state: unknown ? "unknown" : undefined });
  }

  /** Settles an effect whose outcome is unknown. One that did not run may then be tried again. */
  async resolve(id: string, options: ActOptions & { readonly ran: boolean }): Promise<Effect> {
    const { ran } = checkOptions("resolve", options, ["ran", "reason"]);
    return this.#act("resolve", options, (ledger, act) => resolve(ledger, { id, ran, ...act }));
  }

  /** The reviews that wait for a decision, or `all` of them. */
  async reviews(options: { readonly target?: string; readonly all?: boolean } = {}): Promise<Review[]> {
    const { target, all } = checkOptions("reviews", options, ["target", "all"]);
    return this.#connection.ledger.reviews({ ...(await this.#filter(target)), state: all ? undefined : "pending" });
  }

  /** With `args`, the call runs with those arguments in the place of its own. `by` names the person who decided. */
  async approve(
    id: string,
    options: { readonly note?: string; readonly by?: string; readonly args?: unknown } = {},
  ): Promise<Review> {
    const { note, by, args } = checkOptions("approve", options, ["note", "by", "args"]);
    const decision = { id, approve: true, decidedBy: by, args };
    return this.#act("approve", { reason: note }, (ledger, act) => decide(ledger, { ...decision, ...act }));
  }

  /** The model reads the note. */
  async reject(id: string, options: { readonly note?: string; readonly by?: string } = {}): Promise<Review> {
    const { note, by } = checkOptions("reject", options, ["note", "by"]);
    const decision = { id, approve: false, decidedBy: by };
    return this.#act("reject", { reason: note }, (ledger, act) => decide(ledger, { ...decision, ...act }));
  }

  /** Removes the content, and the ended runs, that are older than these ages, such as `"30d"`. */
  async prune(options: ActOptions & { readonly content?: string; readonly runs?: string }): Promise<Pruned> {
    const retention = retentionOf(checkOptions("prune", options, ["content", "runs", "reason"]), "");
    return this.#act("prune", options, (ledger, act) => prune(ledger, { ...retention, ...act }));
  }

  /** The decisions that review rules keep as examples, newest first. */
  async memory(options: { readonly agent?: string; readonly rule?: string } = {}): Promise<Example[]> {
    return this.#connection.ledger.examples(checkOptions("memory", options, ["agent", "rule"]));
  }

  async forget(id: string, options: ActOptions = {}): Promise<Example> {
    checkOptions("forget", options, ["reason"]);
    return this.#act("forget", options, (ledger, act) => forget(ledger, { id, ...act }));
  }

  /** The catalogue of published policies. */
  async policies(): Promise<PublishedPolicy[]> {
    return this.#connection.ledger.policies({});
  }

  /** Publishes a policy file. */
  async push(file: string, options: PushOptions & ActOptions = {}): Promise<Pushed> {
    checkOptions("push", options, ["name", "for", "node", "group", "base", "mandatory", "reason"]);
    const { pushFile } = await import("../operations/policies/file.js");
    return this.#act("push", options, (ledger, act) => pushFile(ledger, file, options, act));
  }

  /** `policy` is a published policy's name, or `NAME@VERSION` to pin a version. */
  async assign(policy: string, options: AssignOptions): Promise<Assignment> {
    const { scopes, names } = checkOptions("assign", options, ["for", "node", "scopes", "names", "reason"]);
    const { name, version } = splitVersion(policy);
    const placement = { policy: name, version, scopes, names };
    return this.#act("assign", options, (ledger, act) => place(ledger, pointIn(options), placement, act));
  }

  async unassign(policy: string, options: Omit<AssignOptions, "scopes" | "names">): Promise<Assignment> {
    checkOptions("unassign", options, ["for", "node", "reason"]);
    return this.#act("unassign", options, (ledger, act) => remove(ledger, pointIn(options), policy, act));
  }

  #selector(target: string): Promise<Selector> {
    const { ledger, agent, cwd } = this.#connection;
    return resolveTarget(ledger, target, { prefer: agent, cwd });
  }

  async #filter(target: string | undefined): Promise<Partial<Selector>> {
    return target === undefined ? {} : this.#selector(target);
  }

  async #latch(level: Level, target: string, options: LatchOptions): Promise<Latched> {
    const { dryRun } = checkOptions(level, options, ["reason", "dryRun"]);
    return this.#act(level, options, async (ledger, act) =>
      latch(ledger, await this.#selector(target), { ...act, level, dryRun }),
    );
  }

  async #act<T>(
    command: string,
    { reason }: ActOptions,
    operation: (ledger: Ledger, act: Act) => Promise<T>,
  ): Promise<T> {
    const { ledger, feed, env } = this.#connection;
    const outcome = await operation(ledger, actOf(command, reason, env));
    await feed.deliver();
    return outcome;
  }
}
