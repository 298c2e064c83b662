import type { TestContext } from "node:test";

/** Runs the framework once. `halted` is whether the door told its caller of a stop. */
export type Play<Given> = (t: TestContext, scene: Given) => Promise<{ readonly halted: boolean }>;

export interface ScriptedCall {
  readonly name: string;
  readonly args: Readonly<Record<string, unknown>>;
}

export interface HistoryMessage {
  readonly role: "system" | "user" | "assistant" | "tool";
  readonly content: string;
  readonly call?: ScriptedCall & { readonly id: string };
  /** The id of the call whose result it is. */
  readonly answers?: string;
}

export interface Scene {
  /** The path of the policy file. */
  readonly policy: string;
  /** An environment for other processes. `process.env` names the same ledger. */
  readonly env: NodeJS.ProcessEnv;
  /** The conversation so far. It ends with the user's message. */
  readonly history: readonly HistoryMessage[];
  /** The names of the tools. */
  readonly tools: readonly string[];
  /** The model. It reads what came of its last call, and answers with its next call, or with nothing when it is done. */
  next(text?: string): Promise<ScriptedCall | undefined>;
  /** The tool, with its side effect. */
  perform(call: ScriptedCall): string;
  /** Resolves once no review is pending, for a door that hands a review back to its caller. */
  decided(): Promise<unknown>;
}

/**
 * The agent asks gpt-4o through its framework's own client of OpenAI's Chat Completions. Its tool `look({ at })` returns
 * `{"seen": AT}` as JSON. Its tool `embed({ at })` does the same, after it has embedded AT with text-embedding-3-small.
 */
export interface ModelScene extends Pick<Scene, "policy" | "env"> {
  /** The model's limit on its output, if it has one. */
  readonly maxTokens?: number;
  readonly stream?: boolean;
}

export interface ContractOptions {
  /** Leaves out the tests whose titles match, such as `/from a history/` for a framework that takes no history. */
  readonly skip?: RegExp | undefined;
  /** The name that the gate sees for one of the scene's tools, if the framework changes it. */
  toolName?(name: string): string;
}
