// Chains do not pass the gate. When the policy asks for their spans, they are seen through LangChain's callbacks.
import type { CallbackManager } from "@langchain/core/callbacks/manager";
import { messageOf } from "../../../errors.js";
import type { Run } from "../../../gate/run.js";
import { withHandler } from "./context.js";
import type { Config } from "./interceptor.js";
import { controlFlowOf } from "./task-config.js";

/** LangGraph's own plumbing, and a node's own chain, which is a step already. */
const isPlumbing = (tag: string): boolean => tag === "langsmith:hidden" || tag.startsWith("graph:step:");

export class ChainSpans {
  readonly name = "killcord";
  /** Without this, LangChain calls a handler later, from a queue, and the step that it belongs to is not known. */
  readonly awaitHandlers = true;
  readonly #run: Run;
  /** Span ids, by LangChain's ids of the chains in flight. */
  readonly #spans = new Map<string, string>();

  constructor(run: Run) {
    this.#run = run;
  }

  /** `config`, with this among the callbacks that it would have had. */
  addTo(config: Config): Config {
    return withHandler(config, this);
  }

  /** The span of the chain that makes a call with this config. */
  parentOf({ callbacks }: Config): string | undefined {
    return this.#spans.get((callbacks as CallbackManager | undefined)?.getParentRunId?.() ?? "");
  }

  handleChainStart(
    chain: { readonly id?: readonly string[] },
    input: unknown,
    id: string,
    above?: string,
    tags: readonly string[] = [],
    metadata: Config["metadata"] = {},
    _type?: string,
    name = chain.id?.at(-1) ?? "chain",
  ): void {
    const { step } = this.#run;
    if (step === undefined || tags.some(isPlumbing)) return;
    const parent = this.#spans.get(above ?? "") ?? step;
    const node = metadata.langgraph_node as string | undefined;
    this.#spans.set(id, this.#run.trace.begin({ kind: "chain", name, input, parent, node }));
  }

  handleChainEnd(output: unknown, id: string): void {
    this.#end(id, "ok", output);
  }

  handleChainError(error: unknown, id: string): void {
    if (controlFlowOf(error)) this.#end(id, "ok", undefined);
    else this.#end(id, "error", messageOf(error));
  }

  #end(id: string, status: "ok" | "error", output: unknown): void {
    const span = this.#spans.get(id);
    this.#spans.delete(id);
    if (span) this.#run.trace.end(span, { status, output });
  }
}
