// What a model call may use, before it is made.
import type { Estimate } from "../../gate/action.js";
import { readMessage } from "./messages.js";

/** Fewer than English takes, and about what code and Chinese do. */
const BYTES_PER_TOKEN = 3;
const ATTACHMENT_TOKENS = 1600;
const ATTACHMENT = /image|audio|video|file|document/;
/** Reserved for a model that sets no limit on its output. */
export const OUTPUT_TOKENS = 4096;

/** LangChain's names for providers, where the price table has its own. Any other is left to the model's name. */
const PROVIDERS: Readonly<Record<string, string>> = {
  openai: "openai",
  anthropic: "anthropic",
  azure: "azure",
  groq: "groq",
  google_genai: "google",
  google_vertexai: "google",
  amazon_bedrock: "aws",
};

interface ModelRequest {
  readonly provider?: string | undefined;
  readonly maxTokens?: number | undefined;
  readonly prompts: readonly unknown[];
  readonly options: { readonly tools?: unknown };
}

export function tokensIn(value: unknown): number {
  if (typeof value === "string") return Math.ceil(Buffer.byteLength(value) / BYTES_PER_TOKEN);
  if (Array.isArray(value)) return value.reduce<number>((sum, item) => sum + tokensIn(item), 0);
  if (typeof value !== "object" || value === null) return 0;
  const message = readMessage(value);
  if (message) return 3 + tokensIn(message.content) + tokensIn(message.calls);
  if (ATTACHMENT.test(String((value as { type?: unknown }).type))) return ATTACHMENT_TOKENS;
  try {
    return tokensIn(JSON.stringify(value));
  } catch {
    return ATTACHMENT_TOKENS;
  }
}

/**
 * A model with a limit on its output reserves all of it, so a budget is never passed. One without may go ahead on
 * what is left, as long as that would have covered the longest reply so far.
 */
export function estimateOf(use: ModelRequest, longestReply: number): Estimate {
  const count = use.prompts.length;
  const outputTokens = (use.maxTokens ?? Math.max(OUTPUT_TOKENS, longestReply)) * count;
  return {
    provider: PROVIDERS[use.provider ?? ""],
    inputTokens: tokensIn(use.prompts) + tokensIn(use.options.tools) * count,
    outputTokens,
    leastOutputTokens: use.maxTokens === undefined ? Math.max(1, longestReply) * count : undefined,
  };
}
