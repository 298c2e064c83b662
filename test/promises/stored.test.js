import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { after, test } from "node:test";
import { gunzipSync } from "node:zlib";
import { Killcord } from "killcord";
import { by, worldOn } from "../ledger/contract/world.js";
import { scratch, scrubbedEnv } from "../support/environment.js";
import { postgresStore } from "../support/heavy-internals.js";
import { Connection, keyringOn, ledgerOn, openDatabase, rollback, SqliteStore, verify } from "../support/internals.js";
import { needsPostgres, query, startPostgres } from "../support/postgres.js";
import { HANG_MS } from "../support/processes.js";
import { testServer } from "../support/server.js";
import { tryTool } from "../support/workplace.js";
import { fill, inSampleFolder, readBack, SAMPLES, VERSION } from "./samples.js";

const stored = (version, name) => gunzipSync(readFileSync(join(SAMPLES, version, `${name}.gz`)));

let cluster;
after(async () => (await cluster)?.close());

function newDatabase() {
  cluster ??= startPostgres();
  return cluster.then(({ database }) => database());
}

const POSTGRES_SCHEMA = `SELECT indexdef AS line FROM pg_indexes WHERE schemaname = 'killcord'
  UNION ALL SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable, column_default, collation_name)
  FROM information_schema.columns WHERE table_schema = 'killcord' ORDER BY 1`;

/** For each database: `restore` gives the place of a copy of a release's ledger, and `empty` that of none. */
const DATABASES = {
  SQLite: {
    empty: (t) => join(scratch(t), "ledger.db"),
    restore(t, version) {
      const file = this.empty(t);
      writeFileSync(file, stored(version, "ledger.db"));
      return file;
    },
    open: (file, clock) => new SqliteStore(file, clock),
    execute(file, sql) {
      const database = openDatabase(file);
      database.exec(sql);
      database.close();
    },
    schemaOf(file) {
      const connection = new Connection(file);
      const rows = connection.statement("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL ORDER BY name").all();
      connection.close();
      return rows.map(({ sql }) => sql.replace(/\s+/g, " "));
    },
    /** The variables by which an agent reaches it. */
    reach: (_, file) => ({ KILLCORD_HOME: dirname(file) }),
  },
  Postgres: {
    needs: needsPostgres,
    empty: newDatabase,
    async restore(_, version) {
      const url = await newDatabase();
      await query(url, stored(version, "ledger.sql").toString());
      return url;
    },
    open: postgresStore,
    execute: (url, sql) => query(url, `SET search_path = killcord; ${sql}`),
    async schemaOf(url) {
      const store = await postgresStore(url);
      await ledgerOn(store).runs({}).finally(store.close);
      return (await query(url, POSTGRES_SCHEMA)).map(({ line }) => line);
    },
    async reach(t, url) {
      const store = await postgresStore(url);
      const server = await testServer(t, { store });
      t.after(() => store.close());
      return { KILLCORD_URL: server.url, KILLCORD_KEY: await server.keyOf("agent:support") };
    },
  },
};

/** `now` without the fields that a later version has added. */
function narrowed(now, then) {
  if (typeof now !== "object" || typeof then !== "object" || now === null || then === null) return now;
  if (Array.isArray(now)) return now.map((item, index) => narrowed(item, then[index]));
  return Object.fromEntries(Object.keys(then).map((key) => [key, narrowed(now[key], then[key])]));
}

test("this version has a sample", () => {
  assert.ok(readdirSync(SAMPLES).includes(VERSION), 'Make it with "npm run sample".');
});

