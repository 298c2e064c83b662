// Whether a run that was told to stop is known to have stopped.
import type { RunEntry } from "../ledger/entities.js";

/**
 * `waiting`: it has not reported its end. `lost`: it fell silent, and may still be running. `survived`: its supervisor
 * could not end every process.
 */
export type Confirmation = "confirmed" | "waiting" | "lost" | "survived";

export function confirmationOf({ state, details }: RunEntry): Confirmation {
  if (state === "running") return "waiting";
  if (state === "lost") return "lost";
  return details.verified === false ? "survived" : "confirmed";
}
