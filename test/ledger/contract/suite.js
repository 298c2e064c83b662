import { describe, test } from "node:test";
import budgets from "./budgets.js";
import checks from "./checks.js";
import confirmations from "./confirmations.js";
import deferring from "./deferring.js";
import effects from "./effects.js";
import labels from "./labels.js";
import latches from "./latches.js";
import laws from "./laws.js";
import lists from "./lists.js";
import loops from "./loops.js";
import memory from "./memory.js";
import nodes from "./nodes.js";
import notRun from "./not-run.js";
import outbox from "./outbox.js";
import published from "./published.js";
import retention from "./retention.js";
import reviews from "./reviews.js";
import sharing from "./sharing.js";
import traces from "./traces.js";
import { worldOn } from "./world.js";

/** In each of these one agent acts with or for another, which a server refuses: see server/agents.test.js. */
export const ACROSS_AGENTS = [
  "a kill that reaches a run also reaches the supervisor that holds its process",
  "a budget for all is shared between agents",
  "a grant is judged at the moment of the call, and its expiry raises revoke",
];

/**
 * What every ledger must do. See `worldOn` for `open`. `except` gives the titles of the tests that do not apply. The
 * rules are the same on all, so a slow ledger tries a `share` of the laws' random cases, under a `seed` of its own.
 */
export function ledgerContract(name, open, { except = [], share = 1, seed = 20300115, ...options } = {}) {
  describe(name, options, () => {
    for (const [title, body] of Object.entries({
      ...latches,
      ...labels,
      ...confirmations,
      ...loops,
      ...budgets,
      ...effects,
      ...notRun,
      ...reviews,
      ...checks,
      ...published,
      ...nodes,
      ...deferring,
      ...lists,
      ...memory,
      ...sharing,
      ...retention,
      ...traces,
      ...outbox,
      ...laws({ share, seed }),
    })) {
      if (except.includes(title)) continue;
      test(title, async (t) => body(await worldOn(t, open)));
    }
  });
}
