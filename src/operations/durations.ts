import { InputError } from "../errors.js";
import { parseDuration } from "../text/duration.js";
import { printable } from "../text/printable.js";

/** Milliseconds, from a duration such as `90s`. `what` names the flag or the option for the error. */
export function durationOf(what: string, typed: string | undefined, least = 1): number | undefined {
  if (typed === undefined) return undefined;
  // A bare number in code could be seconds or milliseconds, and a wrong guess is out by a thousand.
  const duration = typeof typed === "string" ? parseDuration(typed) : undefined;
  if (duration !== undefined && duration >= least) return duration;
  throw new InputError(`${what} needs a duration such as "90s", "15m" or "2h", not ${printable(String(typed))}.`);
}

/** A moment, from how long ago it was or from an ISO date. */
export function momentOf(what: string, typed: string | Date | undefined): number | undefined {
  if (typed === undefined) return undefined;
  if (typeof typed === "string" && !/^\d{4}-\d\d-\d\d/.test(typed)) return Date.now() - (durationOf(what, typed) ?? 0);
  // JavaScript reads a date with no time as UTC, and the log shows local times.
  const moment = new Date(typeof typed === "string" && typed.length === 10 ? `${typed}T00:00` : typed).getTime();
  if (Number.isNaN(moment)) throw new InputError(`${what} needs a duration such as "2h", or a date like 2030-01-31.`);
  return moment;
}
