// What the patches hand to the rest of this door. Nothing outside internals/ touches LangChain's or LangGraph's internals.
import type { ToolMessage, ToolMessageFields } from "@langchain/core/messages";
import type { LLMResult } from "@langchain/core/outputs";
import type { RunnableConfig } from "@langchain/core/runnables";
import type { Prompt } from "../../../formats/langchain/messages.js";

export type Config = RunnableConfig<Record<string, unknown>>;

export interface ToolUse {
  /** It is an MCP server's. */
  readonly mcp?: boolean;
  readonly name: string;
  /** Parsed by the tool's schema, so with its defaults and transforms. */
  readonly args: unknown;
  /** The model's id for the call. Without one there is no message in which to answer the model. */
  readonly id: string | undefined;
  /** The tool returns `[content, artifact]`. */
  readonly paired: boolean;
  /** The arguments do not fit the schema, and the tool has yet to find that out. */
  readonly unfit?: boolean;
  /** Puts a reviewer's edit through the tool's schema. It throws if the edit does not fit. */
  parse(args: unknown): unknown;
  /** Set once the call is admitted with a reviewer's edit. The tool must then run with these arguments. */
  edit?: { readonly args: unknown; readonly note: string };
  /** Set once the call is admitted, if it has something to give back. It takes an error that came after an abort. */
  onLateError?: (error: unknown) => void;
  readonly config: Config;
  message(fields: ToolMessageFields): ToolMessage;
}

export interface ModelOptions {
  readonly signal?: AbortSignal;
  readonly tools?: unknown;
}

export interface ModelUse {
  readonly name: string;
  readonly provider: string | undefined;
  readonly maxTokens: number | undefined;
  /** How far that limit can be lowered, if at all. */
  readonly leastTokens: number | undefined;
  readonly prompts: readonly Prompt[];
  readonly options: ModelOptions;
  /** Those in `options`, or else those that are bound to the model. */
  readonly tools: unknown;
  readonly config: Config;
  userMessage(text: string): unknown;
  /** Asks the model so that no callback or stream gets its answer. */
  readonly withoutCallbacks: Ask<Promise<LLMResult>>;
}

/** With `given`, the model is not asked, and its callbacks get that as its answer. `limit` caps its output. */
export type Ask<T> = (prompts: readonly Prompt[], options: ModelOptions, given?: LLMResult, limit?: number) => T;

/** Stands in front of every node, tool, model and retriever of one invocation. */
/** One key of a graph's state. */
export interface Channel {
  readonly lc_graph_name?: string;
  isAvailable(): boolean;
  fromCheckpoint(value: unknown): Channel;
}

export interface Interceptor {
  node(state: unknown, config: Config, go: () => Promise<unknown>): Promise<unknown>;
  tool(use: ToolUse, go: (config: Config) => Promise<unknown>): Promise<unknown>;
  model(use: ModelUse, go: Ask<Promise<LLMResult>>): Promise<LLMResult>;
  modelStream(use: ModelUse, go: Ask<AsyncGenerator<unknown>>): AsyncGenerator<unknown>;
  retriever(name: string, query: unknown, config: Config, go: () => Promise<unknown>): Promise<unknown>;
  /** Whether a node may be answered from LangGraph's cache. If not it runs as usual, and meets `node`. */
  cachedNode(state: unknown, config: Config): Promise<boolean>;
  /** A graph's loop begins. `channels` hold its state, as of its last whole step. */
  onLoopStart?(loop: { readonly channels: Readonly<Record<string, Channel>> }): void;
  /** A graph's loop has come to rest, at its end or at an interrupt. */
  onLoopEnd(finished: boolean): void;
}
