import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import {
  closeSync,
  existsSync,
  ftruncateSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { gunzipSync } from "node:zlib";
import { scratch, scrubbedEnv } from "../../support/environment.js";
import { openDatabase, openLedger, thisSystem } from "../../support/internals.js";
import { CLI, startNode } from "../../support/processes.js";
import { testServer } from "../../support/server.js";
import { until } from "../../support/until.js";
import { workplace } from "../../support/workplace.js";
import { startPayer } from "./payer.js";

/** Begins a transaction as another program would. Returns how to end it. */
function hold(t, { KILLCORD_HOME: home }, begin = "BEGIN IMMEDIATE") {
  const database = openDatabase(join(home, "ledger.db"));
  database.exec(`PRAGMA busy_timeout = 30000; ${begin}`);
  t.after(() => database.close());
  return () => database.exec("ROLLBACK");
}

const stopFilesIn = (env) => readdirSync(env.KILLCORD_HOME).filter((name) => name.includes("stop"));

describe("while another process holds the write lock", { concurrency: 3 }, () => {
  for (const target of ["all", "agent:payer", "thread:job", "last"]) {
    test(`stop ${target} halts the agent, and is recorded once the lock is freed`, async (t) => {
      const place = workplace(t);
      const payer = await startPayer(place);
      const release = hold(t, place.env);
      const { reached, unrecorded } = await place.ok("stop", target, "--reason", "runaway", "--json");
      assert.equal(reached.length, 1);
      assert.match(unrecorded, /locked/);
      const paid = payer.paid();
      await payer.halts(/^Halted operator runaway/);
      assert.match(await place.ok("status"), /runaway/);
      release();

      const retry = place.script("payer.mjs", readFileSync(join(place.folder, "payer.mjs"), "utf8"));
      assert.match((await retry.done).stdout, /^Halted operator runaway/);
      assert.equal(payer.paid(), paid);
      assert.deepEqual(stopFilesIn(place.env), []);
      const ledger = await openLedger({ env: place.env });
      t.after(() => ledger.close());
      const events = await ledger.events({ after: 0 });
      assert.deepEqual(
        events.map(({ type, reason }) => `${type} ${reason}`),
        ["stop runaway"],
      );
    });
  }

  test("a stop holds an action that gets the lock straight after it, and a reset clears it", async (t) => {
    const place = workplace(t);
    const cord = await place.open();
    const pay = () => cord.run((run) => run.tool("pay", {}, () => "paid"));
    await pay();
    const release = hold(t, place.env);
    await cord.stop("all");
    release();
    await assert.rejects(pay(), { name: "Halted" });
    await cord.reset("all");
    assert.equal(await pay(), "paid");
  });

  test("a stop of one thread spares another, which carries on when the lock is freed", async (t) => {
    const place = workplace(t);
    const payer = await startPayer(place);
    const release = hold(t, place.env);
    assert.match((await place.cli("stop", "thread:another")).stderr, /recorded when the ledger is back/);
    release();
    await payer.paysMore();
    assert.equal(payer.output.stdout, "");
  });

  test("kill ends the agent's process", async (t) => {
    const place = workplace(t);
    const payer = await startPayer(place);
    payer.child.kill("SIGSTOP");
    await until("it is frozen outside a transaction", async () => {
      const database = openDatabase(join(place.env.KILLCORD_HOME, "ledger.db"));
      try {
        database.exec("BEGIN IMMEDIATE");
        t.after(() => database.close());
      } catch {
        // It was frozen with the lock, which serves as well.
        database.close();
      }
      return true;
    });
    await place.ok("kill", "all", "--grace", "0");
    assert.equal((await payer.done).signal, "SIGKILL");
  });

  test("a stop through a server halts an agent elsewhere", async (t) => {
    const server = await testServer(t);
    const place = workplace(t);
    Object.assign(place.env, await server.envOf("agent:payer"));
    const payer = await startPayer(place);
    await server.keyOf("operator");
    hold(t, server.env);
    assert.equal((await server.cli("operator", "stop", "thread:job")).code, 0);
    await payer.halts(/^Halted operator/);
  });
});

test("a stop ends a supervised command though the ledger can no longer be read", async (t) => {
  const place = workplace(t);
  const args = [CLI, "run", "--no-snapshot", "--grace", "0", "--", "sh", "-c", "echo up; exec sleep 120"];
  const run = startNode(t, args, { env: place.env, cwd: place.folder });
  await until("it is up", () => run.output.stdout);
  const database = openDatabase(join(place.env.KILLCORD_HOME, "ledger.db"));
  database.exec("PRAGMA busy_timeout = 30000; DROP TABLE latches; DROP TABLE contexts");
  database.close();
  await place.cli("stop", "all");
  assert.equal((await run.done).code, 3);
});

const UNSHARE = ["--mount", ...(process.getuid?.() === 0 ? [] : ["--map-current-user", "--keep-caps"])];
const mounts = spawnSync("unshare", [...UNSHARE, "true"]).status === 0;

test("on a full disk a stop holds, and is recorded once there is room", { skip: !mounts && "no mounts" }, async (t) => {
  const env = scrubbedEnv(scratch(t));
  const scene = fileURLToPath(new URL("full-disk.js", import.meta.url));
  const { status, stdout, stderr } = spawnSync("unshare", [...UNSHARE, process.execPath, scene], { env });
  assert.equal(status, 0, `${stdout}${stderr}`);
});

test("fifty processes that start together all get their turn, however long the first one takes", async (t) => {
  const place = workplace(t);
  await place.ok("status");
  const release = hold(t, place.env);
  const cords = await Promise.all(Array.from({ length: 50 }, () => place.open()));
  const paid = Promise.all(cords.map((cord) => cord.run((run) => run.tool("pay", {}, () => 1))));
  // Each is past the ten seconds for which one request waits.
  const now = performance.now.bind(performance);
  t.mock.method(process, "emitWarning", () => {});
  await sleep(100);
  t.mock.method(performance, "now", () => now() + 11_000);
  await until("they have said that they wait", () => process.emitWarning.mock.callCount() === 50);
  release();
  assert.equal((await paid).length, 50);
});

test("a reader that stays open holds agents up at the log's limit, but no operator, and the log then shrinks", async (t) => {
  const place = workplace(t);
  const log = join(place.env.KILLCORD_HOME, "ledger.db-wal");
  const payer = await startPayer(place);
  const release = hold(t, place.env, "BEGIN; SELECT count(*) FROM runs");
  await payer.paysMore();
  // What a day of actions would have added, without using the disk.
  const file = openSync(log, "r+");
  ftruncateSync(file, 2 ** 30 + 1);
  closeSync(file);
  await until("it says why it waits", () => /keeps a read transaction open/.test(payer.output.stderr));
  const paid = payer.paid();
  assert.equal((await place.ok("stop", "thread:another", "--json")).unrecorded, undefined);
  assert.equal(payer.paid(), paid);
  release();
  await payer.paysMore();
  assert.ok(statSync(log).size < 2 ** 23);
});

/** Resolves once a supervised command that heeds nothing is running. */
async function supervised(t, place) {
  const args = [CLI, "run", "--no-snapshot", "--grace", "200ms", "--", "sh", "-c", "echo $$; exec sleep 120"];
  const run = startNode(t, args, { env: place.env, cwd: place.folder });
  // The command can print before its supervisor has put it on record, and a test may freeze the supervisor next.
  const records = join(place.env.KILLCORD_HOME, "supervised");
  const isOnRecord = () => existsSync(records) && readdirSync(records).some((name) => name.endsWith(".json"));
  await until("it is up", () => run.output.stdout && isOnRecord());
  return { ...run, pid: Number(run.output.stdout) };
}

test("under a held lock, a stop waits for a supervised command on this machine, and exits 0", async (t) => {
  const place = workplace(t);
  const { pid } = await supervised(t, place);
  hold(t, place.env);
  assert.deepEqual((await place.ok("stop", "all", "--json")).unconfirmed, []);
  // Signal 0 would still find it until its parent has reaped it.
  assert.equal(thisSystem.find(pid), undefined);
});

test("a stop on an unreadable ledger says what it does not know, and exits 1 while a command runs on", async (t) => {
  const place = workplace(t);
  const run = await supervised(t, place);
  const database = openDatabase(join(place.env.KILLCORD_HOME, "ledger.db"));
  database.exec("PRAGMA busy_timeout = 30000; DROP TABLE runs");
  database.close();
  run.child.kill("SIGSTOP");
  const { code, stderr } = await place.cli("stop", "all").finally(() => run.child.kill("SIGCONT"));
  assert.match(stderr, /cannot be read either/);
  assert.match(stderr, /may still be running: killcord kill run:/);
  assert.equal(code, 1);
  await run.done;
});

test("a stop does not wait for the lock on a ledger that has yet to be migrated", async (t) => {
  const place = workplace(t);
  const sample = new URL("../../promises/stored/0.1.0/ledger.db.gz", import.meta.url);
  mkdirSync(place.env.KILLCORD_HOME, { recursive: true });
  writeFileSync(join(place.env.KILLCORD_HOME, "ledger.db"), gunzipSync(readFileSync(sample)));
  const release = hold(t, place.env, "PRAGMA journal_mode = WAL; BEGIN IMMEDIATE");
  const began = performance.now();
  assert.match((await place.ok("stop", "agent:support", "--reason", "runaway", "--json")).unrecorded, /locked/);
  assert.ok(performance.now() - began < 10_000, "it sat out a whole wait for the lock");
  release();
  assert.match(await place.ok("status"), /runaway/);
});

test("under a held lock, a run whose process has died is not called live", async (t) => {
  const place = workplace(t);
  const payer = await startPayer(place);
  payer.child.kill("SIGKILL");
  await payer.done;
  hold(t, place.env);
  assert.doesNotMatch((await place.cli("stop", "all")).stderr, /still running/);
  assert.match(await place.ok("status"), /No live runs/);
});
