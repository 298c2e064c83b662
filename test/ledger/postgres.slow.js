import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import pg from "pg";
import { fleet, READS } from "../server/reads.js";
import { postgresStore } from "../support/heavy-internals.js";
import { execute, httpLedger, ledgerOn, lock, one, prefetch } from "../support/internals.js";
import { hasPostgres, needsPostgres, query, startPostgres } from "../support/postgres.js";
import { testServer } from "../support/server.js";
import { until } from "../support/until.js";
import { ACROSS_AGENTS, ledgerContract } from "./contract/suite.js";
import { by, worldOn } from "./contract/world.js";
import { reusedStores } from "./postgres-stores.js";

test("an address that is not Postgres's is refused, and a password is never shown", async () => {
  for (const url of ["mysql://ada:hunter2@localhost/a", "postgres://ada:hunter2/x@localhost:a/a"]) {
    await assert.rejects(postgresStore(url), (error) => error.name === "InputError" && !/hunter2/.test(error.message));
  }
  const store = await postgresStore("postgresql://ada:hunter2@localhost:1/fleet?password=hunter2");
  assert.equal(store.where, "postgres://localhost:1/fleet");
});

/** The operator asks the last server, and the agents each server in turn. */
async function through(t, servers) {
  let agents = 0;
  async function connect(server, who) {
    const ledger = await httpLedger({ KILLCORD_URL: server.url, KILLCORD_KEY: await server.keyOf(who) });
    t.after(() => ledger.close());
    return ledger;
  }
  return {
    operator: await connect(servers.at(-1), "admin:ada"),
    connect: (agent) => connect(servers[agents++ % servers.length], `agent:${agent}`),
  };
}

// HTTP is the same over any store, so it is held to the contract once.
if (!hasPostgres) {
  const open = async (t, clock) => through(t, [await testServer(t, { clock })]);
  ledgerContract("the SQLite ledger through a server", open, { except: ACROSS_AGENTS });
}

