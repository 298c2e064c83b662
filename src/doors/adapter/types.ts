// All that `killcord/adapter` promises. No inner type of the gate's appears here.
import type { Readable, Writable } from "node:stream";
import type { Halted } from "../../errors.js";
import type { Usage } from "../../prices/price.js";
import type { SdkOptions } from "../sdk/invocation.js";

/** What every `guard()` takes. A function for `thread` or `labels` is given the `Call`. */
export type GuardOptions<Call> = SdkOptions<Call>;

export interface Adapter<Call> {
  /** Starts a run, for one call of the framework. It rejects with `Unavailable` if the ledger cannot be opened. */
  start(call: Call, options?: StartOptions): Promise<AdapterRun>;
}

export interface StartOptions {
  /** The framework's own id for the conversation. The user's option `thread` comes first. */
  readonly thread?: string | undefined;
  /** The caller's signal. */
  readonly signal?: AbortSignal | undefined;
  /** The framework can suspend a tool call and resume it on the same thread. A review then throws `ReviewPending`. */
  readonly resumable?: boolean;
  /** The run that started this one. A run that starts inside a tool finds it without this option. */
  readonly parent?: AdapterRun | undefined;
}

export interface ToolCall {
  readonly name: string;
  /** What the tool will really get. */
  readonly args: unknown;
  /** The model's id for the call. */
  readonly id?: string | undefined;
  /** An MCP server serves the tool. */
  readonly mcp?: boolean | undefined;
  /** Which of several agents in the run makes the call. */
  readonly agent?: string | undefined;
  /** Where relative paths in `args` start, if not in this process's folder. */
  readonly cwd?: string | undefined;
  /** The framework's signal for this call. */
  readonly signal?: AbortSignal | undefined;
  /**
   * Give this if you run the call with the arguments that killcord gives back, which a reviewer may have edited. It returns
   * an edit as the tool would get it, or throws. Without it, the model is told which arguments were approved.
   */
  acceptEdit?(args: unknown): unknown;
}

/** A call that may run. */
export interface StartedTool {
  /** The arguments to run it with. They differ from the call's if a reviewer has edited them. */
  readonly args: unknown;
  /** Runs the tool's code as a part of the call: agents and models that it calls count against the run's budgets. */
  enter<T>(work: () => T): T;
  /** Records the outcome, which is unknown if none is given. Resolves with what the model may read of a result. */
  finish(outcome?: { readonly result: unknown } | { readonly error: unknown }): Promise<unknown>;
}

export interface ModelRequest {
  readonly model: string;
  /** Such as `openai`. Without it, the price follows from the model's name. */
  readonly provider?: string | undefined;
  /** All that the model will read, as `{ role, content }`. */
  readonly messages: readonly unknown[];
  readonly tools?: readonly unknown[] | undefined;
  readonly maxTokens?: number | undefined;
  readonly signal?: AbortSignal | undefined;
}

export interface ModelReply {
  readonly text?: string | undefined;
  /** Without it, killcord charges an estimate. */
  readonly usage?: Usage | undefined;
}

/** An agent in another process. Its model calls pass killcord's gateway, and a stop ends it and all that it started. */
export interface AgentProcess {
  readonly stdin: Writable;
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** It rejects if the command could not be started. */
  readonly exited: Promise<{ readonly code: number | null; readonly signal: NodeJS.Signals | null }>;
  /** How many model calls it has sent to the gateway. */
  readonly modelCalls: number;
  /** Says that the adapter calls `startTool` for every tool call of this session. The gateway judges all other calls. */
  claimSession(id: string): Promise<void>;
  /** Signals the agent's own process. */
  kill(signal: NodeJS.Signals): void;
}

export interface AdapterRun {
  /** Aborts on a stop from any process, and when the caller's signal does. */
  readonly signal: AbortSignal;
  /** The stop that has ended the run, if one has. */
  readonly halted: Halted | undefined;
  /** Records what the app sent: a text, or messages as `{ role, content }`. `from_user` and loop detection read it. */
  input(messages: string | readonly unknown[], system?: unknown): Promise<void>;
  /** Runs `execute` if the gate allows the call. It throws `Denied`, whose message is for the model, or `Halted`. */
  tool<T>(call: ToolCall, execute: (args: unknown, signal: AbortSignal) => T | PromiseLike<T>): Promise<T>;
  /** The first half of `tool`, for a framework that runs the tool itself. A repeat of an effect throws `Denied`. */
  startTool(call: ToolCall): Promise<StartedTool>;
  /** Runs `send` if the gate allows the call, and charges its usage. `send` must use the request that it is given. */
  model<Reply extends ModelReply>(
    request: ModelRequest,
    send: (request: ModelRequest) => PromiseLike<Reply>,
  ): Promise<Reply>;
  /** The same for each call of an AI SDK language model, streamed or not. `tools` are the app's, by name. */
  wrapModel<Model extends object>(model: Model, tools?: Readonly<Record<string, object>>): Model;
  /** Starts the agent's process. A run has one at most. */
  spawn(
    command: readonly string[],
    options?: { readonly cwd?: string | undefined; readonly env?: NodeJS.ProcessEnv },
  ): Promise<AgentProcess>;
  /** For a halted run: the text that the user's `onHalt` gives as the agent's reply. Without one, it throws `Halted`. */
  lastAnswer(): Promise<string>;
  /** Runs the framework's call, and ends the run. A stop throws `Halted` at once. */
  complete<T>(work: () => Promise<T>): Promise<T>;
  /** Ends a run that outlives a function call, such as a stream's. Only the first call counts. It never throws. */
  end(failure?: { readonly error: unknown }): Promise<void>;
}
