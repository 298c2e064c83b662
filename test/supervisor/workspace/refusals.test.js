import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { findRun } from "../../support/internals.js";
import { startNode } from "../../support/processes.js";
import { workspace } from "../../support/workspace.js";

const stored = (w, pattern) =>
  fs
    .readdirSync(w.env.KILLCORD_HOME, { recursive: true })
    .filter((name) => pattern.test(name))
    .map((name) => join(w.env.KILLCORD_HOME, name));

async function startAndDie(t, w, run) {
  const supervisor = startNode(t, ["-e", "process.stdin.resume()"], { env: w.env });
  await w.start(run, { supervisor: supervisor.child.pid });
  supervisor.child.kill("SIGKILL");
  await supervisor.done;
}

test("a snapshot that is missing, skipped or failed is refused, and never taken for an empty folder", async (t) => {
  const w = workspace(t, { a: "mine" });
  await w.run("older", () => w.write({ b: "from an older run" }));
  await w.run("skipped", () => {}, { skip: true });
  await assert.rejects(w.start("failed", { env: { ...w.env, PATH: w.root } }), /Snapshots need git/);
  assert.equal(await w.end("failed"), undefined);
  const before = w.picture();
  await assert.rejects(w.rollback("unknown"), { name: "InputError", message: /no snapshot.*pruned/ });
  await assert.rejects(w.rollback("skipped", { force: true }), /no snapshot.*--no-snapshot/);
  await assert.rejects(w.rollback(await findRun("last", w), { force: true }), /Run failed has no snapshot.*need git/);
  assert.deepEqual(w.picture(), before);
});

const DAMAGE = {
  "contents are gone": [/\.pack$/, (file) => fs.rmSync(file)],
  "manifests are gone": [/documents.\w+$/, (file) => fs.rmSync(file)],
  "manifests were emptied": [/documents.\w+$/, (file) => fs.writeFileSync(file, "[]")],
  "record was cut short": [/r\.json$/, (file) => fs.truncateSync(file, 20)],
};
for (const [what, [pattern, damage]] of Object.entries(DAMAGE)) {
  test(`a snapshot whose ${what} is refused before anything is changed`, async (t) => {
    const w = workspace(t, { a: "old" });
    await w.run("r", () => w.write({ a: "agent", b: "agent" }));
    const before = w.picture();
    for (const file of stored(w, pattern)) damage(file);
    await assert.rejects(w.rollback("r"), { name: "InputError", message: /damaged|cannot be read/ });
    assert.deepEqual(w.picture(), before);
  });
}

test("a snapshot taken after the store lost a pack is whole", async (t) => {
  const w = workspace(t, { a: "old" });
  await w.start("first");
  const [pack] = stored(w, /\.pack$/);
  w.write({ b: "new" });
  await w.end("first");
  fs.rmSync(pack);
  await w.run("second", () => w.remove("a"));
  await w.rollback("second");
  assert.equal(w.read("a"), "old");
});

test("a live run can be previewed but not rolled back", { skip: process.platform !== "linux" }, async (t) => {
  const w = workspace(t, { a: "old" });
  await w.start("r");
  w.write({ a: "agent" });
  assert.deepEqual((await w.rollback("r", { dryRun: true })).restored, ["a"]);
  await assert.rejects(w.rollback("r", { force: true }), /still going.*killcord kill r --rollback/);
  assert.equal(w.read("a"), "agent");
});

test("a run whose end was never recorded is rolled back only by force, and that can be undone", async (t) => {
  const w = workspace(t, { a: "old" });
  await startAndDie(t, w, "r");
  w.write({ a: "agent or user" });
  await assert.rejects(w.rollback("r"), /never recorded.*--force/);
  assert.equal(w.read("a"), "agent or user");
  await w.rollback("r", { force: true });
  assert.equal(w.read("a"), "old");
  await w.rollback("r", { undo: true });
  assert.equal(w.read("a"), "agent or user");
});

