import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { describe, test } from "node:test";
import { alive, POSIX, written } from "../supervisor/escapees.js";
import { ground, KILLCORD, WAITS } from "../supervisor/ground.js";
import { openGate, openLedger } from "../support/internals.js";
import { CLI, killcord } from "../support/processes.js";
import { testServer } from "../support/server.js";
import { until } from "../support/until.js";
import { policyOf, workplace } from "../support/workplace.js";

const FAR = { host: "build-7", space: "build-7", pid: 7, started: "1" };

/** `place` is where agents run, and `env` is an operator's. */
const LEDGERS = {
  async "its own ledger"(t) {
    const place = ground(t);
    return { place, env: place.env, ledger: await place.ledger() };
  },
  async "a server"(t) {
    const server = await testServer(t);
    const place = ground(t, { KILLCORD_URL: server.url, KILLCORD_KEY: await server.keyOf("agent:support") });
    return { place, env: await server.envOf("operator"), ledger: server.ledger };
  },
};

async function silentCommand(ledger) {
  const gate = await openGate({ policy: policyOf(), ledger });
  const run = await gate.startRun({ door: "supervisor", process: FAR, lease: 1, details: { cwd: "/srv/job" } });
  await run.leave();
  await until("it is lost", async () => (await ledger.runs({ id: run.id }))[0].state === "lost");
  return run.id;
}

describe("a stop says what it knows", { ...POSIX, concurrency: 3 }, () => {
  for (const [name, open] of Object.entries(LEDGERS)) {
    async function setUp(t) {
      const { place, env, ledger } = await open(t);
      return { place, ledger, cli: (...args) => killcord(t, args, { env, cwd: place.home }) };
    }

    test(`stop, kill and status name a silent command on another machine, until it is dismissed, on ${name}`, async (t) => {
      const { ledger, cli } = await setUp(t);
      const id = await silentCommand(ledger);
      const named = new RegExp(`${id} +support +supervisor +build-7 +/srv/job +has fallen silent`);
      const answers = async (...commands) => {
        const done = await Promise.all(commands.map((command) => cli(...command.split(" "))));
        return done.map(({ code, stdout }) => [code, named.test(stdout)]);
      };
      assert.deepEqual(await answers("stop all --dry-run", "stop all", "stop agent:other"), [
        [0, true],
        [1, true],
        [0, false],
      ]);
      assert.deepEqual(await answers("kill all", `kill ${id}`, "status"), [
        [1, true],
        [1, true],
        [0, true],
      ]);
      const entries = JSON.parse((await cli("status", "--json")).stdout).filter((entry) => entry.id === id);
      assert.deepEqual(
        entries.map(({ kind, confirmation }) => [kind, confirmation]),
        [["run", "lost"]],
      );
      assert.match((await cli("dismiss", id, "--reason", "The machine is off.")).stdout, /dismissed 1 run/);
      assert.deepEqual(await answers("stop all", "kill all", "status"), Array(3).fill([0, false]));
      assert.match((await cli("log", id)).stdout, /dismiss .*The machine is off/);
    });

    test(`stop exits 0 once a healthy supervisor has ended its command, on ${name}`, async (t) => {
      const { place, cli } = await setUp(t);
      const run = place.run(["--agent", "support", "--grace", "300ms"], WAITS);
      const processes = await written(t, place.cwd, "root");
      const { code, stdout } = await cli("stop", "all");
      assert.deepEqual([code, alive(processes)], [0, []]);
      assert.doesNotMatch(stdout, /Not confirmed/);
      assert.equal((await run.done).code, 3);
    });

    test(`stop exits 1 while a supervisor does not answer and its command runs on, on ${name}`, async (t) => {
      const { place, ledger, cli } = await setUp(t);
      const run = place.run(["--agent", "support", "--grace", "0"], WAITS);
      const [processes, id] = [await written(t, place.cwd, "root"), await run.id()];
      await ledger.whileLocked(() => run.child.kill("SIGSTOP"));
      const { code, stdout } = await cli("stop", "all", "--json");
      const listed = JSON.parse(stdout).unconfirmed.map((one) => [one.id, one.confirmation]);
      assert.deepEqual([code, listed, alive(processes).length], [1, [[id, "waiting"]], 1]);
      run.child.kill("SIGCONT");
      await run.done;
      assert.deepEqual([(await cli("stop", "all")).code, alive(processes)], [0, []]);
    });
  }
});

test("stop sees a command end without its supervisor's report while the ledger is locked", POSIX, async (t) => {
  const place = ground(t);
  const run = place.run(["--grace", "1s"], WAITS);
  await run.id();
  const ledger = await place.ledger();
  let stop;
  await ledger.whileLocked(() => {
    stop = spawnSync(process.execPath, [CLI, "stop", "all"], { env: place.env, encoding: "utf8", timeout: 60_000 });
  });
  assert.equal(stop.status, 0, stop.stderr);
  assert.doesNotMatch(stop.stdout, /has not reported its end/);
  assert.equal((await run.done).code, 3);
});

test("a command that stops itself is not made to wait for its own end", POSIX, async (t) => {
  const place = ground(t);
  const { stdout } = await place.run(["--grace", "60s"], `${KILLCORD} stop all; echo "exit $?"`).done;
  assert.match(stdout, /exit 0/);
});

test(
  "a command whose supervisor died is known to have ended, even where its machine cannot be seen",
  POSIX,
  async (t) => {
    const place = ground(t);
    const [run, ledger] = [place.run([], WAITS), await place.ledger()];
    await written(t, place.cwd, "root");
    const id = await run.id();
    run.child.kill("SIGKILL");
    const noted = async () => (await ledger.records({ target: `run:${id}`, name: "orphaned" }))[0];
    const { name, details } = await until("its end is reported", noted);
    await ledger.note({ run: await silentCommand(ledger), name, details, merge: true });
    assert.deepEqual(await ledger.unconfirmed({}), []);
  },
);

test("the methods name an unconfirmed run, and dismiss it", async (t) => {
  const place = workplace(t);
  const [cord, ledger] = [await place.open(), await openLedger({ env: place.env })];
  const id = await silentCommand(ledger).finally(() => ledger.close());
  const listed = async () => {
    const answers = [await cord.stop("all"), await cord.kill("all"), await cord.status()];
    return answers.map(({ unconfirmed }) => unconfirmed.map((run) => `${run.id} ${run.confirmation}`).join());
  };
  assert.deepEqual(await listed(), Array(3).fill(`${id} lost`));
  assert.equal((await cord.dismiss(id, { reason: "The machine is off." }))[0].confirmation, "dismissed");
  assert.deepEqual(await listed(), ["", "", ""]);
});
