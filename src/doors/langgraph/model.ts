import type { LLMResult } from "@langchain/core/outputs";
import { messageOf } from "../../errors.js";
import type { Ticket } from "../../gate/action.js";
import type { Usage } from "../../prices/price.js";
import { vouch } from "../gateway/vouch.js";
import type { Passage, Place } from "../passage.js";
import { readMessage, textOf } from "./messages.js";
import type { Ask, ModelUse } from "./seam/interceptor.js";
import { estimateOf, type Reported, sumOf, tokensIn, usageOf } from "./usage.js";

/** A chunk of a model's stream, or an event of its `streamEvents`. */
interface Piece {
  text?: string;
  message?: { usage_metadata?: Reported; tool_call_chunks?: unknown[] };
  delta?: { text?: string };
  usage?: Reported;
}

/** Hears a model's reply that calls no tool. */
type Listener = (text: string) => void;

/** The model calls of one run. */
export class Models {
  readonly #passage: Passage;
  #longestReply = 0;

  constructor(passage: Passage) {
    this.#passage = passage;
  }

  async call(use: ModelUse, place: Place, go: Ask<Promise<LLMResult>>, replied: Listener): Promise<LLMResult> {
    const { ticket, ask } = await this.#admit(use, place);
    let result: LLMResult;
    try {
      result = await this.#passage.race(() => vouch(this.#passage.run, ticket, () => ask(go)));
    } catch (error) {
      await this.#passage.settle(ticket, {
        status: place.signal.aborted ? "unknown" : "error",
        result: messageOf(error),
      });
      throw error;
    }
    const replies = result.generations.flat().map((one) => ("message" in one ? one.message : one.text));
    await this.#settle(use, ticket, usageOf(result), () => tokensIn(replies));
    const reply = readMessage(replies[0]);
    if (reply?.calls.length === 0) replied(textOf(reply.content));
    return result;
  }

  async *stream(
    use: ModelUse,
    place: Place,
    go: Ask<AsyncGenerator<unknown>>,
    replied: Listener,
  ): AsyncGenerator<unknown> {
    const { ticket, ask } = await this.#admit(use, place);
    const reports: Reported[] = [];
    let [text, calls, began] = ["", 0, false];
    let pieces: AsyncGenerator<unknown> | undefined;
    try {
      for (;;) {
        const next = () => {
          pieces ??= ask(go);
          return pieces.next();
        };
        const { done, value } = await this.#passage.race(() => vouch(this.#passage.run, ticket, next));
        if (done) break;
        began = true;
        const piece = value as Piece;
        text += piece.text ?? piece.delta?.text ?? "";
        calls += tokensIn(piece.message?.tool_call_chunks);
        // An event's usage is the total so far, where a chunk's is its own share.
        if (piece.usage) reports[0] = piece.usage;
        if (piece.message?.usage_metadata) reports.push(piece.message.usage_metadata);
        yield value;
      }
      await this.#settle(use, ticket, sumOf(reports), () => tokensIn(text) + calls);
      if (calls === 0) replied(text);
    } catch (error) {
      if (!began && !place.signal.aborted)
        await this.#passage.settle(ticket, { status: "error", result: messageOf(error) });
      throw error;
    } finally {
      // Dropped before its usage came: the reservation stays.
      await this.#passage.settle(ticket, { status: "unknown" });
      pieces?.return(undefined).catch(() => {});
    }
  }

  async #admit(use: ModelUse, place: Place) {
    const estimate = estimateOf(use, this.#longestReply);
    const ticket = await this.#passage.require({ scope: "model", name: use.name, estimate }, place);
    const notes = this.#passage.notes().join("\n\n");
    const prompts = notes ? use.prompts.map((prompt) => use.extend(prompt, notes)) : use.prompts;
    return { ticket, ask: <T>(go: Ask<T>) => go(prompts, { ...use.options, signal: place.signal }) };
  }

  /** A model that reports no usage is charged for the size of what it read and wrote. */
  #settle(use: ModelUse, ticket: Ticket, reported: Usage | undefined, written: () => number): Promise<void> {
    const usage = reported ?? { inputTokens: ticket.action.estimate?.inputTokens ?? 0, outputTokens: written() };
    this.#longestReply = Math.max(this.#longestReply, Math.ceil(usage.outputTokens / use.prompts.length) || 0);
    return this.#passage.settle(ticket, { status: "ok", usage });
  }
}
