// A run whose agent is in another process. Each admitted action is known by the number of the request that asked.
import { Unavailable } from "../../errors.js";
import type { Action, Admission, Outcome, Patience, Release, Ticket } from "../../gate/action.js";
import { tariffFor } from "../../gate/charges.js";
import type { Run } from "../../gate/run.js";
import { enforcedOnResult } from "../../policy/result-rules.js";
import { estimateOf, tokensIn } from "../conversation/estimate.js";
import { writeVoucher } from "../vouch.js";
import { Distant } from "./afar.js";
import { asking, type Opened } from "./gates.js";
import { GraphRun, type Node } from "./graph.js";
import type { Ask, Described, Origin, Request } from "./requests.js";

const MOST_OPEN = 10_000;

interface Open {
  readonly ticket: Ticket;
  readonly described: Described;
  /** The node that it is, or is made in. */
  readonly node: Node | undefined;
}

export class RemoteRun {
  readonly #graph: GraphRun;
  readonly #open = new Map<number, Open>();
  /** The requests that are still being decided. */
  readonly #undecided = new Map<number, AbortController>();
  #longestReply = 0;

  constructor(
    readonly run: Run,
    private readonly opened: Opened,
    private readonly origin: Origin,
  ) {
    this.#graph = new GraphRun(run, opened.words);
    opened.live++;
  }

