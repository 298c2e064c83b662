// A ledger is the rules in rules/, run by a store.

import type { RunStatus } from "./claims.js";
import { latchWithFallback } from "./latch-fallback.js";
import type { Ledger, RequestOf } from "./ledger.js";
import { Maintenance } from "./maintenance.js";
import { AGENT_REQUESTS, type AgentRow, OPERATOR_REQUESTS } from "./requests.js";
import { readmit } from "./rules/admit.js";
import { OPERATORS_EXTRA, once } from "./rules/receipts.js";
import type { Transaction, Work } from "./rules/transaction.js";
import type { Store } from "./store.js";

interface Receipted {
  readonly receipt?: string;
}

/** A heartbeat locks each of its runs until it commits, and a stop waits for it. */
const PULSES_AT_ONCE = 10;

export function ledgerOn(store: Store): Ledger {
  const maintenance = new Maintenance(store);

  /** `replay` makes the answer to a request that is sent again out of its first answer. */
  function method<Request, Answer>(
    { rule, access, sweeps, expires, briefly }: AgentRow<Request, Answer>,
    replay?: (tx: Transaction, request: Request, answer: Answer) => Work<Answer>,
  ) {
    return async (request: Request & Receipted) => {
      if (sweeps) await maintenance.markDeadRunsLost();
      if (expires) await maintenance.expireReviews();
      const { receipt } = request;
      const wait = briefly && { briefly };
      if (receipt === undefined || access === "read") return store.transact(access, (tx) => rule(tx, request), wait);
      maintenance.dropOldReceipts();
      const extra = access === "operator" ? OPERATORS_EXTRA : 0;
      const work = (tx: Transaction) =>
        once(tx, receipt, () => rule(tx, request), {
          extra,
          replay: replay && ((answer) => replay(tx, request, answer)),
        });
      return store.transact(access, work, wait);
    };
  }

  const rows = Object.entries({ ...AGENT_REQUESTS, ...OPERATOR_REQUESTS });
  const methods = rows.map(([name, row]) => [name, method(row as AgentRow<object, unknown>)]);
  const plain = Object.fromEntries(methods) as Omit<Ledger, keyof Store>;
  const admitOnce = method(AGENT_REQUESTS.admit, readmit);
  return {
    ...plain,
    async admit(claim) {
      const ruling = await admitOnce(claim);
      // What is in the way may belong to a process that has died.
      if (ruling.kind === "wait") await maintenance.sweepForWaitingRun(claim.run);
      return ruling;
    },
    latch: (request) => latchWithFallback(store, request),
    async pulse({ pulses, receipt }: RequestOf<"pulse"> & Receipted) {
      const statuses: RunStatus[] = [];
      for (let from = 0; from < pulses.length; from += PULSES_AT_ONCE) {
        const some = pulses.slice(from, from + PULSES_AT_ONCE);
        // A bare heartbeat does no harm twice.
        const needed = receipt !== undefined && some.some(({ settled }) => settled);
        statuses.push(...(await plain.pulse({ pulses: some, ...(needed && { receipt: `${receipt} ${from}` }) })));
      }
      return statuses;
    },
    async records(request) {
      if (!store.horizon) return plain.records(request);
      return plain.records({
        ...request,
        before: Math.min(request.before ?? Infinity, (await store.horizon("records")) + 1),
      });
    },
    where: store.where,
    subscribe: (listener) => store.subscribe(listener),
    whileLocked: (action) => store.whileLocked(action),
    close: () => store.close(),
  };
}
