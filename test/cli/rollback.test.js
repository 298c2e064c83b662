import assert from "node:assert/strict";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { docsPage } from "../support/docs.js";
import { killcord } from "../support/processes.js";
import { workspace } from "../support/workspace.js";

const posix = { skip: process.platform === "win32" && "needs a POSIX shell" };
const DOCS = docsPage("rollback.md");

test("the example in the docs prints what it shows, and its undo works without a ledger", posix, async (t) => {
  const w = workspace(t, { "app.js": "mine", ".env": "KEY=1" });
  const cli = (...args) => killcord(t, args, { env: w.env, cwd: w.folder });
  const before = w.picture();
  const [, script, shown] = /^\$ killcord run -- sh -c '(.*)'\n\$ killcord rollback last\n([^`]*)/m.exec(DOCS);
  await cli("run", "--agent", "coder", "--", "sh", "-c", script);
  const after = w.picture();

  const preview = JSON.parse((await cli("rollback", "agent:coder", "--dry-run", "--json")).stdout);
  assert.deepEqual([preview.restored, w.picture()], [[".env", "app.js"], after]);

  for (const suffix of ["-wal", "-shm"]) rmSync(join(w.env.KILLCORD_HOME, `ledger.db${suffix}`), { force: true });
  writeFileSync(join(w.env.KILLCORD_HOME, "ledger.db"), "not a database");
  const { code, stdout } = await cli("rollback", "last");
  const [, id, folder] = /run (\S+) in (\S+):/.exec(shown);
  assert.deepEqual([code, stdout], [0, shown.replaceAll(id, preview.run).replace(folder, w.folder)]);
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
