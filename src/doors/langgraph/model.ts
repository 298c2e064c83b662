import type { LLMResult } from "@langchain/core/outputs";
import { hostedIn } from "../../formats/langchain/hosted-tools.js";
import { readMessage } from "../../formats/langchain/messages.js";
import { countsIn, langchainUsage } from "../../formats/langchain/usage.js";
import { textOf } from "../../formats/message.js";
import { type Counts, sumUsage } from "../../formats/usage.js";
import type { Action, Caller } from "../../gate/action.js";
import { beginOrThrow, finish } from "../../gate/perform.js";
import type { Run } from "../../gate/run.js";
import type { Usage } from "../../prices/price.js";
import { withFields } from "../../text/record.js";
import { KeptNotes, withNotes } from "../kept-notes.js";
import { Meter, safeLimit } from "../meter.js";
import { OfferedTools } from "../offered-tools.js";
import { withOutputLimit } from "../output-limit.js";
import { countDirectCalls, WatchedCall } from "../provider-fetch.js";
import { RepeatingReply } from "../repeating-reply.js";
import { releaseAnswer } from "./answers.js";
import type { Ask, ModelUse } from "./internals/interceptor.js";
import type { Answer, Task } from "./task.js";

/** A chunk of a model's stream, or an event of its `streamEvents`. */
interface Piece {
  text?: string;
  message?: { tool_call_chunks?: unknown[] };
  delta?: { text?: string };
  usage?: unknown;
}

/** Is given a model's reply that calls no tool. */
type Listener = (text: string) => void;

interface Admitted {
  readonly call: WatchedCall;
  ask<T>(go: Ask<T>): T;
}

function reportReply({ generations }: LLMResult, replied: Listener): void {
  const first = generations[0]?.[0];
  const reply = readMessage(first && "message" in first ? first.message : first?.text);
  if (reply?.calls.length === 0) replied(textOf(reply.content));
}

function actionOf({ name, prompts }: ModelUse): Action {
  return { scope: "model", name, args: { messages: prompts.flat() }, withholds: true };
}

/** Messages as a trace shows them, without LangChain's wrapping. Bare text is given `role`. */
function forTrace(messages: readonly unknown[], role: string): unknown[] {
  return messages.map((given) => {
    const message = readMessage(typeof given === "string" ? { role, content: given } : given);
    if (!message) return given;
    const calls = message.calls.length > 0 ? message.calls : undefined;
    return { role: message.role, content: message.content, tool_calls: calls, tool_call_id: message.results[0]?.id };
  });
}

/** The model calls of one run. */
export class Models {
  readonly #run: Run;
  readonly #meter = new Meter();
  readonly #notes: KeptNotes;
  readonly #offered: OfferedTools;

  constructor(run: Run) {
    this.#run = run;
    this.#notes = new KeptNotes(run);
    this.#offered = new OfferedTools(run);
    countDirectCalls(run, this.#meter);
  }

  get #captures(): boolean {
    return this.#run.policy.capture.fields.length > 0;
  }

