// The parts of Mastra's objects that this door reads.
import type { AdapterRun } from "../adapter/index.js";

/** Calls `work` in the run that a tool call belongs to. */
export type InRun = (background: boolean, work: (run: AdapterRun) => Promise<unknown>) => Promise<unknown>;

/** The options that the caller passed to `generate`, `stream` or a method that resumes them. */
// biome-ignore lint/suspicious/noExplicitAny: the caller knows the shape of its own context, and Mastra's versions differ.
export type Call = Readonly<Record<string, any>>;

/** Reads an option of the call, or else the agent's default for it. */
export type Setting = (name: string) => Call[string];

export interface Part {
  readonly type: string;
  readonly id?: string;
  readonly toolCallId?: string;
  readonly toolName?: string;
  readonly input?: string;
  readonly delta?: string;
  readonly providerExecuted?: boolean;
}

export interface Reply {
  readonly stream: ReadableStream<Part>;
}

/** Mastra reads the reply of either method as a stream. */
export interface Model {
  readonly specificationVersion: string;
  readonly provider: string;
  readonly modelId: string;
  doGenerate(request: object): PromiseLike<Reply>;
  doStream(request: object): PromiseLike<Reply>;
}

export interface ToolUse {
  readonly toolCallId?: string;
  readonly isBackgroundTask?: boolean;
  readonly abortSignal?: AbortSignal;
  readonly suspend?: (payload: unknown, options?: object) => Promise<unknown>;
}

export interface Tool {
  readonly id?: string;
  readonly description?: string;
  readonly mcpMetadata?: unknown;
  readonly execute?: (input: unknown, use: ToolUse) => unknown;
  readonly validateInput?: (input: unknown) => {
    readonly data?: unknown;
    readonly error?: { readonly message?: string };
  };
}

export type Tools = Readonly<Record<string, Tool>>;

export interface Step {
  readonly model: Model;
  readonly tools?: Tools;
  readonly systemMessages?: readonly unknown[];
}

export interface Agent {
  readonly id: string;
  readonly durable?: unknown;
  /** The plain agent inside a durable one. Some versions give a plain agent itself. */
  readonly agent?: unknown;
  getDefaultOptions(given: { requestContext: unknown }): Call | Promise<Call>;
  getModel(given: { modelConfig: unknown; requestContext?: unknown }): Model | Promise<Model>;
  getMastraInstance(): { getStorage(): unknown } | undefined;
}

export interface HookedCall {
  readonly toolName: string;
  readonly input: Record<string, unknown>;
  readonly context: ToolUse;
}

export interface ToolHooks {
  beforeToolCall?(call: HookedCall): Promise<{ readonly proceed?: boolean; readonly output?: unknown } | undefined>;
}

export interface Workspace {
  getToolsConfig?(): { readonly hooks?: ToolHooks } | undefined;
}

export interface Output {
  getFullOutput(): Promise<{ readonly error?: unknown }>;
}
