import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { gunzipSync } from "node:zlib";
import { Killcord } from "killcord";
import { keyringOn } from "../../dist/ledger/keys.js";
import { Connection, IN_MEMORY } from "../../dist/ledger/sqlite/connection.js";
import { SqliteStore } from "../../dist/ledger/sqlite/store.js";
import { rollback } from "../../dist/supervisor/workspace/rollback.js";
import { scratch, scrubbedEnv } from "../support/environment.js";
import { tryTool } from "../support/workplace.js";
import { fill, readBack, SAMPLES, VERSION } from "./samples.js";

const stored = (version, name) => gunzipSync(readFileSync(join(SAMPLES, version, `${name}.gz`)));

function ledgerCopy(t, version) {
  const file = join(scratch(t), "ledger.db");
  writeFileSync(file, stored(version, "ledger.db"));
  return { file, ...JSON.parse(stored(version, "ledger.json")) };
}

function schemaOf(file) {
  const connection = new Connection(file);
  const rows = connection.statement("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL ORDER BY name").all();
  connection.close();
  return rows.map(({ sql }) => sql.replace(/\s+/g, " "));
}

/** `now` without the fields that a later version has added. */
function narrowed(now, then) {
  if (typeof now !== "object" || typeof then !== "object" || now === null || then === null) return now;
  if (Array.isArray(now)) return now.map((item, index) => narrowed(item, then[index]));
  return Object.fromEntries(Object.keys(then).map((key) => [key, narrowed(now[key], then[key])]));
}

test("this version has a sample", () => {
  assert.ok(readdirSync(SAMPLES).includes(VERSION), 'Make it with "npm run sample".');
});

for (const version of readdirSync(SAMPLES)) {
  test(`a ledger of ${version} migrates to the tables of a new one`, (t) => {
    const advice =
      'A released migration is never edited: add another. Before a release: "npm run sample -- --replace".';
    assert.deepEqual(schemaOf(ledgerCopy(t, version).file), schemaOf(IN_MEMORY), advice);
  });

  test(`a ledger of ${version} reads as it did, with whole chains and a working key`, async (t) => {
    const { file, at, key, answers } = ledgerCopy(t, version);
    const now = await readBack(file, at);
    assert.deepEqual(narrowed(now, answers), answers);
    assert.deepEqual(now.verified, { runs: now.runs.length, records: now.records.length, faults: [] });
    const store = new SqliteStore(file);
    const holder = await keyringOn(store).holderOf(key, "key");
    await store.close();
    assert.equal(holder.name, "sample");
  });

  test(`what a ledger of ${version} held back, it still holds back`, { timeout: 60_000 }, async (t) => {
    const { file, policy, labels } = ledgerCopy(t, version);
    process.env.KILLCORD_HOME = dirname(file);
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
      assert.deepEqual((await cord.verify()).faults, []);
    } finally {
      await cord.close();
    }
  });

  const posix = { skip: process.platform === "win32" && "the sample has POSIX modes" };
  test(`a run that ${version} snapshotted can be rolled back`, posix, async (t) => {
    const { before, after, record, shelf } = JSON.parse(stored(version, "snapshots.json"));
    const [folder, env] = [scratch(t), scrubbedEnv(scratch(t))];
    const store = join(env.KILLCORD_HOME, "snapshots");
    const place = join(store, "folders", createHash("sha1").update(folder).digest("hex").slice(0, 20));
    for (const [name, content] of Object.entries(shelf)) {
      mkdirSync(content === null ? join(place, name) : dirname(join(place, name)), { recursive: true });
      if (content !== null) writeFileSync(join(place, name), content, "latin1");
    }
    mkdirSync(join(store, "runs"));
    writeFileSync(join(store, "runs", `${record.run}.json`), JSON.stringify({ ...record, folder }));
    fill(folder, after);

    const report = await rollback(record.run, { env });
    assert.deepEqual([report.complete, report.removed], [true, ["litter.txt"]]);
    for (const [name, text] of Object.entries(before)) assert.equal(readFileSync(join(folder, name), "utf8"), text);
  });
}
