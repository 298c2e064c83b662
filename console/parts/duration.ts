import { ungrouped } from "../../src/text/amount.js";
import { parseDuration } from "../../src/text/duration.js";

/** A person who types 30 in a form may mean days or minutes, where the command line reads seconds. */
export function expectUnit(typed: string): void {
  const text = typed.trim();
  if (/^[\d.,]*[1-9][\d.,]*$/.test(text))
    throw new Error(`Add a unit to ${text}, as in ${text}m, ${text}h or ${text}d.`);
}

/** Milliseconds, or `undefined` if nothing was typed. */
export function typedDuration(typed = ""): number | undefined {
  if (typed.trim() === "") return undefined;
  expectUnit(typed);
  const duration = parseDuration(ungrouped(typed));
  if (duration === undefined) throw new Error(`"${typed}" is not a length of time. Write one such as 90m, 12h or 30d.`);
  return duration;
}
