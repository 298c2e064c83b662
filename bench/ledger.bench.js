// One tool call through the gate, beside two bare transactions (a read, an update, an insert) on the same SQLite.
import { join } from "node:path";
import { openGate } from "../dist/gate/gate.js";
import { fileLedger } from "../dist/ledger/open.js";
import { bareTransactions } from "./sqlite.js";
import { race } from "./timing.js";

async function guarded(path, loops) {
  const policy = {
    version: 1,
    agent: "support",
    rules: [{ allow: "issue_refund", when: "args.cents <= 50000" }],
    budgets: [{ tools: "issue_refund", sum: "args.cents", limit: 1e12, per: "agent" }],
    loops,
  };
  const run = await (await openGate({ policy, ledger: await fileLedger(path) })).startRun({ door: "bench" });
  return async (order) => {
    const { ticket } = await run.admit({ scope: "tool", name: "issue_refund", args: { order, cents: 5 } });
    await run.settle(ticket, { status: "ok", result: `Refunded order ${order}.` });
  };
}

export default async ({ home }) => {
  const transact = bareTransactions(join(home, "bare.db"));
  const times = await race(
    {
      bare(order) {
        transact(order);
        transact(order);
      },
      "admit and settle": await guarded(join(home, "watched.db"), {}),
      "admit and settle, loops off": await guarded(join(home, "plain.db"), "off"),
    },
    { rounds: 21, batch: 500 },
  );
  const { bare: peer, ...ours } = times;
  return Object.entries(ours).map(([what, time]) => ({
    what,
    figure: `${time.toFixed(0)} µs (${(time / peer).toFixed(1)}x)`,
    peer: `two bare SQLite transactions ${peer.toFixed(0)} µs`,
    aim: "within 3x",
    met: time <= 3 * peer,
  }));
};
