import assert from "node:assert/strict";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { killcord } from "../support/processes.js";
import { workplace } from "../support/workplace.js";
import { workspace } from "../support/workspace.js";

const posix = { skip: process.platform === "win32" && "needs a POSIX shell" };

test("a rollback and its undo work without a ledger", posix, async (t) => {
  const w = workspace(t, { "app.js": "mine", ".env": "KEY=1" });
  const cli = (...args) => killcord(t, args, { env: w.env, cwd: w.folder });
  const before = w.picture();
  await cli("run", "--agent", "coder", "--", "sh", "-c", "echo broken > app.js; rm .env; touch junk.txt");
  const after = w.picture();

  const preview = JSON.parse((await cli("rollback", "agent:coder", "--dry-run", "--json")).stdout);
  assert.deepEqual([preview.restored, w.picture()], [[".env", "app.js"], after]);

  for (const suffix of ["-wal", "-shm"]) rmSync(join(w.env.KILLCORD_HOME, `ledger.db${suffix}`), { force: true });
  writeFileSync(join(w.env.KILLCORD_HOME, "ledger.db"), "not a database");
  assert.equal((await cli("rollback", "last")).code, 0);
  assert.deepEqual(w.picture(), before);
  await cli("rollback", preview.run.slice(0, -2), "--undo");
  assert.deepEqual(w.picture(), after);
});

test("a rollback of an unknown run, or from inside a run, exits with 2 and changes nothing", async (t) => {
  const w = workspace(t);
  await w.run("known", () => w.write({ a: "agent" }));
  const unknown = await killcord(t, ["rollback", "unknown"], { env: w.env });
  const inside = await killcord(t, ["rollback", "known"], { env: { ...w.env, KILLCORD_RUN: "other" } });
  assert.deepEqual([unknown.code, inside.code, w.has("a")], [2, 2, true]);
  assert.match(unknown.stderr, /no snapshot of a run "unknown"/);
});

test("a rollback and its undo are in the log, from the command line and from the API alike", posix, async (t) => {
  const place = workplace(t);
  const cwd = join(place.env.HOME, "project");
  mkdirSync(cwd, { recursive: true });
  const cli = (...args) => killcord(t, args, { env: place.env, cwd });
  await cli("run", "--agent", "coder", "--", "sh", "-c", "echo new > made");
  const cord = await place.open();
  const logged = async () =>
    (await cord.log()).filter(({ type }) => type === "rollback").map(({ agent, reason }) => `${agent}: ${reason}`);

  await cli("rollback", "coder", "--dry-run");
  await cord.rollback("coder", { dryRun: true });
  await assert.rejects(cord.rollback("coder", { undo: true }), /nothing to undo/);
  assert.deepEqual(await logged(), []);

  await cli("rollback", "coder");
  await cord.rollback("coder", { undo: true });
  await cord.rollback("coder");
  await cli("rollback", "coder", "--undo");
  const pair = ["coder: Rolled back its files.", "coder: Undid the rollback of its files."];
  assert.deepEqual([await logged(), existsSync(join(cwd, "made"))], [[...pair, ...pair], true]);
});
