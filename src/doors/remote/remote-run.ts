// A run whose agent is in another process. Each admitted action is known by the number of the request that asked.

import { inScopes } from "../../decision.js";
import { Unavailable } from "../../errors.js";
import { hostedIn } from "../../formats/langchain/hosted-tools.js";
import { usageOfCall } from "../../formats/reply-usage.js";
import type { Action, Admission, Outcome, Release, Ticket } from "../../gate/action.js";
import { tariffFor } from "../../gate/charges.js";
import { isCall } from "../../gate/claim-builder.js";
import { givenUp } from "../../gate/given-up.js";
import { begin, finish, type ReviewingCaller, release } from "../../gate/perform.js";
import type { Run } from "../../gate/run.js";
import { captureFieldsOf, type Field } from "../../policy/capture.js";
import { enforcedOnResult } from "../../policy/result-rules.js";
import { listOf } from "../../text/fields.js";
import { GraphProgress } from "../conversation/graph-progress.js";
import { isMetered } from "../direct-calls.js";
import { KeptNotes } from "../kept-notes.js";
import { Meter, safeLimit, withDropped } from "../meter.js";
import { OfferedTools } from "../offered-tools.js";
import { formatTicketHeader } from "../ticket-header.js";
import { ConcealedContent, readsOf, wantIfReviewed } from "./concealed.js";
import { currentAsk, type OpenGate } from "./gates.js";
import { type Node, noteReply, rejoined } from "./graph.js";
import type { Redactions } from "./redactions.js";
import { RemoteFiles } from "./remote-files.js";
import type { ActionFields, Ask, Origin, Request } from "./requests.js";

const MOST_OPEN = 10_000;

interface OpenAction {
  readonly ticket: Ticket;
  readonly fields: ActionFields;
  /** The node that it is, or is made in. */
  readonly node: Node | undefined;
}

const callerGone = () => new Unavailable("Its caller has gone.");

export class RemoteRun {
  /** The outcomes that the agent sent without waiting. What it asks next must see them, as a loop's stop does. */
  settling: Promise<unknown> | undefined;
  readonly #graph: GraphProgress;
  readonly #open = new Map<number, OpenAction>();
  /** The requests that are still being decided. */
  readonly #undecided = new Map<number, AbortController>();
  readonly #meter = new Meter();
  readonly #notes: KeptNotes;
  readonly #offered: OfferedTools;
  /** Spans wait here, in order, for the agent's redactor. */
  #spans: Promise<void> | undefined;
  /** What the agent knows of `readsOf`, as JSON. */
  #toldReads: string;

  constructor(
    readonly run: Run,
    private readonly opened: OpenGate,
    private readonly origin: Origin,
    private readonly redactions: Redactions | undefined,
  ) {
    this.#graph = new GraphProgress(run, opened.words);
    this.#notes = new KeptNotes(run);
    this.#offered = new OfferedTools(run);
    this.#toldReads = JSON.stringify(readsOf(run));
    opened.live++;
  }

