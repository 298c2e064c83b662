import type { Invocation } from "../sdk/invocation.js";
import type { Agent, Result, Runner, RunOptions } from "./shapes.js";

/** One call of `Runner.run`, once its run has started. */
export interface Guarding {
  readonly invocation: Invocation;
  /** The calls that the run was interrupted at, if this is a resume. */
  readonly resumed: ReadonlySet<string | undefined>;
  /** The SDK is set to run a tool's guardrails once more, before it asks for approval. */
  readonly checksFirst: boolean;
  /** The names of the tools that have been covered. */
  readonly covered: Set<string>;
  /** The names of the tools that the last reply called with something other than a JSON object. */
  garbled: readonly string[];
  /** The agent whose turn it is. */
  agent: string;
  /** Runs a sub-agent as a child of this run. */
  delegate(runner: Runner, run: Runner["run"], agent: Agent, input: unknown, options?: RunOptions): Promise<Result>;
}
