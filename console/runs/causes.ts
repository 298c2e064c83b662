import type { Cause } from "../../src/decision.js";

/** Why a run was stopped, or a call refused. */
export const CAUSES: Readonly<Record<Cause, string>> = {
  operator: "An operator stopped the run",
  rule: "A rule refused an action",
  budget: "The run reached a budget's limit",
  loop: "The run was stuck in a loop",
  grant: "The agent's grant was revoked or had expired",
  effect: "A side effect could have happened twice",
  review: "A review was not approved",
  children: "The run started too many child runs",
  timeout: "The run passed its timeout",
  stall: "The run stalled",
  memory: "The run used too much memory",
  unavailable: "killcord could not check an action",
};
