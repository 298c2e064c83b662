import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { kill } from "../support/internals.js";
import { startNode } from "../support/processes.js";
import { testServer } from "../support/server.js";
import { until } from "../support/until.js";
import { alive, LINUX, written } from "./escapees.js";
import { ground } from "./ground.js";

/** A guarded process that nothing supervises. Each of its runs makes two calls, and then hangs. */
async function webServer(t, { cwd, env }, threads, policy = {}) {
  const program = `import { writeFileSync } from "node:fs";
    import { Killcord } from "${import.meta.resolve("killcord")}";
    const cord = await Killcord.open({ policy: ${JSON.stringify({ version: 1, agent: "shop", rules: [{ allow: "*" }], ...policy })} });
    for (const thread of ${JSON.stringify(threads)}) {
      await new Promise((started) => cord.run({ thread }, async (run) => {
        for (const n of [1, 2]) await run.tool("read", { n }, () => n).catch(() => {});
        started();
        await new Promise(() => {});
      }).catch(started));
    }
    writeFileSync("root", process.pid + "\\n");
    process.stdin.on("data", () => cord.run({}, () => {}).finally(() => console.log("serving")));
    setTimeout(process.exit, 100000);`;
  rmSync(join(cwd, "root"), { force: true });
  const { child, output } = startNode(t, ["--input-type=module", "-e", program], { cwd, env });
  const processes = await written(t, cwd, "root");
  const serves = () => child.stdin.write("\n") && until("it answers", () => output.stdout.includes("serving"));
  return { pid: child.pid, serves, isAlive: () => alive(processes).length > 0 };
}

const LEDGERS = {
  "its own ledger": async (_, place) => ({ env: place.env, ledger: await place.ledger() }),
  async "a server"(t) {
    const server = await testServer(t);
    return { env: await server.envOf("agent:shop"), ledger: await server.connect("operator") };
  },
};

for (const [name, open] of Object.entries(LEDGERS)) {
  describe(`a process that never asked for supervision, on ${name}`, { ...LINUX, concurrency: 2 }, () => {
    async function setUp(t) {
      const place = ground(t);
      const { env, ledger } = await open(t, place);
      return {
        ledger,
        start: (...args) => webServer(t, { cwd: place.cwd, env }, ...args),
        kill: (target, more) => kill(ledger, target, { by: "test", env: place.env, grace: 0, ...more }),
      };
    }

    test("outlives a kill of its only run, however that is named", async (t) => {
      const { ledger, start, kill } = await setUp(t);
      const app = await start(["ticket"]);
      const [{ id }] = await ledger.runs({});
      for (const target of ["thread:ticket", "ticket", `run:${id}`, id.slice(0, 8), "last"]) {
        const { trees, spared } = await kill(target, { dryRun: true });
        assert.deepEqual([trees, spared.map(({ run }) => run)], [[], [id]], target);
        assert.ok(spared[0].why.endsWith(`killcord kill pid:${app.pid}`), spared[0].why);
      }
      assert.equal((await kill("thread:ticket")).latches[0].level, "kill");
      await app.serves();
    });

    test("outlives a budget that kills", async (t) => {
      const { ledger, start } = await setUp(t);
      const app = await start(["ticket"], { budgets: [{ calls: 1, then: "kill" }] });
      assert.equal((await ledger.events({ after: 0 })).find(({ type }) => type === "stop").level, "kill");
      await app.serves();
    });

    for (const target of ["pid:N", "agent:shop", "all"]) {
      test(`is ended by a kill of ${target} between two runs`, async (t) => {
        const { ledger, start, kill } = await setUp(t);
        const app = await start([]);
        await app.serves();
        await until("its run has ended", async () => (await ledger.runs({}))[0]?.state === "completed");
        for (const other of ["agent:other", "last"]) assert.deepEqual((await kill(other)).trees, []);
        assert.equal((await kill(target.replace("N", app.pid))).trees.length, 1);
        assert.equal(app.isAlive(), false);
      });
    }

    test("is ended by a kill of its pid, its agent or all", async (t) => {
      const { ledger, start, kill } = await setUp(t);
      const [app, bystander] = [await start(["a", "b"]), await start(["a"])];
      for (const target of [String(app.pid), "shop", "agent:shop", "all"]) {
        const { trees } = await kill(target, { dryRun: true });
        assert.equal(trees.length, target === String(app.pid) ? 1 : 2, target);
      }
      await kill(`pid:${app.pid}`);
      assert.equal(app.isAlive(), false);
      await bystander.serves();
      const latched = (await ledger.latches({})).map(({ target }) => target);
      assert.ok(latched.includes("thread:a") && latched.includes("thread:b"), latched.join());
    });
  });
}