  async admit(request: Request<"admit">, ask: Ask, id: number): Promise<object> {
    if (this.#open.size >= MOST_OPEN) throw new Unavailable(`Its run has ${MOST_OPEN} actions under way.`);
    const { run } = this;
    const within = typeof request.parent === "number" ? this.#open.get(request.parent)?.node : undefined;
    const { name, state, graph } = request;
    const action = this.#actionOf(request, ask);
    if (isCall(action)) this.#graph.calls++;
    const node = graph ? { name, state, ...graph, parent: within, before: this.#graph.steps } : within;
    if (request.call && this.#leavesOpen(action)) Object.assign(action, { call: request.call });
    const given: unknown[] = Array.isArray(request.model?.tools) ? request.model.tools : [];
    let offered = given;
    const admission = await this.#deciding(id, request, ask, async (wait) => {
      if (this.settling) await this.settling;
      if (request.mark) await wantIfReviewed(run, action);
      if (request.model && node && this.#graph.readsUser)
        await this.#graph.recordPrompts(request.model.prompts, node.opening);
      // A review of an offer is waited for, since the agent cannot tell it from one of its call.
      const caller = { node: action.node, path: action.path, signal: wait.signal };
      if (given.length > 0 && request.model?.withdraws) offered = await this.#offered.allowed(given, hostedIn, caller);
      return begin(run, action, wait);
    });
    if (admission.kind !== "allow") return refusalOr(admission);
    const { ticket } = admission;
    this.#open.set(id, { ticket, fields: request, node });
    const model = action.scope === "model" && {
      outputTokens: ticket.outputTokens,
      voucher: formatTicketHeader(run, ticket),
    };
    for (const note of request.model?.notes ?? []) run.unread.add(note);
    const changes = request.model && {
      placed: request.model.notes && (await this.#notes.placeInPrompts(request.model.prompts, run.notes())),
      metered: isMetered(run),
      outputLimit: safeLimit(ticket, request.model.maxTokens, request.model.prompts.length),
      withdrawn: given.flatMap((tool, index) => (offered.includes(tool) ? [] : index)),
    };
    const withheld = run.withholds(action.scope, action.name, action.asTool);
    return {
      kind: "allow",
      seq: ticket.id,
      edit: ticket.edited && { args: ticket.action.args, note: ticket.edited },
      withheld,
      // Nothing that its settlement could say is needed before the next request.
      unawaited: inScopes(["tool"], action.scope, action.asTool) && !withheld && !ticket.effect && !run.onCall,
      // A push may have changed either since the run opened.
      observes: run.lenient,
      ...(withheld && { resultObserved: !enforcedOnResult(run.policy, action.scope, action.name, action.asTool) }),
      ...(request.mark && { reads: { scope: action.scope, result: ticket.effect } }),
      ...model,
      ...changes,
    };
  }

  settle(request: Request<"settle">, ask: Ask, awaited: boolean): Promise<object> {
    this.#undecided.get(request.ticket)?.abort(callerGone());
    const settled = this.settling ? this.settling.then(() => this.#settle(request, ask)) : this.#settle(request, ask);
    if (awaited) return settled;
    const over = (): void => {
      if (this.settling === settling) this.settling = undefined;
    };
    const settling = settled.then(over, over);
    this.settling = settling;
    return settled;
  }

  async #settle(request: Request<"settle">, ask: Ask): Promise<object> {
    const { run } = this;
    const open = this.#open.get(request.ticket) ?? (request.earlier && (await this.#reopened(request.earlier, ask)));
    this.#open.delete(request.ticket);
    if (!open) return {};
    const { action } = open.ticket;
    const outcome = await this.#outcomeOf(open, request);
    if (this.redactions) await this.#redact(captureFieldsOf(action.scope)[1], outcome.result, ask);
    const kept = request.mark ? { ...outcome, captured: request.captured } : outcome;
    const withheld = await finish(run, open.ticket, kept);
    return { withheld, notes: request.notes && !withheld ? run.notes() : undefined };
  }

  async release(request: Request<"release">, ask: Ask, id: number): Promise<object> {
    const { result, parts } = request;
    const action = this.#actionOf(request, ask);
    const answer = await this.#deciding(id, request, ask, (caller) => release(this.run, action, result, caller));
    if (answer.kind !== "allow") return refusalOr(answer);
    return { kind: "allow", ...(answer.result !== result && { masked: answer.mask(parts ?? result) }) };
  }

  input({ input, system }: Request<"input">): Promise<void> {
    return this.opened.words.recordInput(this.run, input, system);
  }

  beginSpan(
    { span, kind, name, input, captured, parent, node }: Request<"begin">,
    ask: Ask,
  ): Promise<void> | undefined {
    const start = { id: span, kind, name, input: captured ?? input, node, parent: this.stepOf(parent), at: Date.now() };
    return this.#traced(captureFieldsOf(kind)[0], input, ask, () => this.run.trace.begin(start));
  }

  endSpan(request: Request<"finish">, ask: Ask): Promise<void> | undefined {
    return this.#traced(captureFieldsOf(request.kind)[1], request.output, ask, () =>
      this.run.trace.end(request.span, { ...request, output: request.captured ?? request.output }),
    );
  }

  /** What is still open may or may not have taken effect. */
  async end({ state, grounds }: Request<"end">): Promise<void> {
    await Promise.all([this.settling, this.#spans]);
    this.#detach();
    await this.run.close(state, grounds);
  }

  /** The agent may come back on another connection, and settle there what is open. */
  async leave(): Promise<void> {
    for (const undecided of this.#undecided.values()) undecided.abort(callerGone());
    await Promise.all([this.settling, this.#spans]);
    this.#detach();
    await this.run.leave();
  }

  /** Whether admitting it takes something that a withdrawal would give back. Only then is its id worth a row. */
  #leavesOpen({ scope, name, asTool }: Action): boolean {
    const { policy, budgets } = this.run;
    const charged = budgets.some((it) => !["steps", "time"].includes(it.terms.measure) && it.covers(scope, name));
    return charged || policy.effectOf(scope, name, asTool) !== undefined;
  }

  #redact(field: Field, value: unknown, ask: Ask): Promise<void> | undefined {
    return this.redactions?.prepare(this.run.policy.capture, field, value, ask);
  }

  #traced(field: Field, value: unknown, ask: Ask, post: () => void): Promise<void> | undefined {
    if (!this.redactions) return void post();
    this.#spans = Promise.all([this.#spans, this.#redact(field, value, ask)]).then(post);
    return this.#spans;
  }

  #detach(): void {
    this.opened.live--;
    for (const undecided of this.#undecided.values()) undecided.abort(callerGone());
    this.#open.clear();
  }

  async #deciding<T>(
    id: number,
    { holds, mark }: ActionFields,
    ask: Ask,
    decide: (caller: ReviewingCaller) => Promise<T>,
  ) {
    const caller = new AbortController();
    const wait = { reviews: holds ? "return" : "wait", durable: holds || undefined, signal: caller.signal } as const;
    this.#undecided.set(id, caller);
    try {
      return await (this.opened.gate.predicates ? currentAsk.run(ask, decide, wait) : decide(wait));
    } finally {
      if (mark) await this.#tellReads(ask);
      this.#undecided.delete(id);
    }
  }

  /** Any decision may bring in a published policy that reads more, also one that refuses. */
  async #tellReads(ask: Ask): Promise<void> {
    const reads = readsOf(this.run);
    const json = JSON.stringify(reads);
    if (json === this.#toldReads) return;
    await ask("reads", { reads }).then(
      () => {
        this.#toldReads = json;
      },
      // An agent that has gone is told when it joins the run again.
      () => {},
    );
  }

  /** The ledger's id for one of the client's tickets or spans. */
  stepOf(parent: ActionFields["parent"]): string | undefined {
    const id = typeof parent === "number" ? this.#open.get(parent)?.ticket.id : parent;
    return id ? String(id) : undefined;
  }

  #actionOf(fields: ActionFields, ask: Ask): Action {
    const { scope, name, state, node, path, actor, reply, checkpoint, attempt, withholds, model } = fields;
    const args = model ? { messages: model.prompts.flat() } : fields.args;
    const { mark, outlined = {}, captured } = fields;
    const concealed = mark ? new ConcealedContent(mark, outlined, { args, state }, captured, ask) : undefined;
    concealed?.wantSleep(name);
    const remote = new RemoteFiles(this.origin, ask, this.redactions, concealed);
    const action = {
      ...{ scope, name, args, state, node, path, actor, reply, checkpoint, attempt, withholds, remote },
      asTool: fields.asTool || undefined,
      cwd: fields.cwd ?? this.origin.cwd,
      parent: this.stepOf(fields.parent),
      prompt: model && (model.prompts.length === 1 ? model.prompts[0] : model.prompts),
      estimate: model
        ? this.#meter.estimateBatch(fields.name, model, model.tools, listOf(model.tools).flatMap(hostedIn))
        : fields.estimate,
    };
    if (fields.large) action.state = remote.standIn();
    if (!fields.editable) return action;
    return { ...action, acceptEdit: async (edit) => ((await ask("edit", { args: edit })) ? edit : undefined) };
  }

  async #reopened({ seq, action: fields }: NonNullable<Request<"settle">["earlier"]>, ask: Ask): Promise<OpenAction> {
    const { policy } = this.run;
    const action = this.#actionOf(fields, ask);
    const effect = policy.effectOf(action.scope, action.name, action.asTool) !== undefined;
    const tariff = action.scope === "model" ? await tariffFor(policy, action) : undefined;
    return { ticket: { id: seq, action, began: Number.NaN, effect, tariff, again: true }, fields, node: undefined };
  }

  async #outcomeOf({ ticket, fields, node }: OpenAction, request: Request<"settle">): Promise<Outcome> {
    const { status, result, usage, step, failed } = request;
    const { name, actor, graph, model } = fields;
    const { args } = ticket.action;
    if (model) return this.#outcomeOfModel(ticket, model, node, request);
    if (status === "unknown" && !step && !this.run.halted) return givenUp(ticket.action, { status, result, usage });
    if (status !== "ok") return { status, result, usage, step };
    if (graph && node) {
      const whole = node.state !== undefined && result !== undefined;
      const update = rejoined(node.state, result);
      return { status, result, step: await this.#graph.stepOf(node, update, request.answers ?? [], whole) };
    }
    if (failed) return { status, result, step: { kind: "call", actor, name, args, result, failed } };
    return { status, result, usage, step };
  }

  async #outcomeOfModel(
    ticket: Ticket,
    { prompts }: NonNullable<ActionFields["model"]>,
    node: Node | undefined,
    { status, result, usage: reported, replies = [], dropped = 0 }: Request<"settle">,
  ): Promise<Outcome> {
    const usage = await usageOfCall(ticket.action.name, replies, { reported, finalOnly: status !== "ok" });
    const lost = Array.from(
      { length: dropped },
      () => this.#meter.failed(ticket, undefined, true, "").usage ?? [],
    ).flat();
    const cutOff = status === "unknown" && (dropped === 0 || replies.length > 0);
    if (status !== "ok") return { status, result, ...withDropped(lost, this.#meter.failed(ticket, usage, cutOff, "")) };
    if (node) noteReply(node, prompts[0] ?? "", result);
    return { status, result, ...withDropped(lost, this.#meter.used(ticket, usage, result)) };
  }
}

function refusalOr(answer: Exclude<Admission | Release, { kind: "allow" }>): object {
  if (answer.kind === "deny") throw answer.error;
  return answer;
}