describe("on Postgres", needsPostgres, () => {
  let cluster;
  let reused;
  before(async () => {
    cluster = await startPostgres();
    reused = await reusedStores(cluster.url);
  });
  after(async () => {
    await reused?.close();
    await cluster?.close();
  });

  async function ledgers(_, clock) {
    await reused.afresh(clock);
    let agents = 0;
    return { operator: ledgerOn(reused.stores[1]), connect: () => ledgerOn(reused.stores[agents++ % 2]) };
  }

  ledgerContract("the Postgres ledger", ledgers, { share: 0.2, seed: 1 });

  describe("with servers", () => {
    const closers = [];
    let servers;
    before(async () => {
      const suite = { after: (close) => closers.push(close) };
      servers = await Promise.all(reused.stores.map((store) => testServer(suite, { store })));
    });
    after(async () => {
      for (const close of closers) await close();
    });
    const open = (t, clock) => reused.afresh(clock).then(() => through(t, servers));
    ledgerContract("the Postgres ledger through two servers", open, { except: ACROSS_AGENTS, share: 0.2, seed: 2 });
  });

  describe("a server's reads", () => {
    async function storeOf(_, clock) {
      await reused.afresh(clock);
      await reused.stores[0].transact("operator", () => execute("DELETE FROM keys"));
      return reused.stores[0];
    }
    for (const [title, body] of Object.entries(READS)) test(title, async (t) => body(await fleet(t, storeOf)));
  });

  async function storeAt(t, url = cluster.url) {
    const store = await postgresStore(url);
    t.after(() => store.close());
    return store;
  }

  test("a read that was fetched early serves once, and never after a write or a lock", async (t) => {
    const store = await storeAt(t);
    const draw = () => one("SELECT nextval('draws') AS n");
    const drawn = await store.transact("agent", function* (tx) {
      yield* execute("CREATE TEMP SEQUENCE draws");
      const numbers = [];
      for (const between of [[], execute("SET LOCAL jit = off"), lock(tx, ["total:a"])]) {
        yield* prefetch([draw()]);
        yield* one("SELECT 1");
        yield* between;
        numbers.push((yield* draw()).n, (yield* draw()).n);
      }
      return numbers;
    });
    // 3 and 6 were fetched and thrown away.
    assert.deepEqual(drawn, [1, 2, 4, 5, 7, 8]);
  });

  /** Holds a run's row, so that its next action stalls between its checks and its commit. Gives how to let go. */
  async function stall(t, run) {
    const client = new pg.Client(cluster.url);
    t.after(() => client.end());
    await client.connect();
    await client.query(`BEGIN; SELECT 1 FROM killcord.runs WHERE id = '${run.id}' FOR UPDATE`);
    return () => client.query("COMMIT");
  }

  const waiters = (count) =>
    until(`${count} wait for a lock`, async () => {
      return (await query(cluster.url, "SELECT 1 FROM pg_locks WHERE NOT granted")).length === count;
    });

  test("a stop returns only after the action in flight, and before one that came after it", async (t) => {
    const { start, call, stop } = await worldOn(t, ledgers);
    const [early, late] = [await start({}), await start({})];
    const release = await stall(t, early);
    const answers = [call(early, "a", {}, { outcome: null })];
    await waiters(1);
    answers.push(stop("all").then(() => "stopped"));
    await waiters(2);
    answers.push(call(late, "a"));
    await waiters(3);
    await release();
    assert.deepEqual(await Promise.all(answers), ["ran", "stopped", "halt operator"]);
  });

  test("a run that stalls holds up no other run, unless they share a budget", async (t) => {
    const { start, call } = await worldOn(t, ledgers);
    const policy = { loops: {}, effects: ["pay"], budgets: [{ calls: 9 }, { tools: "pay", calls: 9, per: "agent" }] };
    const [stalled, other] = [await start(policy), await start(policy)];
    const release = await stall(t, stalled);
    const answers = [call(stalled, "pay")];
    await waiters(1);
    assert.equal(await call(other, "look"), "ran");
    await (await start(policy)).end("completed");
    answers.push(call(other, "pay"));
    await waiters(2);
    await release();
    assert.deepEqual(await Promise.all(answers), ["ran", "ran"]);
  });

  test("a reader that follows the records skips none that commits late", async (t) => {
    const { start, call, operator } = await worldOn(t, ledgers);
    const [slow, quick] = [await start({}), await start({})];
    const [{ id: after }] = await operator.records({ limit: 1 });
    const release = await stall(t, slow);
    const late = call(slow, "slow", {}, { outcome: null });
    await waiters(1);
    await call(quick, "quick", {}, { outcome: null });
    let page;
    const reading = operator.records({ after }).then((records) => {
      page = records;
    });
    const looking =
      "SELECT 1 FROM pg_stat_activity WHERE query LIKE '%AS writer%' AND state = 'idle' AND query_start > $1";
    const since = new Date();
    await until("it has read, or waits", async () => page ?? (await query(cluster.url, looking, [since]))[0]);
    await release();
    await Promise.all([late, reading]);
    assert.deepEqual(
      page.map(({ name }) => name),
      ["slow", "quick"],
    );
  });

  test("transactions that ask for locks in opposite orders lose no update, and never deadlock", async (t) => {
    const store = await storeAt(t);
    const bump = (names) =>
      store.transact("agent", function* (tx) {
        for (const name of names) {
          yield* lock(tx, [`total:${name}`]);
          const row = yield* one("SELECT value FROM settings WHERE name = ?", name);
          const write = "INSERT INTO settings VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value";
          yield* execute(write, name, Number(row?.value ?? 0) + 1);
        }
      });
    await Promise.all(Array.from({ length: 60 }, (_, i) => bump([..."abcabcbacba".slice(i % 9).slice(0, 3)])));
    const [{ sum }] = await query(cluster.url, "SELECT sum(value::int) FROM killcord.settings WHERE name ~ '^[abc]$'");
    assert.equal(Number(sum), 180);
    assert.doesNotMatch(cluster.log(), /deadlock/);
  });

  test("text comes back as it was given, and the time is the database's", async (t) => {
    const store = await storeAt(t);
    const text = "a\0b\uffff0\uffff1 ? $1 ' \\ 🧯";
    const echo = await store.transact("read", () => one("SELECT CAST(? AS TEXT) AS text, '?' AS mark", text));
    assert.deepEqual(echo, { text, mark: "?" });
    const truth = Date.now();
    t.mock.method(Date, "now", () => 0);
    const { latches } = await ledgerOn(store).latch({ target: "agent:nobody", level: "stop", by, dryRun: true });
    assert.ok(latches[0].at >= truth - 1);
  });

  test("servers that start together make one ledger beside the database's own tables, and refuse a newer one", async (t) => {
    const url = await cluster.database();
    await query(url, "CREATE TABLE runs (theirs INT); CREATE TABLE settings (theirs INT)");
    const first = async () => ledgerOn(await storeAt(t, url)).runs({});
    assert.deepEqual(await Promise.all([first(), first(), first()]), [[], [], []]);
    await query(url, "UPDATE killcord.settings SET value = '999' WHERE name = 'format'");
    await assert.rejects(first(), { name: "Unavailable", message: /format is 999.*upgrade killcord/ });
  });

  test("while Postgres is away nothing runs, and afterwards actions and pushed stops carry on", async (t) => {
    const { start, call, stop } = await worldOn(t, ledgers);
    const run = await start({});
    let signals = 0;
    t.after(run.ledger.subscribe(() => signals++));
    await cluster.crash();
    assert.equal(await call(run, "a"), "deny unavailable");
    signals = 0;
    await cluster.start();
    assert.equal(await call(run, "a"), "ran");
    await until("it listens again", () => signals > 0);
    signals = 0;
    await stop("all");
    await until("it is told", () => signals > 0 && run.halted);
  });
});
