// A checker proves nothing if nothing ran, so each run also counts what happened.
import { deedsIn } from "./check.js";

/** Adds a journal to `tally`: actions by door, and `count` entries by their `group` and `kind`. */
export function addTo(tally, journal) {
  const add = (group, kind) => {
    tally[group] ??= {};
    tally[group][kind] = (tally[group][kind] ?? 0) + 1;
  };
  for (const { door } of deedsIn(journal)) add("actions", door);
  for (const { is, group, kind } of journal) if (is === "count") add(group, kind);
  return tally;
}

/** What `expected`, a list of kinds for each group, has that never happened. */
export function missingFrom(tally, expected) {
  return Object.entries(expected).flatMap(([group, kinds]) =>
    kinds.filter((kind) => !tally[group]?.[kind]).map((kind) => `${group}: ${kind}`),
  );
}

export function printed(tally) {
  const line = ([group, kinds]) => {
    const counts = Object.entries(kinds).map(([kind, count]) => `${kind} ${count}`);
    return `${group}: ${counts.sort().join(", ")}`;
  };
  return Object.entries(tally).map(line).sort().join("\n");
}
