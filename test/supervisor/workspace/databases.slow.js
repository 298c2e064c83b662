import assert from "node:assert/strict";
import fs from "node:fs";
import { createRequire, syncBuiltinESMExports } from "node:module";
import { test } from "node:test";
import { DatabaseSync } from "@photostructure/sqlite";
import { describeRollback } from "../../support/internals.js";
import { startNode } from "../../support/processes.js";
import { until } from "../../support/until.js";
import { manyFiles, workspace } from "../../support/workspace.js";
import { LINUX } from "../escapees.js";
import { dyingAt } from "./dying.js";

const DRIVER = createRequire(import.meta.url).resolve("@photostructure/sqlite");
const ROWS = 300;
const TABLE = `CREATE TABLE rows (id INTEGER PRIMARY KEY, owner, body); CREATE INDEX owners ON rows (owner, body);
  WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < ${ROWS})
  INSERT INTO rows SELECT i, 'user', hex(randomblob(200)) FROM n;`;
const BULK = "CREATE TABLE bulk AS SELECT zeroblob(51 * 1024 * 1024);";
const EDIT = "UPDATE rows SET owner = 'agent', body = hex(randomblob(300));";
/** With so small a cache, pages reach the file before the commit. */
const UNFINISHED = `PRAGMA cache_size = 5; BEGIN; ${EDIT}`;
const WAL = "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0;";

function create(w, sql, name = "app.db") {
  const db = new DatabaseSync(w.at(name));
  db.exec(`PRAGMA synchronous = OFF; ${TABLE} ${sql}`);
  db.close();
}

function inProcess(t, w, sql, then, name = "app.db") {
  const script = `const [driver, file, sql] = process.argv.slice(1);
    globalThis.db = new (require(driver).DatabaseSync)(file); db.exec("PRAGMA synchronous = OFF;" + sql); ${then}`;
  return startNode(t, ["-e", script, DRIVER, w.at(name), sql], { env: w.env });
}

async function dieAfter(t, w, sql, name) {
  const { signal, stderr } = await inProcess(t, w, sql, 'process.kill(process.pid, "SIGKILL")', name).done;
  assert.equal(signal, "SIGKILL", stderr);
}

/** Whose rows a sound database holds. It reads a copy, since opening a database changes its files. */
function owners(w, name = "app.db") {
  const copy = fs.mkdtempSync(`${w.root}/copy-`);
  for (const side of ["", "-journal", "-wal", "-shm"]) {
    if (w.has(name + side)) fs.copyFileSync(w.at(name + side), `${copy}/db${side}`);
  }
  const db = new DatabaseSync(`${copy}/db`);
  try {
    assert.equal(db.prepare("PRAGMA integrity_check").get().integrity_check, "ok");
    const { owner, count } = db.prepare("SELECT owner, COUNT(*) AS count FROM rows GROUP BY owner").get();
    assert.equal(count, ROWS);
    return owner;
  } finally {
    db.close();
  }
}

const reasons = ({ left }) => left.map(({ path, why }) => `${path} ${why}`);

test("a database too large to save keeps its hot journal, whatever the flags", async (t) => {
  const w = workspace(t, { "app.js": "old" });
  create(w, BULK);
  await w.run("r", async () => {
    w.write({ "app.js": "agent", junk: "agent" });
    await dieAfter(t, w, UNFINISHED);
  });
  const report = await w.rollback("r");
  assert.deepEqual([owners(w), w.read("app.js"), w.has("junk")], ["user", "old", false]);
  assert.deepEqual(reasons(report), ["app.db not-covered", "app.db-journal database"]);
  assert.match(describeRollback(report).join("\n"), /a database.*\n {2}app\.db-journal/);
  await w.rollback("r", { force: true, overwrite: true });
  assert.equal(owners(w), "user");
});

test("a database too large to save keeps the commits in its write-ahead log", async (t) => {
  const w = workspace(t);
  create(w, BULK + WAL);
  await w.run("r", () => dieAfter(t, w, WAL + EDIT));
  assert.deepEqual(reasons(await w.rollback("r")), ["app.db-shm database", "app.db-wal database"]);
  assert.equal(owners(w), "agent");
});

for (const [state, setUp, agent, left] of [
  ["a hot journal", "", UNFINISHED, "user"],
  ["a write-ahead log", WAL, `${WAL} ${EDIT} PRAGMA wal_checkpoint; ${EDIT}`, "agent"],
  ["a log of over 50 MB", WAL, `${WAL} ${EDIT} PRAGMA wal_checkpoint; ${BULK} ${EDIT}`, "agent"],
  ["a hot journal and over 50 MB", "", `${EDIT} ${BULK} ${UNFINISHED}`, "agent"],
]) {
  test(`a saved database that the run left with ${state} is rolled back whole, and so is the undo`, async (t) => {
    const w = workspace(t);
    create(w, setUp);
    const before = w.picture();
    await w.run("r", () => dieAfter(t, w, agent));
    const files = fs.readdirSync(w.folder);
    assert.deepEqual((await w.rollback("r")).left, []);
    assert.deepEqual(w.picture(), before);
    await w.rollback("r", { undo: true });
    assert.deepEqual([owners(w), fs.readdirSync(w.folder)], [left, files]);
  });
}

