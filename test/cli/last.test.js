import assert from "node:assert/strict";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { alive, written } from "../supervisor/escapees.js";
import { ground, WAITS } from "../supervisor/ground.js";
import { CLI, killcord, startNode } from "../support/processes.js";

const posix = { skip: process.platform === "win32" && "needs a POSIX shell" };

function sibling({ home }) {
  const folder = join(home, "other");
  mkdirSync(folder);
  return folder;
}

for (const ledger of ["works", "cannot be opened"]) {
  test(`kill last spares a newer run in another folder, when the ledger ${ledger}`, posix, async (t) => {
    const g = ground(t);
    const [mine, cwd] = [g.run([], WAITS), sibling(g)];
    await mine.id();
    const theirs = startNode(t, [CLI, "run", "--no-snapshot", "--", "sh", "-c", WAITS], { env: g.env, cwd });
    const [own, other] = [await written(t, g.cwd, "root"), await written(t, cwd, "root")];
    const env = ledger === "works" ? g.env : { ...g.env, KILLCORD_KEY: "with no URL" };
    await killcord(t, ["kill", "last", "--grace", "0"], { env, cwd: g.cwd });
    assert.deepEqual([alive(own).length, alive(other).length], [0, 1]);
    await g.cli("kill", "all", "--grace", "0");
    await theirs.done;
  });
}

test("a stop or a kill of the last run fails, and names the live ones, when that run had ended", posix, async (t) => {
  const g = ground(t);
  const id = await g.run(["--agent", "support"], WAITS).id();
  await g.run([], "true").done;
  const tries = [
    ["stop", "last"],
    ["kill", "last"],
    ["stop", "agent:suport"],
  ];
  const answers = await Promise.all(tries.map((args) => g.cli(...args)));
  assert.deepEqual(
    answers.map(({ code }) => code),
    [1, 1, 0],
  );
  for (const { stderr } of answers) assert.match(stderr, new RegExp(`still running:\\n +run:${id} +agent:support`));
  assert.equal((await g.cli("kill", `run:${id}`, "--grace", "0")).code, 0);
  assert.equal((await g.cli("stop", "last")).code, 0);
});

test("at a terminal, rollback last changes another folder only on a yes", posix, async (t) => {
  const g = ground(t);
  await g.run(["--snapshot"], "echo work > feature.js").done;
  const cwd = sibling(g);
  writeFileSync(join(cwd, "terminal.cjs"), "process.stdin.isTTY = true;");
  const answer = async (input) => {
    const args = ["--require", "./terminal.cjs", CLI, "rollback", "last"];
    return [(await startNode(t, args, { env: g.env, cwd, input }).done).code, existsSync(join(g.cwd, "feature.js"))];
  };
  assert.deepEqual(await answer("\n"), [1, true]);
  assert.deepEqual(await answer("y\n"), [0, false]);
});
