// Reserves each model call before it is made, and charges what it used.

import { LEAST_OUTPUT } from "../../formats/format.js";
import type { Message } from "../../formats/message.js";
import { readItem } from "../../formats/openai-responses/messages.js";
import type { Action, Caller } from "../../gate/action.js";
import { beginOrThrow, finish, released } from "../../gate/perform.js";
import type { Run } from "../../gate/run.js";
import type { Usage } from "../../prices/price.js";
import { fieldsOf } from "../../text/record.js";
import { KeptNotes, type PlacedNote } from "../kept-notes.js";
import { ceilingOf, HIGHEST_CEILING, Meter, safeLimit } from "../meter.js";
import { OfferedTools } from "../offered-tools.js";
import { countDirectCalls, WatchedCall } from "../provider-fetch.js";
import { RepeatingReply } from "../repeating-reply.js";
import type { ToolCalls } from "./tool-calls.js";

interface Request<Tool> {
  readonly model: string;
  readonly provider?: string;
  /** All that the model will read, but for its tools. */
  readonly input: readonly unknown[];
  /** The conversation alone, for rules. */
  readonly messages: readonly unknown[];
  /** Names the history before `messages`, if the provider holds one. */
  readonly held?: string | undefined;
  readonly maxTokens: number | undefined;
  /** A budget for thinking that the SDK adds to that limit. */
  readonly thinkingTokens?: number | undefined;
  readonly tools: readonly Tool[];
  /** The action for a tool, if the provider runs it. */
  hosted(tool: Tool): Action[];
}

interface Admitted<Tool> {
  readonly call: ModelCall;
  /** Those of the request's tools that the model may be offered. */
  readonly tools: Tool[];
  /** To be added to the request's `messages`. */
  readonly notes: readonly PlacedNote[];
}

/** The Agents SDK spells a call's id in its own way. */
function readSdkItem(item: unknown): Message {
  const fields = fieldsOf(item);
  return readItem(fields.callId ? { ...fields, call_id: fields.callId } : fields);
}

export class ModelCall {
  /** A rule judges the answer, so no part of it may be passed on before `finish`. */
  readonly withheld: boolean;
  /** What a stream has given so far. */
  written = "";
  readonly repeating: RepeatingReply;
  #began = false;

  constructor(
    private readonly run: Run,
    private readonly call: WatchedCall,
    private readonly caller: Caller,
    /** The request's limit on its output, which is lower than its own when a budget is nearly spent. */
    readonly maxTokens: number | undefined,
  ) {
    this.repeating = new RepeatingReply(run);
    this.withheld = run.withholds("model", call.ticket.action.name);
  }

  /** Awaits the reply, or its next piece. A failure before any answer gives the reservation back. */
  async await<T>(work: () => PromiseLike<T>): Promise<T> {
    try {
      const answer = await this.run.race(async () => this.call.during(work));
      this.#began = true;
      return answer;
    } catch (error) {
      return this.call.fail(error, this.#began, this.written);
    }
  }

  /** Resolves with what may be passed on of the answer's `text`. `written` is all of the reply. */
  async finish(reported: Usage | undefined, text: string, written: unknown): Promise<string> {
    const { ticket } = this.call;
    const charge = this.repeating.cut ? this.call.chargeOfFailure(true, written) : this.call.charge(reported, written);
    await finish(this.run, ticket, { status: "ok", result: written, ...(await charge) });
    await this.repeating.report();
    return text === "" ? text : released(this.run, ticket.action, text, this.caller);
  }

  /** The stream ended before its usage came. After `finish`, it does nothing. */
  drop(): Promise<void> {
    return this.call.drop(this.written);
  }
}

export class ModelCalls {
  /** How many times a model has been asked. */
  turns = 0;
  readonly #meter = new Meter();
  readonly #notes: KeptNotes;
  readonly #offered: OfferedTools;

  constructor(
    private readonly run: Run,
    private readonly calls: ToolCalls,
  ) {
    this.#notes = new KeptNotes(run);
    this.#offered = new OfferedTools(run);
    countDirectCalls(run, this.#meter);
  }

  async admit<Tool>(request: Request<Tool>, caller: Caller): Promise<Admitted<Tool>> {
    await this.calls.forgetUnused();
    const tools = await this.#offered.allowed(request.tools, request.hosted, caller);
    const { model, provider, messages, maxTokens, thinkingTokens = 0 } = request;
    const prompt = [...request.input, tools];
    const estimate = this.#meter.estimate({
      model,
      provider,
      prompt: [{ tools }, ...request.input],
      maxTokens: maxTokens && maxTokens + thinkingTokens,
      ceiling: ceilingOf(model) ?? HIGHEST_CEILING,
      hosted: tools.flatMap(request.hosted),
      leastTokens: LEAST_OUTPUT + thinkingTokens,
    });
    this.turns++;
    const action = { scope: "model", name: model, args: { messages }, estimate, prompt, withholds: true } as const;
    const ticket = await beginOrThrow(this.run, action, caller);
    const notes = await this.#notes.place(messages, readSdkItem, this.run.notes(), request.held);
    const lowered = safeLimit(ticket, maxTokens && maxTokens + thinkingTokens);
    const limit = lowered ? Math.max(1, lowered - thinkingTokens) : maxTokens;
    const call = new ModelCall(this.run, new WatchedCall(this.run, ticket, this.#meter, caller), caller, limit);
    return { call, tools, notes };
  }
}
