// What a model call may use, and what it did.
import type { LLMResult } from "@langchain/core/outputs";
import type { Estimate } from "../../gate/action.js";
import type { Usage } from "../../prices/price.js";
import { readMessage } from "./messages.js";
import type { ModelUse } from "./seam/interceptor.js";

/** Fewer than English takes, and about what code and Chinese do. */
const BYTES_PER_TOKEN = 3;
const ATTACHMENT_TOKENS = 1600;
const ATTACHMENT = /image|audio|video|file|document/;
/** Reserved for a model that sets no limit on its output. */
const OUTPUT_TOKENS = 4096;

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

export interface Reported {
  input_tokens?: number;
  output_tokens?: number;
  input_token_details?: { cache_read?: number; cache_creation?: number };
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
export function estimateOf(use: ModelUse, longestReply: number): Estimate {
  const count = use.prompts.length;
  const outputTokens = (use.maxTokens ?? Math.max(OUTPUT_TOKENS, longestReply)) * count;
  return {
    provider: PROVIDERS[use.provider ?? ""],
    inputTokens: tokensIn(use.prompts) + tokensIn(use.options.tools) * count,
    outputTokens,
    leastOutputTokens: use.maxTokens === undefined ? Math.max(1, longestReply) * count : undefined,
  };
}

const count = (value: unknown): number =>
  typeof value === "number" && value > 0 && Number.isFinite(value) ? value : 0;

/** LangChain's chunks each carry their own share of the usage, so reports add up. */
export function sumOf(reports: readonly (Reported | undefined)[]): Usage | undefined {
  const sum = (read: (report: Reported) => unknown) =>
    reports.reduce((total, report) => total + (report ? count(read(report)) : 0), 0);
  const usage = {
    inputTokens: sum((report) => report.input_tokens),
    outputTokens: sum((report) => report.output_tokens),
    cacheReadTokens: sum((report) => report.input_token_details?.cache_read) || undefined,
    cacheWriteTokens: sum((report) => report.input_token_details?.cache_creation) || undefined,
  };
  return usage.inputTokens + usage.outputTokens > 0 ? usage : undefined;
}

export function usageOf(result: LLMResult): Usage | undefined {
  // Several choices for one prompt each repeat the usage of the whole request.
  const firsts = result.generations.map(([first]) => first as { message?: { usage_metadata?: Reported } } | undefined);
  const legacy = result.llmOutput?.tokenUsage;
  return (
    sumOf(firsts.map((first) => first?.message?.usage_metadata)) ??
    sumOf([{ input_tokens: legacy?.promptTokens, output_tokens: legacy?.completionTokens }])
  );
}
