// Judges a call that waits for a review, away from its run.
import { NO_DISK } from "../host/disk.js";
import { AsyncChecks } from "./async-checks.js";
import type { Policy } from "./policy.js";
import type { Subject } from "./subject.js";

export type StoredCall = Pick<Subject, "scope" | "name" | "node" | "args" | "agent" | "labels">;

/** Whether a `deny` or `halt` rule matches the call, whatever its thread's history, its files and any check may say. */
export function isCertainlyDenied(policy: Pick<Policy, "judge">, call: StoredCall): boolean {
  const asyncChecks = new AsyncChecks({}, true);
  /** The places in the trail of the rules that asked for what only the run knows. */
  const unsure = new Set<number | undefined>();
  const unknown = <T>(value: T): T => {
    unsure.add(asyncChecks.trail?.length);
    return value;
  };
  asyncChecks.begin();
  policy.judge({
    ...call,
    asyncChecks,
    called: () => unknown([]),
    said: () => unknown(true),
    get cwd() {
      return unknown("/");
    },
    get disk() {
      return unknown(NO_DISK);
    },
  });
  return (asyncChecks.trail ?? []).some(
    ({ kind, outcome }, place) => (kind === "deny" || kind === "halt") && outcome === "matched" && !unsure.has(place),
  );
}
