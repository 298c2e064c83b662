// What is wrong with a request's field, as a sentence. The schema library's own messages are for programmers.
import type { z } from "zod";

const TYPES: Readonly<Record<string, string>> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "an object",
  record: "an object",
};

function bounded(origin: string, side: string, bound: number | bigint): string {
  const unit = origin === "string" ? "characters" : origin === "array" ? "items" : undefined;
  return unit ? `must have ${side} ${bound} ${unit}` : `must be ${side} ${bound}`;
}

/** A shape's own message, which is used in place of these, also begins with a verb. */
export function problemOf(issue: z.core.$ZodRawIssue): string {
  if (issue.input === undefined) return "is missing";
  switch (issue.code) {
    case "invalid_type":
      return `must be ${TYPES[issue.expected] ?? issue.expected}`;
    case "too_small":
      if (issue.input === "") return "must not be empty";
      return bounded(issue.origin, issue.inclusive ? "at least" : "more than", issue.minimum);
    case "too_big":
      return bounded(issue.origin, issue.inclusive ? "at most" : "less than", issue.maximum);
    case "invalid_value":
      return `must be one of: ${issue.values.join(", ")}`;
    case "unrecognized_keys":
      return `has the unknown field "${issue.keys[0]}"`;
    default:
      return "does not have a form that the server accepts";
  }
}
