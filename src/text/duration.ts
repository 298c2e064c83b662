const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

const UNITS: readonly (readonly [ms: number, names: readonly string[]])[] = [
  [1, ["ms", "msec", "msecs", "millisecond", "milliseconds"]],
  [SECOND, ["s", "sec", "secs", "second", "seconds"]],
  [MINUTE, ["m", "min", "mins", "minute", "minutes"]],
  [HOUR, ["h", "hr", "hrs", "hour", "hours"]],
  [DAY, ["d", "day", "days"]],
  [7 * DAY, ["w", "wk", "week", "weeks"]],
];

export const DURATION_UNITS = UNITS.flatMap(([, names]) => names);

/** Milliseconds for `90 min`, `1h30m` or `1.5 hours`. A bare number is seconds, as for timeout(1). */
export function parseDuration(text: string): number | undefined {
  const trimmed = text.trim();
  const written = /^[\d.]+$/.test(trimmed) ? `${trimmed}s` : trimmed;
  let total = 0;
  let read = 0;
  for (const [whole, count, unit = ""] of written.matchAll(/(\d+(?:\.\d+)?|\.\d+)\s*([a-z]+)\s*/giy)) {
    // A capital M is as often a month as a minute.
    const size = unit === "M" ? undefined : UNITS.find(([, names]) => names.includes(unit.toLowerCase()))?.[0];
    if (size === undefined) return undefined;
    total += Number(count) * size;
    read += whole.length;
  }
  return read > 0 && read === written.length && total <= Number.MAX_SAFE_INTEGER ? Math.round(total) : undefined;
}

/** At most two units, such as `250ms`, `1.5s`, `1h 30m` or `7d`. `parseDuration` reads it back. */
export function formatDuration(ms: number): string {
  if (Math.round(ms) === 0) return "0s";
  if (Math.round(ms) < SECOND) return `${Math.round(ms)}ms`;
  if (ms < 10 * SECOND) return `${Math.round(ms / 100) / 10}s`;
  const whole = Math.round(ms / SECOND) * SECOND;
  if (whole < MINUTE) return `${whole / SECOND}s`;
  const pair = (large: number, largeName: string, small: number, smallName: string) => {
    const rest = Math.floor((whole % large) / small);
    return `${Math.floor(whole / large)}${largeName}${rest > 0 ? ` ${rest}${smallName}` : ""}`;
  };
  if (whole < HOUR) return pair(MINUTE, "m", SECOND, "s");
  return whole < 2 * DAY ? pair(HOUR, "h", MINUTE, "m") : pair(DAY, "d", HOUR, "h");
}
