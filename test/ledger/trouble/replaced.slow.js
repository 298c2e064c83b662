import assert from "node:assert/strict";
import { copyFileSync, cpSync, existsSync, readdirSync, readFileSync, renameSync, rmSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { alive, LINUX, written } from "../../supervisor/escapees.js";
import { openDatabase } from "../../support/internals.js";
import { until } from "../../support/until.js";
import { workplace } from "../../support/workplace.js";
import { startPayer } from "./payer.js";

const SIDES = ["ledger.db-wal", "ledger.db-shm"];
const remove = (home, names) => names.map((name) => rmSync(join(home, name), { recursive: true, force: true }));

function backUp(home, copy) {
  const database = openDatabase(join(home, "ledger.db"));
  database.exec(`VACUUM INTO '${copy}.db'`);
  database.close();
  cpSync(home, copy, { recursive: true });
}

/** Each takes the state folder, and a copy of it that was made while the agent ran. */
const MISHAPS = {
  "the folder is deleted": (home) => rmSync(home, { recursive: true }),
  "the folder is emptied": (home) => remove(home, readdirSync(home)),
  "the database alone is deleted": (home) => remove(home, ["ledger.db"]),
  "the database is cut to nothing": (home) => truncateSync(join(home, "ledger.db")),
  "the log is deleted": (home) => remove(home, SIDES),
  "a copy of the folder is moved into its place"(home, copy) {
    rmSync(home, { recursive: true });
    renameSync(copy, home);
  },
  "a copy of the folder is written over it": (home, copy) =>
    readdirSync(copy)
      .filter((name) => name.startsWith("ledger.db"))
      .map((name) => copyFileSync(join(copy, name), join(home, name))),
  "a backup is written over the database"(home, copy) {
    copyFileSync(`${copy}.db`, join(home, "ledger.db"));
    remove(home, SIDES);
  },
};

/** Holds it still, so that the mishap is whole before it looks. */
async function whileFrozen({ child }, home, action) {
  const database = openDatabase(join(home, "ledger.db"));
  database.exec("PRAGMA busy_timeout = 30000; BEGIN IMMEDIATE");
  child.kill("SIGSTOP");
  if (process.platform === "linux")
    await until("it is frozen", () => /\) T /.test(readFileSync(`/proc/${child.pid}/stat`, "latin1")));
  database.close();
  await action();
  child.kill("SIGCONT");
}

describe("an agent halts within one action, and a stop then holds, when", { concurrency: 3 }, () => {
  for (const [name, mishap] of Object.entries(MISHAPS)) {
    test(name, { skip: process.platform === "win32" }, async (t) => {
      const place = workplace(t);
      const [home, copy] = [place.env.KILLCORD_HOME, join(place.folder, "copy")];
      const payer = await startPayer(place);
      await whileFrozen(payer, home, () => backUp(home, copy));
      await payer.paysMore();
      let before;
      await whileFrozen(payer, home, () => {
        mishap(home, copy);
        before = payer.paid();
      });
      await payer.halts(/^Halted unavailable The ledger .*(deleted or replaced|put back from an older copy)/);
      assert.ok(payer.paid() <= before + 1, `it paid ${payer.paid() - before} more times`);

      await place.ok("stop", "all");
      const retry = place.script("retry.mjs", readFileSync(join(place.folder, "payer.mjs"), "utf8"));
      assert.match((await retry.done).stdout, /^Halted operator/);
      assert.deepEqual((await place.ok("log", "--verify", "--json")).faults, []);
    });
  }
});

test("a process that was idle when the ledger was deleted uses the new one, and hears its events", async (t) => {
  const place = workplace(t);
  const cord = await place.open();
  const heard = [];
  cord.on("stop", ({ target }) => heard.push(target));
  await cord.stop("thread:before");
  rmSync(place.env.KILLCORD_HOME, { recursive: true });
  await place.ok("stop", "agent:support");
  await assert.rejects(
    cord.run((run) => run.tool("pay", {}, assert.fail)),
    { name: "Halted", cause: "operator" },
  );
  await until("it hears", () => heard.length === 2);
  assert.deepEqual(heard, ["thread:before", "agent:support"]);
});

test("an agent that only observes goes on in the new ledger, where a stop finds it", async (t) => {
  const place = workplace(t);
  const payer = await startPayer(place, { mode: "observe" });
  await whileFrozen(payer, place.env.KILLCORD_HOME, () => rmSync(place.env.KILLCORD_HOME, { recursive: true }));
  await payer.paysMore(5);
  assert.equal((await place.ok("stop", "all", "--json")).reached.length, 1);
  await payer.halts(/^Halted operator/);
});

test("a process that lets go of a deleted log leaves the stop in the new one alone", async (t) => {
  const place = workplace(t);
  const home = place.env.KILLCORD_HOME;
  await place.ok("status");
  const payer = await startPayer(place);
  await whileFrozen(payer, home, async () => {
    remove(home, SIDES);
    await place.ok("stop", "agent:payer");
  });
  await payer.halts(/^Halted/);
  assert.match(await place.ok("status"), /agent:payer/);
});

for (const command of ["stop", "kill"]) {
  test(`a ${command} on the new ledger does not exit while a supervised command runs`, LINUX, async (t) => {
    const place = workplace(t);
    const program = `fs.writeFileSync("pid", process.pid + "\\n"); setTimeout(() => {}, 30000)`;
    const supervised = place.cli("run", "--usd", "1", "--grace", "4s", "--", process.execPath, "-e", program);
    const processes = await written(t, place.folder, "pid");
    await until("it has a post", () => existsSync(join(place.env.KILLCORD_HOME, "supervised")));
    rmSync(place.env.KILLCORD_HOME, { recursive: true, maxRetries: 5 });
    await place.ok(command, "all");
    assert.deepEqual(alive(processes), []);
    await supervised;
  });
}