function ledgerTests(version, name, database) {
  const { at, key, answers, policy, labels } = JSON.parse(stored(version, "ledger.json"));
  const options = { ...database.needs, timeout: HANG_MS };
  const ledger = `a ${name} ledger of ${version}`;

  test(`${ledger} migrates to the tables of a new one`, options, async (t) => {
    const advice =
      'A released migration is never edited: add another. Before a release: "npm run sample -- --replace".';
    const fresh = await database.schemaOf(await database.empty(t));
    assert.ok(fresh.some((line) => line.includes("latches")));
    assert.deepEqual(await database.schemaOf(await database.restore(t, version)), fresh, advice);
  });

  test(`${ledger} reads as it did, with whole chains and a working key`, options, async (t) => {
    const place = await database.restore(t, version);
    const now = await readBack(await database.open(place, () => at));
    assert.deepEqual(narrowed(now, answers), answers);
    assert.deepEqual(now.verified, { runs: now.runs.length, records: now.records.length, faults: [] });
    const store = await database.open(place);
    const holder = await keyringOn(store).holderOf(key, "key");
    await store.close();
    assert.equal(holder.name, "sample");
  });

  test(`a review in ${ledger} can be decided, and still answers for its call`, options, async (t) => {
    const place = await database.restore(t, version);
    await database.execute(place, "UPDATE reviews SET state = 'pending', author = NULL, recall = NULL");
    const store = await database.open(place, () => at);
    const operator = ledgerOn(store);
    const world = await worldOn(t, () => ({ operator, connect: () => operator }));
    t.after(() => store.close());
    const [{ id, thread, name, args, ...review }] = await operator.reviews({ state: "pending" });
    assert.deepEqual(review.labels, labels);
    await operator.reset({ target: `thread:${thread}`, by });
    await operator.decide({ id, approve: true, by });
    assert.equal(await world.call(await world.start(policy, { thread, labels }), name, args), "ran");
    assert.equal((await operator.reviews({ id }))[0].state, "used");
  });

  test(`what ${ledger} held back, it still holds back`, options, async (t) => {
    const place = await database.restore(t, version);
    const env = await database.reach(t, place);
    Object.assign(process.env, env);
    const cord = await Killcord.open({ policy, labels });
    try {
      const call = (thread, name, args) => tryTool(cord, { thread }, name, args);
      assert.equal(await call("new", "look_up"), "ran");
      assert.equal((await call("stopped", "look_up")).name, "Halted");
      assert.equal((await call("new", "refund", { cents: 1 })).cause, "budget");
      assert.equal((await call("new", "export")).cause, "grant");
      assert.equal((await call("new", "close_account")).rule, "accounts/never");
      assert.equal((await call("talk", "look_up")).cause, "rule");
      assert.equal(await call("talk", "pay", { payee: "acme" }), "ran");
      assert.equal(await call("talk", "send_email", { to: "ann@example.com" }), "sent once");
      assert.equal((await call("new", "wire", { cents: 6000 })).cause, "review");
    } finally {
      await cord.close();
      for (const variable of Object.keys(env)) delete process.env[variable];
    }
    const store = await database.open(place);
    const { faults } = await verify(ledgerOn(store), {});
    await store.close();
    assert.deepEqual(faults, []);
  });
}

/** As 0.1.0 stored them, when an assignment's node was a name at any depth. The policy denies `close_account`. */
const ASSIGNED_BY_NAME = [
  ["shop", "tools", ["accounts"], []],
  ["shop", "*:tools", [], []],
  ["shop", "billing", ["accounts"], []],
  ["bank", "", ["accounts"], []],
  ["bank", "tools", [], ["accounts"]],
  ["leftover", "tools", [], ["accounts"]],
];

