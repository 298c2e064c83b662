import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { guard } from "killcord/langgraph";
import { root } from "../../../scripts/root.js";
import { scratch, scrubbedEnv } from "../../support/environment.js";
import { on, recording, says, toolLoop } from "../../support/graphs.js";
import { Connection, fileLedger } from "../../support/internals.js";
import { NOUNS } from "../../support/loop-cases.js";
import { call, ScriptedModel } from "../../support/scripted-model.js";

const policy = { version: 1, agent: "a", rules: [{ allow: "look" }] };

/** What the cheapest turn costs. A timer may add to any one of them. */
async function costOfTurn(t, keys, labels) {
  const statements = t.mock.method(Connection.prototype, "statement");
  const turns = [];
  const model = new ScriptedModel(
    (_, { turn }) => {
      turns.push(statements.mock.calls.map(({ arguments: [sql] }) => sql));
      statements.mock.resetCalls();
      return turn < 8 ? call("look", { for: NOUNS[turn] }) : "Done.";
    },
    { usage: { input: 1, output: 1 } },
  );
  const { tools } = recording({ look: (args) => `There is a ${args.for}.` });
  await guard(toolLoop(model, tools), { policy: { ...policy, ...keys }, labels, ledger: "memory" }).invoke(
    says("hi"),
    on("t"),
  );
  const [cheapest] = turns.slice(1).sort((a, b) => a.length - b.length);
  const count = (pattern) => cheapest.filter((sql) => pattern.test(sql)).length;
  return { commits: count(/^BEGIN IMMEDIATE/), reads: count(/^BEGIN$/), statements: count(/^(?!BEGIN|COMMIT)/) };
}

test("a turn of a model and a tool is two commits, and a look at the latches for each node", async (t) => {
  assert.deepEqual(await costOfTurn(t, {}), { commits: 2, reads: 2, statements: 22 });
});

test("labels add no statement to a turn", async (t) => {
  assert.deepEqual(await costOfTurn(t, {}, { customer: "acme", plan: "free" }), await costOfTurn(t, {}));
});

test("a budget on calls adds no commit to a turn, and one on tokens adds the model's outcome", async (t) => {
  assert.equal((await costOfTurn(t, { budgets: [{ calls: 1e9 }] })).commits, 2);
  const budgets = [{ tokens: 1e9 }, { calls: 1e9 }];
  assert.deepEqual(await costOfTurn(t, { budgets }), { commits: 3, reads: 2, statements: 37 });
});

test("a process that exits in the middle of a node leaves its records", async (t) => {
  const home = scratch(t);
  const script = `
    import { guard } from "killcord/langgraph";
    import { oneNode, recording, says } from "./test/support/graphs.js";
    const [look] = recording({ look: "found" }).tools;
    const graph = oneNode(() => look.invoke({}).then(() => process.exit()));
    await guard(graph, { policy: ${JSON.stringify({ ...policy, loops: "off" })} }).invoke(says("hi"));`;
  const env = scrubbedEnv(home, { KILLCORD_HOME: home });
  const exit = spawnSync(process.execPath, ["--input-type=module", "-e", script], { cwd: root, env, timeout: 120_000 });
  assert.equal(exit.status, 0, String(exit.stderr));
  const ledger = await fileLedger(join(home, "ledger.db"));
  t.after(() => ledger.close());
  const records = (await ledger.records({})).slice(1).map(({ kind, name }) => `${kind} ${name}`);
  assert.deepEqual(records, ["action work", "action look", "outcome look"]);
});
