// Tool calls a second through the gate, beside bare transactions (a locked read, an update, an insert) on the same
// Postgres, which waits for its disk. An action is two transactions, so half the bare rate means that it adds nothing.
import pg from "pg";
import { openGate } from "../dist/gate/gate.js";
import { httpLedger } from "../dist/ledger/http/client.js";
import { keyringOn } from "../dist/ledger/keys.js";
import { postgresStore } from "../dist/ledger/postgres/store.js";
import { ledgerOn } from "../dist/ledger/store.js";
import { scrubbedEnv } from "../test/support/environment.js";
import { hasPostgres, startPostgres } from "../test/support/postgres.js";
import { spawnServer } from "../test/support/server.js";
import { median } from "./timing.js";

const WORKERS = Array.from({ length: 10 }, (_, worker) => worker);
const [ROUNDS, ROUND_MS] = [5, 1000];

function bare(pool, rowOf) {
  return WORKERS.map((worker) => async (order) => {
    const client = await pool.connect();
    const ask = (name, text, ...values) => client.query({ name, text, values });
    try {
      await client.query("BEGIN");
      const { rows } = await ask("read", "SELECT spent FROM bare_totals WHERE id = $1 FOR UPDATE", rowOf(worker));
      await ask("update", "UPDATE bare_totals SET spent = $1 WHERE id = $2", rows[0].spent + 5, rowOf(worker));
      await ask(
        "insert",
        "INSERT INTO bare_records (body) VALUES ($1)",
        JSON.stringify({ name: "issue_refund", order }),
      );
      await client.query("COMMIT");
    } finally {
      client.release();
    }
  });
}

async function guarded(ledger, per) {
  const policy = {
    version: 1,
    agent: "support",
    rules: [{ allow: "issue_refund", when: "args.cents <= 50000" }],
    budgets: [{ tools: "issue_refund", sum: "args.cents", limit: 1e12, per }],
  };
  const gate = await openGate({ policy, ledger });
  const runs = await Promise.all(WORKERS.map(() => gate.startRun({ door: "bench" })));
  return runs.map(
    (run) => (order) =>
      run.perform({ scope: "tool", name: "issue_refund", args: { order, cents: 5 } }, () => `Refunded order ${order}.`),
  );
}

/** Calls a second for each team of workers. The teams take turns, and the first round only warms up. */
async function rates(teams) {
  const samples = Object.fromEntries(Object.keys(teams).map((name) => [name, []]));
  let order = 0;
  for (let round = 0; round <= ROUNDS; round++) {
    for (const [name, team] of Object.entries(teams)) {
      const [first, started] = [order, performance.now()];
      await Promise.all(
        team.map(async (call) => {
          while (performance.now() - started < ROUND_MS) await call(order++);
        }),
      );
      if (round > 0) samples[name].push(((order - first) * 1000) / (performance.now() - started));
    }
  }
  return Object.fromEntries(Object.entries(samples).map(([name, values]) => [name, median(values)]));
}

export default async ({ home }) => {
  if (!hasPostgres) return [{ what: "actions a second on Postgres", figure: "skipped: Postgres is not installed" }];
  const closers = [];
  const scope = { after: (close) => closers.unshift(close) };
  try {
    const { url } = await startPostgres(scope, { fsync: true });
    const pool = new pg.Pool({ connectionString: url, max: WORKERS.length }).on("error", () => {});
    scope.after(() => pool.end());
    await pool.query(`CREATE TABLE bare_totals (id INT PRIMARY KEY, spent FLOAT8); CREATE TABLE bare_records (id BIGSERIAL PRIMARY KEY, body TEXT);
      INSERT INTO bare_totals SELECT id, 0 FROM generate_series(0, ${WORKERS.length}) AS id`);
    const store = await postgresStore(url);
    scope.after(() => store.close());
    const { key } = await keyringOn(store).add({ role: "agent", name: "support", by: "bench" });
    const server = await spawnServer(scope, scrubbedEnv(home), ["--port", "0", "--database", url]);
    const remote = await httpLedger({ KILLCORD_URL: server.url, KILLCORD_KEY: key });
    scope.after(() => remote.close());
    const rate = await rates({
      apart: bare(pool, (worker) => worker),
      "a budget each": await guarded(ledgerOn(store), "run"),
      "a budget each, through a server": await guarded(remote, "run"),
      shared: bare(pool, () => WORKERS.length),
      "one budget": await guarded(ledgerOn(store), "agent"),
      "one budget, through a server": await guarded(remote, "agent"),
    });
    const { apart, shared, ...ours } = rate;
    return Object.entries(ours).map(([name, actions]) => {
      const [peer, rows] = name.startsWith("one") ? [shared, "one row"] : [apart, "a row each"];
      return {
        what: `actions a second on Postgres, ${name}`,
        figure: `${actions.toFixed(0)} (${(actions / peer).toFixed(2)}x)`,
        peer: `${peer.toFixed(0)} bare transactions, ${rows}`,
        aim: "at least half",
        met: actions >= peer / 2,
      };
    });
  } finally {
    for (const close of closers) await close();
  }
};