  async call(
    use: ModelUse,
    caller: Caller,
    go: Ask<Promise<LLMResult>>,
    replied: Listener,
    task?: Task,
  ): Promise<LLMResult> {
    const begun = await this.#begin(use, caller, task);
    const result = await ("released" in begun ? go(use.prompts, use.options, begun.released) : this.#whole(begun, go));
    reportReply(result, replied);
    return result;
  }

  /** Admits the call. If a rule judges its answer, it also makes it, and resolves only once the answer is released. */
  async #begin(use: ModelUse, caller: Caller, task: Task | undefined): Promise<Admitted | { released: LLMResult }> {
    const ordinal = task ? task.asked++ : 0;
    let from: Answer | (() => Promise<LLMResult>) | undefined = task?.recall(use, ordinal);
    if (!from) {
      const admitted = await this.#admit(use, caller);
      if (!this.#run.withholds("model", use.name)) return admitted;
      from = () => this.#whole(admitted, use.withoutCallbacks);
    }
    const release = (result: LLMResult, at = caller) => releaseAnswer(this.#run, actionOf(use), result, at);
    if (task) return { released: await task.answer(use, ordinal, from, release) };
    // Nothing keeps the answer across an interrupt, so its review is waited for.
    const released = typeof from === "function" ? await from() : from.result;
    await release(released, { ...caller, onReview: undefined });
    return { released };
  }

  async #whole({ call, ask }: Admitted, go: Ask<Promise<LLMResult>>): Promise<LLMResult> {
    let result: LLMResult;
    try {
      result = await this.#run.race(() => call.during(() => ask(go)));
    } catch (error) {
      return call.fail(error);
    }
    const replies = result.generations.flat().map((one) => ("message" in one ? one.message : one.text));
    await this.#settle(call, langchainUsage(result), replies, replies);
    return result;
  }

  async *stream(
    use: ModelUse,
    caller: Caller,
    go: Ask<AsyncGenerator<unknown>>,
    replied: Listener,
    task?: Task,
  ): AsyncGenerator<unknown> {
    const begun = await this.#begin(use, caller, task);
    if ("released" in begun) {
      reportReply(begun.released, replied);
      return yield* go(use.prompts, use.options, begun.released);
    }
    const { call, ask } = begun;
    const reports: (Counts | undefined)[] = [];
    let [text, began] = ["", false];
    const asked: unknown[] = [];
    const repeating = new RepeatingReply(this.#run);
    let pieces: AsyncGenerator<unknown> | undefined;
    try {
      for (;;) {
        const next = () => {
          pieces ??= ask(go);
          return pieces.next();
        };
        const { done, value } = await this.#run.race(() => call.during(next));
        if (done) break;
        began = true;
        const piece = value as Piece;
        text += piece.text ?? piece.delta?.text ?? "";
        asked.push(...(piece.message?.tool_call_chunks ?? []));
        // An event's usage is the total so far, where a chunk's is its own share.
        if (piece.usage) reports[0] = countsIn({ usage_metadata: piece.usage });
        const share = countsIn(piece.message);
        if (share) reports.push(share);
        yield value;
        if (!repeating.add(piece.text)) continue;
        await call.drop([text, asked]);
        return await repeating.report();
      }
      await this.#settle(
        call,
        sumUsage(reports),
        [text, asked],
        [{ role: "assistant", content: text, tool_calls: asked }],
      );
      if (asked.length === 0) replied(text);
    } catch (error) {
      await call.fail(error, began, [text, asked]);
    } finally {
      await call.drop([text, asked]);
      pieces?.return(undefined).catch(() => {});
    }
  }

  async #admit(use: ModelUse, caller: Caller): Promise<Admitted> {
    const given: unknown[] = Array.isArray(use.tools) ? use.tools : [];
    const tools = await this.#offered.allowed(given, hostedIn, caller);
    const options = {
      ...use.options,
      ...(tools.length < given.length && (tools.length > 0 ? { tools } : { tools: undefined, tool_choice: undefined })),
    };
    const estimate = this.#meter.estimateBatch(
      use.name,
      use,
      tools.length > 0 ? tools : undefined,
      tools.flatMap(hostedIn),
    );
    const prompt = this.#captures ? forTrace(use.prompts.flat(), "user") : undefined;
    const ticket = await beginOrThrow(this.#run, withFields(actionOf(use), { estimate, prompt }), caller);
    const notes = await this.#notes.placeInPrompts(use.prompts, this.#run.notes());
    const prompts = use.prompts.map((prompt, index) => {
      const placed = notes[index] ?? [];
      if (typeof prompt !== "string") return withNotes(prompt, placed, use.userMessage);
      return [prompt, ...placed.map(({ text }) => text)].join("\n\n");
    });
    const limit = use.leastTokens && safeLimit(ticket, use.maxTokens, prompts.length);
    const limited = { ...(limit ? withOutputLimit(options, limit) : options), signal: caller.signal };
    return {
      call: new WatchedCall(this.#run, ticket, this.#meter, caller),
      ask: <T>(go: Ask<T>) => go(prompts, limited, undefined, limit),
    };
  }

  async #settle(call: WatchedCall, reported: Usage | undefined, written: unknown, replies: readonly unknown[]) {
    await finish(this.#run, call.ticket, {
      status: "ok",
      result: this.#captures ? forTrace(replies, "assistant") : undefined,
      ...(await call.charge(reported, written)),
    });
  }
}
