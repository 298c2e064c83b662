import assert from "node:assert/strict";
import { test } from "node:test";
import { execute, openGate } from "../support/internals.js";
import { testServer } from "../support/server.js";

const BLOCKS = 500;
const HOUR = 3_600_000;

test("charts that open at once read a long ledger once between them, and each gets all of it", async (t) => {
  const server = await testServer(t);
  const gate = await openGate({ policy: { agent: "support", rules: [{ allow: "*" }] }, ledger: server.ledger });
  t.after(() => gate.close());
  const run = await gate.startRun({ door: "api" });
  await run.end("completed");
  const body = JSON.stringify({ kind: "outcome", name: "m", usd: 1, usage: { inputTokens: 1, outputTokens: 1 } });
  // The server reads records in blocks of 2,000 ids, so one record in each stands for a long ledger.
  await server.store.transact("operator", function* (tx) {
    for (let id = 2000; id <= BLOCKS * 2000; id += 2000) {
      yield* execute(
        "INSERT INTO records (id, run, seq, at, refused, body, hash) VALUES (?, ?, ?, ?, 0, ?, '')",
        ...[id, run.id, id, tx.now - HOUR, body],
      );
    }
  });

  const { mock } = t.mock.method(server.store, "transact");
  const answers = await Promise.all([1, 2, 3, 4].map(() => server.ok("viewer", "GET", "spend")));
  for (const { total, complete } of answers) assert.deepEqual([total.usd, complete], [BLOCKS, true]);
  assert.ok(mock.callCount() > BLOCKS && mock.callCount() < 2 * BLOCKS, `${mock.callCount()} transactions`);
});
