/** A tool's result as a model reads it. */
export const asText = (result: unknown): string =>
  typeof result === "string" ? result : (JSON.stringify(result) ?? "");