for (const [name, database] of Object.entries(DATABASES)) {
  const title = `what a ${name} ledger of 0.1.0 assigned to a node still holds, and no exemption widens`;
  test(title, { ...database.needs, timeout: HANG_MS }, async (t) => {
    const place = await database.restore(t, "0.1.0");
    const rows = ASSIGNED_BY_NAME.map(([agent, node, names, without]) => {
      const body = JSON.stringify({ policies: names.map((policy) => ({ policy })), without });
      return `('${agent}', '${node}', 1, '${body}', 'ada', 0)`;
    });
    await database.execute(place, `INSERT INTO assignments VALUES ${rows}`);
    const store = await database.open(place);
    const ledger = ledgerOn(store);
    const world = await worldOn(t, () => ({ operator: ledger, connect: () => ledger }));
    t.after(() => store.close());
    async function allowed(agent) {
      const run = await world.start({ agent });
      const paths = [];
      for (const path of ["plan", "tools", "sales:tools", "tools:inner", "billing:model"]) {
        const action = { name: "close_account", node: path.split(":").at(-1), path };
        if ((await world.act(run, action)) === "ran") paths.push(path);
      }
      return paths;
    }
    assert.deepEqual(await allowed("shop"), ["plan"]);
    assert.deepEqual(await allowed("bank"), ["tools", "sales:tools"]);
    await ledger.assign({ agent: "leftover", policies: [{ policy: "accounts" }], by });
    assert.deepEqual(await allowed("leftover"), []);
  });

  const labelled = `a run that was live in a ${name} ledger of 0.1.0 is found and stopped by each of its labels`;
  test(labelled, { ...database.needs, timeout: HANG_MS }, async (t) => {
    const place = await database.restore(t, "0.1.0");
    const labels = JSON.stringify({ team: "é=1", tier: 2, paid: true, odd: "\0\ud800" });
    const live = `state = 'running', ended = NULL, process = NULL, alive = 9e12, labels = '${labels}'`;
    await database.execute(place, `UPDATE runs SET ${live} WHERE n = (SELECT MIN(n) FROM runs)`);
    const store = await database.open(place);
    t.after(() => store.close());
    const ledger = ledgerOn(store);
    for (const target of ["label:team=é=1", "label:tier=2", "label:paid=true"]) {
      const { reached } = await ledger.latch({ target, level: "stop", by });
      assert.equal(reached.length, 1, target);
      assert.deepEqual(await ledger.runs({ target }), reached);
    }
  });
}

function unpack(folder, contents) {
  for (const [name, content] of Object.entries(contents)) {
    mkdirSync(content === null ? join(folder, name) : dirname(join(folder, name)), { recursive: true });
    if (content !== null) writeFileSync(join(folder, name), content, "latin1");
  }
}

async function rollBackSample(t, version, folder) {
  const env = scrubbedEnv(scratch(t));
  const { before, after: left, record, beside, shelf, git } = JSON.parse(stored(version, "snapshots.json"));
  const store = join(env.KILLCORD_HOME, "snapshots");
  unpack(join(store, "folders", createHash("sha1").update(folder).digest("hex").slice(0, 20)), shelf);
  unpack(join(store, "runs"), { ...beside, [`${record.run}.json`]: JSON.stringify({ ...record, folder }) });
  fill(folder, left);
  const read = (name) => readFileSync(join(folder, name), "utf8");

  // Format 1 has neither steps nor git's state.
  if (git) {
    unpack(join(folder, ".git"), git);
    const { complete } = await rollback(record.run, { env, to: "1" });
    assert.deepEqual([complete, read("notes/edited.txt"), read("deleted.txt")], [true, "By the agent.", "Needed."]);
  }
  assert.equal((await rollback(record.run, { env })).complete, true);
  assert.equal(existsSync(join(folder, "litter.txt")), false);
  for (const [name, text] of Object.entries(before)) assert.equal(read(name), text);
  const subjects = () => execFileSync("git", ["log", "--format=%s"], { cwd: folder, env, encoding: "utf8" });
  if (git) assert.equal(subjects(), "By a person\n");
}

for (const version of readdirSync(SAMPLES)) {
  for (const [name, database] of Object.entries(DATABASES)) ledgerTests(version, name, database);

  const linux = { skip: process.platform !== "linux" && "the sample has Linux's paths and modes" };
  test(`a run that ${version} snapshotted can be rolled back`, linux, (t) =>
    inSampleFolder((folder) => rollBackSample(t, version, folder)),
  );
}
