// What a model call used, as LangChain reports it.
import type { LLMResult } from "@langchain/core/outputs";
import type { Usage } from "../../prices/price.js";

export interface Reported {
  input_tokens?: number;
  output_tokens?: number;
  input_token_details?: { cache_read?: number; cache_creation?: number };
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
