// Reserves each model call before it is made, and charges what it used.
import { messageOf } from "../../errors.js";
import type { Action, Ticket } from "../../gate/action.js";
import type { Usage } from "../../prices/price.js";
import { vouch } from "../gateway/vouch.js";
import { tokensIn } from "../langgraph/usage.js";
import type { Passage, Place } from "../passage.js";

/** Reserved for a call that sets no limit on its output. */
const OUTPUT_TOKENS = 4096;
/** A call is refused when less than this is left for its output. */
const LEAST_OUTPUT_TOKENS = 256;

export interface Request {
  readonly model: string;
  readonly provider?: string;
  /** All that the model will read. */
  readonly input: unknown;
  readonly maxTokens: number | undefined;
}

export class ModelCall {
  /** The request's limit on its output, which is lower than its own when a budget is nearly spent. */
  readonly maxTokens: number | undefined;
  /** Nudges and warnings to add to the prompt, if any. */
  readonly notes: string;
  #began = false;

  constructor(
    private readonly passage: Passage,
    private readonly ticket: Ticket,
    private readonly place: Place,
    own: number | undefined,
  ) {
    const lowered = (ticket.outputTokens ?? 0) < (ticket.action.estimate?.outputTokens ?? 0);
    this.maxTokens = lowered ? ticket.outputTokens : own;
    this.notes = passage.notes().join("\n\n");
  }

  /** Awaits the reply, or its next piece. A failure before any answer gives the reservation back. */
  async await<T>(work: () => PromiseLike<T>): Promise<T> {
    try {
      const answer = await this.passage.race(async () => vouch(this.passage.run, this.ticket, work));
      this.#began = true;
      return answer;
    } catch (error) {
      const status = this.#began || this.place.signal.aborted ? "unknown" : "error";
      await this.passage.settle(this.ticket, { status, result: messageOf(error) });
      throw error;
    }
  }

  /** A model that reports no usage is charged for the size of what it read and wrote. */
  finish(reported: Usage | undefined, written: unknown): Promise<void> {
    const usage =
      reported && reported.inputTokens + reported.outputTokens > 0
        ? reported
        : { inputTokens: this.ticket.action.estimate?.inputTokens ?? 0, outputTokens: tokensIn(written) };
    return this.passage.settle(this.ticket, { status: "ok", usage });
  }

  /** The stream ended before its usage came, so the reservation stays. After `finish`, it does nothing. */
  drop(): Promise<void> {
    return this.passage.settle(this.ticket, { status: "unknown" });
  }
}

export class ModelCalls {
  readonly #offered = new Map<string, Promise<boolean>>();

  constructor(private readonly passage: Passage) {}

  async admit({ model, provider, input, maxTokens }: Request, place: Place): Promise<ModelCall> {
    const outputTokens = maxTokens ?? OUTPUT_TOKENS;
    const leastOutputTokens = Math.min(outputTokens, LEAST_OUTPUT_TOKENS);
    const estimate = { provider, inputTokens: tokensIn(input), outputTokens, leastOutputTokens };
    const ticket = await this.passage.require({ scope: "model", name: model, estimate }, place);
    return new ModelCall(this.passage, ticket, place, maxTokens);
  }

  /** A tool that the provider runs can only be judged as it is offered. Once in a run, or refusals would be a loop. */
  mayOffer(tool: Action, place: Place): Promise<boolean> {
    const key = JSON.stringify(tool);
    const judged = this.#offered.get(key) ?? this.#judge(tool, place);
    this.#offered.set(key, judged);
    return judged;
  }

  async #judge(tool: Action, place: Place): Promise<boolean> {
    const admission = await this.passage.admit(tool, place);
    if (admission.kind === "allow") await this.passage.settle(admission.ticket, { status: "ok" });
    if (admission.kind === "deny") this.passage.tell(`The tool ${tool.name} is left out. ${admission.error.message}`);
    return admission.kind === "allow";
  }
}
