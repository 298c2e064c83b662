// A ledger is the rules in rules/, run by a store.
import type { Ledger, Requests } from "./ledger.js";
import { admit } from "./rules/admit.js";
import { abandon, listEffects, resolve } from "./rules/effects.js";
import { listEvents } from "./rules/events.js";
import { grant, listGrants, revoke } from "./rules/grants.js";
import { hear } from "./rules/history.js";
import { dropOldReceipts, once } from "./rules/receipts.js";
import { decide, listReviews } from "./rules/reviews.js";
import { find, listRecords, listRuns } from "./rules/run-lists.js";
import { deadRuns, endRun, loseDeadRuns, note, openRun, pulse, standing, trip } from "./rules/runs.js";
import { settle } from "./rules/settle.js";
import { latch, listLatches, reset } from "./rules/stopping.js";
import { listTotals, topup } from "./rules/total-lists.js";
import type { Transaction, Work } from "./rules/transaction.js";
import { verify } from "./rules/verify.js";

/**
 * `read` sees one moment of the ledger. `agent` writes, beside other agents, under the locks that it takes. `operator`
 * writes alone: it waits for every `agent` transaction that has begun, which is why nothing is admitted after a stop.
 */
export type Access = "read" | "agent" | "operator";

export interface Store extends Pick<Ledger, "where" | "subscribe" | "whileLocked" | "close"> {
  /** Runs `work` as one transaction, perhaps more than once. Rejects with `Unavailable` if the database fails. */
  transact<T>(access: Access, work: (tx: Transaction) => Work<T>): Promise<T>;
  /**
   * For a table whose `id` is a serial: an id up to which no more rows can appear. It is at or past every row committed
   * before the call. A store that commits ids in their order has no need of it.
   */
  horizon?(table: string): Promise<number>;
}

type Rule<K extends keyof Requests> = readonly [
  access: Access,
  work: (tx: Transaction, request: Parameters<Requests[K]>[0]) => Work<ReturnType<Requests[K]>>,
  /** Its answer depends on which runs are alive. */
  sweeps?: true,
];

const RULES: { readonly [K in keyof Requests]: Rule<K> } = {
  openRun: ["agent", openRun],
  admit: ["agent", admit],
  settle: ["agent", settle],
  hear: ["agent", hear],
  pulse: [
    "agent",
    function* (tx, request) {
      yield* dropOldReceipts(tx);
      return yield* pulse(tx, request);
    },
  ],
  standing: ["read", standing],
  trip: ["agent", trip],
  note: ["agent", note],
  endRun: ["agent", endRun],
  abandon: ["operator", abandon, true],
  events: ["read", listEvents],
  latch: ["operator", latch, true],
  reset: ["operator", reset],
  topup: ["operator", topup],
  revoke: ["operator", revoke],
  grant: ["operator", grant],
  resolve: ["operator", resolve, true],
  decide: ["operator", decide],
  runs: ["read", listRuns, true],
  records: ["read", listRecords],
  latches: ["read", listLatches, true],
  totals: ["read", listTotals, true],
  grants: ["read", listGrants],
  effects: ["read", listEffects, true],
  reviews: ["read", listReviews],
  find: ["read", find],
  verify: ["read", verify],
};

export function ledgerOn(store: Store): Ledger {
  async function sweep(): Promise<void> {
    if ((await store.transact("read", deadRuns)).length > 0) await store.transact("operator", loseDeadRuns);
  }

  function method<K extends keyof Requests>([access, work, sweeps]: Rule<K>) {
    return async (request: Parameters<Requests[K]>[0] & { readonly receipt?: string }) => {
      // A ledger that cannot be written to can still be read.
      if (sweeps) await sweep().catch(() => {});
      const { receipt } = request;
      return store.transact(access, (tx) =>
        receipt === undefined || access === "read" ? work(tx, request) : once(tx, receipt, () => work(tx, request)),
      );
    };
  }

  const methods = Object.entries(RULES).map(([name, rule]) => [name, method(rule as Rule<keyof Requests>)]);
  return {
    ...(Object.fromEntries(methods) as Omit<Ledger, keyof Store>),
    where: store.where,
    subscribe: (listener) => store.subscribe(listener),
    whileLocked: (action) => store.whileLocked(action),
    close: () => store.close(),
  };
}