  async admit(request: Described, ask: Ask, id: number): Promise<object> {
    if (this.#open.size >= MOST_OPEN) throw new Unavailable(`Its run has ${MOST_OPEN} actions under way.`);
    const { run } = this;
    const within = typeof request.parent === "number" ? this.#open.get(request.parent)?.node : undefined;
    const node = this.#graph.begin(request, within) ?? within;
    const action = this.#actionOf(request, ask);
    const { admission, signal } = await this.#deciding(id, request, ask, async (patience) => {
      if (request.model && node) await this.#graph.prompt(request.model.prompts, node);
      return { admission: await run.admit(action, patience), signal: patience.signal };
    });
    if (admission.kind !== "allow") return refusalOr(admission);
    const { ticket } = admission;
    if (signal?.aborted || run.halted) {
      await run.settle(ticket, { status: "not-run" });
      throw run.halted ?? new Unavailable("Its caller has gone.");
    }
    this.#open.set(id, { ticket, described: request, node });
    const model = action.scope === "model" && { outputTokens: ticket.outputTokens, voucher: writeVoucher(run, ticket) };
    const withheld = run.withholds(action.scope, action.name);
    return {
      kind: "allow",
      seq: ticket.id,
      withheld,
      // A push may have changed either since the run opened.
      observes: run.lenient,
      ...(withheld && { resultObserved: !enforcedOnResult(run.policy, action.scope, action.name) }),
      ...model,
      ...(request.model && { notes: run.notes() }),
    };
  }

  async settle(request: Request<"settle">, ask: Ask): Promise<object> {
    const { run } = this;
    this.#undecided.get(request.ticket)?.abort();
    const open = this.#open.get(request.ticket) ?? (request.earlier && (await this.#reopened(request.earlier, ask)));
    this.#open.delete(request.ticket);
    if (!open) return {};
    const { action } = open.ticket;
    await run.settle(open.ticket, await this.#outcomeOf(open, request));
    const withheld = run.withholds(action.scope, action.name);
    return { withheld, notes: request.notes && !withheld ? run.notes() : undefined };
  }

  async release(request: Request<"release">, ask: Ask, id: number): Promise<object> {
    const { result, parts } = request;
    const action = this.#actionOf(request, ask);
    const release = await this.#deciding(id, request, ask, (patience) => this.run.release(action, result, patience));
    if (release.kind !== "allow") return refusalOr(release);
    return { kind: "allow", ...(release.result !== result && { masked: release.mask(parts ?? result) }) };
  }

  input({ input, system }: Request<"input">): Promise<void> {
    return this.#graph.input(input, system);
  }

  begin({ span, kind, name, input, parent, node }: Request<"begin">): void {
    this.run.trace.begin({ id: span, kind, name, input, node, parent: this.#stepOf(parent) });
  }

  /** What is still open may or may not have taken effect. */
  async end({ state, grounds }: Request<"end">): Promise<void> {
    const { run } = this;
    const tickets = this.#letGo();
    for (const { ticket } of tickets) await run.settle(ticket, { status: "unknown" });
    await (run.halted ? run.end("halted", run.halted) : run.end(state, grounds));
  }

  /** The agent may come back on another connection, and settle there what is open. */
  leave(): Promise<void> {
    this.#letGo();
    return this.run.leave();
  }

  #letGo(): Open[] {
    this.opened.live--;
    for (const undecided of this.#undecided.values()) undecided.abort();
    const open = [...this.#open.values()];
    this.#open.clear();
    return open;
  }

  async #deciding<T>(id: number, { holds }: Described, ask: Ask, decide: (patience: Patience) => Promise<T>) {
    const caller = new AbortController();
    const patience = { reviews: holds ? "return" : "wait", signal: caller.signal } as const;
    this.#undecided.set(id, caller);
    try {
      return await (this.opened.gate.predicates ? asking.run(ask, decide, patience) : decide(patience));
    } finally {
      this.#undecided.delete(id);
    }
  }

  #stepOf(parent: Described["parent"]): string | undefined {
    const id = typeof parent === "number" ? this.#open.get(parent)?.ticket.id : parent;
    return id ? String(id) : undefined;
  }

  #actionOf(described: Described, ask: Ask): Action {
    const { scope, name, state, node, actor, reply, checkpoint, attempt, withholds, model } = described;
    const args = model ? { messages: model.prompts.flat() } : described.args;
    const afar = new Distant(this.origin, ask);
    const action = {
      ...{ scope, name, args, state, node, actor, reply, checkpoint, attempt, withholds, afar },
      cwd: described.cwd ?? this.origin.cwd,
      parent: this.#stepOf(described.parent),
      prompt: model && (model.prompts.length === 1 ? model.prompts[0] : model.prompts),
      estimate: model ? this.#estimateOf(model) : described.estimate,
    };
    if (described.large) {
      action.state = afar.standIn((real) => {
        action.state = real;
      });
    }
    return action;
  }

  #estimateOf({ prompts, tools, provider, maxTokens }: NonNullable<Described["model"]>) {
    return estimateOf({ prompts, provider, maxTokens, options: { tools } }, this.#longestReply);
  }

  async #reopened({ seq, action: described }: NonNullable<Request<"settle">["earlier"]>, ask: Ask): Promise<Open> {
    const { policy } = this.run;
    const action = this.#actionOf(described, ask);
    const effect = policy.effectOf(action.scope, action.name) !== undefined;
    const tariff = action.scope === "model" ? await tariffFor(policy, action) : undefined;
    return { ticket: { id: seq, action, began: Number.NaN, effect, tariff, again: true }, described, node: undefined };
  }

  async #outcomeOf({ ticket, described, node }: Open, request: Request<"settle">): Promise<Outcome> {
    const { status, result, usage, step, failed } = request;
    const { name, args, actor, graph, model } = described;
    if (status !== "ok") return { status, result, usage, step };
    if (graph && node) return { status, result, step: await this.#graph.ended(node, result, request.answers ?? []) };
    if (failed) return { status, result, step: { kind: "call", actor, name, args, result, failed } };
    if (!model) return { status, result, usage, step };

    if (node) this.#graph.replied(node, model.prompts[0] ?? "", result);
    const used = usage ?? { inputTokens: ticket.action.estimate?.inputTokens ?? 0, outputTokens: tokensIn(result) };
    this.#longestReply = Math.max(this.#longestReply, Math.ceil(used.outputTokens / model.prompts.length));
    return { status, result, usage: used, estimated: usage ? undefined : true };
  }
}

function refusalOr(answer: Exclude<Admission | Release, { kind: "allow" }>): object {
  if (answer.kind === "deny") throw answer.error;
  return answer;
}