test("a run that died long ago does not stand in the way of a later one", async (t) => {
  const w = workspace(t, { a: "old" });
  await startAndDie(t, w, "dead");
  await w.run("r", () => w.write({ a: "agent" }));
  assert.deepEqual((await w.rollback("r")).restored, ["a"]);
});

test("nor does one that had no snapshot and has ended, though its supervisor lives on", async (t) => {
  const w = workspace(t, { a: "old" });
  await w.run("unsaved", () => {}, { skip: true });
  await w.run("r", () => w.write({ a: "agent" }));
  assert.deepEqual((await w.rollback("r")).restored, ["a"]);
});

test("of two runs in one folder, neither undoes what changed while the other was live, unless forced", async (t) => {
  const w = workspace(t, { early: "old", shared: "old", late: "old" });
  await w.start("one");
  w.write({ early: "one" });
  assert.match((await w.start("two")).warnings[0], /Run one is running/);
  w.write({ shared: "two" });
  await w.end("one");
  w.write({ late: "two" });

  const one = await w.rollback("one", { dryRun: true });
  assert.deepEqual([one.restored, one.alongside], [["early"], ["two"]]);
  await w.end("two");
  const two = await w.rollback("two");
  assert.deepEqual([two.restored, two.left], [["late"], [{ path: "shared", why: "other-run" }]]);
  await w.rollback("one");
  assert.deepEqual(["early", "shared"].map(w.read), ["old", "two"]);
  await w.rollback("one", { force: true });
  assert.equal(w.read("shared"), "old");
});

test("a run in a subfolder casts doubt only on that subfolder, even with no snapshot of its own", async (t) => {
  for (const skip of [false, true]) {
    const w = workspace(t, { top: "old", "sub/a": "old", subway: "old" });
    await w.start("outer");
    await w.run("inner", () => w.write({ top: "outer", subway: "outer", "sub/a": "inner" }), {
      folder: w.at("sub"),
      skip,
    });
    await w.end("outer");
    assert.deepEqual((await w.rollback("outer")).restored, ["subway", "top"]);
    if (!skip) assert.deepEqual((await w.rollback("inner")).left, [{ path: "a", why: "other-run" }]);
    assert.equal(w.read("sub/a"), "inner");
  }
});

test("a run's rollback takes in what its child runs did", async (t) => {
  const w = workspace(t, { a: "old" });
  await w.run("parent", () =>
    w.run("child", () => w.write({ a: "child" }), { env: { ...w.env, KILLCORD_RUN: "parent" } }),
  );
  await w.rollback(await findRun("last", w));
  assert.equal(w.read("a"), "old");
  assert.equal(await findRun("last", w), "parent");
});

test("rolling back an older run leaves a later run's work", async (t) => {
  const w = workspace(t, { a: "old", b: "old" });
  await w.run("one", () => w.write({ a: "one", b: "one" }));
  await w.run("two", () => w.write({ b: "two" }));
  await w.rollback("one");
  assert.deepEqual(["a", "b"].map(w.read), ["old", "two"]);
});

test("runs that start together all get a snapshot", async (t) => {
  const w = workspace(t, { a: "old" });
  const runs = ["one", "two", "three"];
  await Promise.all(runs.map((run) => w.start(run)));
  w.remove("a");
  await Promise.all(runs.map(w.end));
  assert.equal((await w.rollback("two", { force: true })).alongside.length, 2);
  assert.equal(w.read("a"), "old");
});

test("last means this folder's newest run before any other folder's, and a prefix must fit one run", async (t) => {
  const w = workspace(t, { "one/a": "a", "two/a": "a" });
  await w.run("abc", () => {}, { folder: w.at("one") });
  await w.run("abd", () => {}, { folder: w.at("two") });
  const last = (cwd) => findRun("last", { env: w.env, cwd });
  assert.deepEqual(await Promise.all([w.at("one"), w.folder, w.env.HOME].map(last)), ["abc", "abd", "abd"]);
  assert.equal(await findRun("run:abc", w), "abc");
  await assert.rejects(findRun("ab", w), /fits abd, abc/);
  await assert.rejects(findRun("", w), /no snapshot/);
  await assert.rejects(findRun("../x", w), /no snapshot/);
});
