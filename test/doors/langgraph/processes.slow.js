import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { scratch, scrubbedEnv } from "../../support/environment.js";
import { fileLedger } from "../../support/internals.js";
import { killcord, startNode } from "../../support/processes.js";
import { testServer } from "../../support/server.js";
import { until } from "../../support/until.js";
import { startUpstream } from "../../support/upstream.js";

const POLICY = `
version: 1
agent: support
rules:
  - allow: hang
  - allow: issue_refund
    when: args.cents <= 50000
  - review: issue_refund
    when: args.cents == 60000
budgets:
  - { id: refunds, tools: issue_refund, sum: args.cents, limit: LIMIT, per: agent, then: THEN }
effects:
  - hang
  - { tool: issue_refund, key: args.order }
`;

const refunds = (count, cents) => Array.from({ length: count }, (_, order) => ["issue_refund", { order, cents }]);

/** With a `server`, the app has an agent's key for it, and the command line an operator's token. */
async function project(t, file, limit, then, server) {
  const cwd = scratch(t);
  const [env, operator] = await Promise.all(
    ["agent:support", "operator"].map((who) => server?.envOf(who) ?? scrubbedEnv(cwd)),
  );
  writeFileSync(join(cwd, "killcord.yaml"), POLICY.replace("LIMIT", limit).replace("THEN", then));
  const app = fileURLToPath(new URL(`apps/${file}`, import.meta.url));
  const ledger = await (server?.connect("viewer") ?? fileLedger(join(env.KILLCORD_HOME, "ledger.db")));
  t.after(() => ledger.close());
  const log = join(cwd, "ran.jsonl");
  return {
    app,
    ledger,
    cli: (...args) => killcord(t, args, { cwd, env: operator }),
    ran: () => (existsSync(log) ? readFileSync(log, "utf8").trim().split("\n").filter(Boolean).map(JSON.parse) : []),
    async run(turns, more) {
      const { stdout, stderr } = await startNode(t, [app], {
        cwd,
        env: { ...env, ...more, TURNS: JSON.stringify(turns) },
      }).done;
      assert.ok(stdout, stderr);
      return JSON.parse(stdout);
    },
    async checkpoints(thread_id) {
      const saver = SqliteSaver.fromConnString(join(cwd, "checkpoints.db"));
      const ids = [];
      for await (const { checkpoint } of saver.list({ configurable: { thread_id } })) ids.push(checkpoint.id);
      saver.db.close();
      return ids;
    },
  };
}

for (const [kind, file, served] of [
  ["an ES module", "module.js", true],
  ["a CommonJS", "common.cjs"],
]) {
  test(`in ${kind} app, exactly 20 refunds fit the limit, and a new process is still refused`, async (t) => {
    const { run, ran, ledger } = await project(t, file, 10_000, "revoke");
    const forbidden = [
      ["issue_refund", { order: "big", cents: 1_200_000 }],
      ["delete_account", {}],
    ];
    const [first] = await run([["a", [...forbidden, ...refunds(22, 500)]]]);
    assert.deepEqual(
      first.results.map((text) => text.startsWith("Refused")),
      [true, true, ...Array(20).fill(false), true, true],
    );
    assert.deepEqual(
      (await ledger.totals({})).map(({ spent }) => spent),
      [10_000],
    );
    assert.deepEqual(
      (await ledger.grants({})).map(({ tool, state }) => [tool, state]),
      [["issue_refund", "revoked"]],
    );

    const [second] = await run([["b", [["issue_refund", { order: "new", cents: 1 }]]]]);
    assert.match(second.results[0], /^Refused.*revoked/);
    assert.equal(ran().length, 20);
  });

  test(`in ${kind} app, a rewind ${served ? "through a server" : "from another process"} loses no checkpoint and gives no money back`, async (t) => {
    const server = served && (await testServer(t));
    const { run, ran, ledger, cli, app, checkpoints } = await project(t, file, 1000, "stop", server);
    const [first] = await run([["t", refunds(4, 400)]]);
    assert.deepEqual([first.error, first.cause, ran().length], ["Halted", "budget", 2]);
    const before = await checkpoints("t");

    const rewound = await cli("rewind", "t", "--graph", app, "--safe", "size(state.messages) == 1");
    assert.equal(rewound.code, 0, rewound.stderr);
    assert.equal(rewound.stdout.match(/issue_refund +done/g).length, 2);
    assert.equal((await cli("reset", "thread:t", "--yes")).code, 0);

    const [second] = await run([["t"]]);
    assert.deepEqual([second.error, second.cause], ["Halted", "budget"]);
    assert.match(second.results[1], /^issue_refund 1 done\n\n.*(repeat|already)/);
    assert.deepEqual(
      ran().map(({ order }) => order),
      [0, 1],
    );
    assert.deepEqual(
      (await ledger.totals({})).map(({ spent }) => spent),
      [800],
    );
    const after = await checkpoints("t");
    assert.deepEqual(
      before.filter((id) => !after.includes(id)),
      [],
    );
  });

  test(`in ${kind} app, a stop from another process aborts a model's request, and leaves a tool's outcome unknown`, async (t) => {
    const { run, ran, ledger, cli } = await project(t, file, 1000, "stop");
    const upstream = await startUpstream(t, ({ text }) =>
      text.includes("hang") ? { calls: [{ name: "hang", args: {} }] } : { text: "…", hold: { after: 0 } },
    );
    const running = run(
      [
        ["thinking", []],
        ["working", [["hang", {}]]],
      ],
      upstream.env,
    );
    await until(
      "one waits for the model and one for its tool",
      () => upstream.requests.length === 2 && ran().length === 1,
    );
    assert.equal((await cli("stop", "agent:support")).code, 0);
    const admitted = async () => (await ledger.records({})).filter(({ decision }) => decision === "allow").length;
    const atStop = await admitted();

    assert.deepEqual(
      (await running).map(({ error, cause }) => [error, cause]),
      Array(2).fill(["Halted", "operator"]),
    );
    await until("the request is dropped", () => upstream.requests.some(({ dropped }) => dropped));
    assert.equal(await admitted(), atStop);
    assert.deepEqual(
      (await ledger.effects({})).map(({ tool, state }) => [tool, state]),
      [["hang", "unknown"]],
    );
    assert.deepEqual(
      (await ledger.runs({})).map(({ state }) => state),
      ["halted", "halted"],
    );
  });
}

test("after a restart an approved call runs, and a rejected one stays rejected though the resume says true", async (t) => {
  const { run, ran, ledger } = await project(t, "module.js", 1_000_000, "stop");
  const [yes, no] = await run(["yes", "no"].map((order) => [order, [["issue_refund", { order, cents: 60_000 }]]]));
  await ledger.decide({ id: yes.reviews[0], approve: true, by: "test" });
  await ledger.decide({ id: no.reviews[0], approve: false, by: "test" });
  const [, rejected] = await run([["yes"], ["no"]]);
  assert.match(rejected.results[0], /^Refused.*rejected/);
  assert.deepEqual(
    ran().map(({ order }) => order),
    ["yes"],
  );
});