test("a log that was written after the run holds its database back, and --overwrite takes both", async (t) => {
  const w = workspace(t);
  create(w, WAL);
  await w.run("r", () => inProcess(t, w, EDIT, "db.close()").done);
  await dieAfter(t, w, `${WAL} UPDATE rows SET body = 'later' WHERE id % 9 = 0`);
  const report = await w.rollback("r");
  assert.equal(owners(w), "agent");
  assert.deepEqual(reasons(report), ["app.db database", "app.db-shm changed-later", "app.db-wal changed-later"]);
  await w.rollback("r", { overwrite: true });
  assert.deepEqual([owners(w), fs.readdirSync(w.folder)], ["user", ["app.db"]]);
});

test("an undo does not put a database back beside a log that was written since the rollback", async (t) => {
  const w = workspace(t);
  create(w, WAL);
  await w.run("r", () => inProcess(t, w, EDIT, "db.close()").done);
  await w.rollback("r");
  await dieAfter(t, w, `${WAL} UPDATE rows SET body = 'later' WHERE id % 9 = 0`);
  const { restored } = await w.rollback("r", { undo: true });
  assert.deepEqual([owners(w), restored], ["user", []]);
});

test("a log that another run may have written holds its database back", async (t) => {
  const w = workspace(t);
  create(w, WAL);
  await w.run("r", async () => {
    await inProcess(t, w, EDIT, "db.close()").done;
    await w.run("other", () => dieAfter(t, w, `${WAL} UPDATE rows SET body = 'other' WHERE id % 9 = 0`));
  });
  const report = await w.rollback("r");
  assert.equal(owners(w), "agent");
  assert.deepEqual(reasons(report), ["app.db database", "app.db-shm other-run", "app.db-wal other-run"]);
});

test("a tracked database in a big ignored folder is rolled back with its journal", async (t) => {
  const w = workspace(t, { ".gitignore": "data/\n", ...manyFiles("data", 501) });
  create(w, "", "data/app.db");
  w.git("init", "-q");
  w.git("add", "-f", "data/app.db");
  await w.run("r", () => dieAfter(t, w, EDIT + UNFINISHED, "data/app.db"));
  assert.deepEqual((await w.rollback("r")).removed, ["data/app.db-journal"]);
  assert.equal(owners(w, "data/app.db"), "user");
});

test("a database that a program has open is left alone", LINUX, async (t) => {
  const w = workspace(t);
  create(w, WAL);
  const ready = JSON.stringify(w.at("../ready"));
  await w.run("r", async () => {
    inProcess(t, w, WAL + EDIT, `require("fs").writeFileSync(${ready}, ""); setTimeout(() => {}, 60000)`);
    await until("the program has written", () => w.has("../ready"));
  });
  assert.deepEqual(reasons(await w.rollback("r", { force: true })), ["app.db-shm in-use", "app.db-wal in-use"]);
  assert.equal(owners(w), "agent");
});

test("a database that is written while the snapshot reads it is not restored from that snapshot", async (t) => {
  const w = workspace(t);
  create(w, "");
  const { ino } = fs.statSync(w.at("app.db"));
  const { readSync } = fs;
  let written = false;
  const reading = t.mock.method(fs, "readSync", (fd, bytes, from, length, position) => {
    if (written || fs.fstatSync(fd).ino !== ino) return readSync(fd, bytes, from, length, position);
    written = true;
    const count = readSync(fd, bytes, from, length / 2, position);
    const db = new DatabaseSync(w.at("app.db"));
    db.exec(EDIT);
    db.close();
    return count;
  });
  syncBuiltinESMExports();
  await w.start("r");
  reading.mock.restore();
  syncBuiltinESMExports();
  await w.end("r");
  await w.rollback("r");
  assert.deepEqual([written, owners(w)], [true, "agent"]);
});

test("a rollback that is cut short at any write never leaves a database beside the wrong journal", async (t) => {
  const w = workspace(t);
  create(w, "");
  await w.run("r", () => dieAfter(t, w, EDIT + UNFINISHED.replace("'agent'", "'unfinished'")));
  for (let nth = 1, complete = false; !complete; nth++) {
    ({ complete } = await dyingAt(nth, w.folder, () => w.rollback("r")));
    if (w.has("app.db")) assert.match(owners(w), /^(user|agent)$/);
    await w.rollback("r");
    assert.deepEqual([owners(w), fs.readdirSync(w.folder)], ["user", ["app.db"]]);
    await dyingAt(nth, w.folder, () => w.rollback("r", { undo: true }));
    if (w.has("app.db")) assert.match(owners(w), /^(user|agent)$/);
    await w.rollback("r");
    await w.rollback("r", { undo: true });
    assert.equal(owners(w), "agent");
  }
});

test("a journal that stays keeps the super-journal of its transaction", async (t) => {
  const w = workspace(t);
  create(w, BULK);
  await w.run("r", async () => {
    await dieAfter(t, w, UNFINISHED);
    w.write({ "main.db-mj0A1B2C9D3": w.at("app.db-journal") });
  });
  assert.deepEqual((await w.rollback("r")).removed, []);
});

test("the folder of a database server is rolled back whole or not at all", async (t) => {
  const w = workspace(t, { "pg/PG_VERSION": "16", "pg/base/1": "old", "pg/base/2": "old", "app.js": "old" });
  await w.run("r", () => w.write({ "pg/base/1": "agent", "pg/pg_wal/1": "agent", "app.js": "agent" }));
  w.write({ "pg/base/2": "later" });
  assert.deepEqual((await w.rollback("r")).restored, ["app.js"]);
  assert.deepEqual(["pg/base/1", "pg/pg_wal/1"].map(w.read), ["agent", "agent"]);
  await w.rollback("r", { overwrite: true });
  assert.deepEqual([w.read("pg/base/1"), w.read("pg/base/2"), w.has("pg/pg_wal")], ["old", "old", false]);
});
