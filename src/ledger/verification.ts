// The chains are checked in small steps, each one request, so that a large ledger holds up no action and no stop.
import type { Aim } from "./ledger.js";

export interface Verification {
  readonly runs: number;
  readonly records: number;
  readonly faults: { readonly run: string; readonly fault: string }[];
}

/** How far the check has come: in the runs, or, once there is an `agent`, in that agent's seals. */
export interface Reached {
  readonly agent?: string;
  /** The number of the run that it is in, or of the last seal that it has checked. */
  readonly n: number;
  /** That run's last record that it has checked, and whose run the records say that it is. */
  readonly seq: number;
  readonly owner: string;
}

export interface VerificationRequests {
  /** One step of checking the target's runs and their agents' seals. Ask again `from` its `next`, until there is none. */
  verify(request: Partial<Aim> & { from?: Reached }): Verification & { next?: Reached };
}
