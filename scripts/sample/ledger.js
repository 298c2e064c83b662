// Uses every table of a ledger, and copies the file while an effect is still in flight, as a crash would leave it.
import assert from "node:assert/strict";
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { Killcord } from "killcord";
import { guard } from "killcord/langgraph";
import { readBack } from "../../test/promises/samples.js";
import { gateOf } from "../../test/support/cord.js";
import { keyringOn, ledgerOn, localStore, openDatabase, SqliteStore } from "../../test/support/internals.js";
import { until } from "../../test/support/until.js";
import { dumpedFromPostgres } from "./postgres.js";

const policy = {
  version: 1,
  agent: "support",
  rules: [
    { allow: ["look_up", "refund", "send_email", "read_secrets", "export", "close_account"] },
    { allow: "pay", when: "from_user(args.payee)" },
    { allow: "credit", predicate: "has_funds@1" },
    { deny: "look_up", when: 'called("read_secrets")' },
    { review: "wire", id: "wires", memory: { amounts: "args.cents" } },
  ],
  budgets: [
    { tools: "refund", sum: "args.cents", limit: 1000, per: "agent", then: "deny" },
    { tokens: 100_000, per: "agent", by: "labels.customer", window: "24h" },
  ],
  effects: ["send_email"],
  capture: true,
};
const labels = { customer: "c1" };
const by = "operator";

async function use(cord, ledger, home) {
  const call = (thread, name, args = {}) => cord.run({ thread }, (run) => run.tool(name, args, () => `${name} ran`));
  await ledger.enlist({ agent: "support", sink: "sample", on: ["stop"] });

  writeFileSync(join(home, "accounts.yaml"), "rules:\n  - deny: close_account\n    id: never\n");
  await cord.push(join(home, "accounts.yaml"), { for: "agent:support", reason: "Accounts stay open." });

  await ledger.reset({ target: "agent:support", by });
  await cord.run({ thread: "talk" }, async (run) => {
    await run.hear("Please pay acme.");
    await ledger.keepNote({ run: run.id, conversation: "c", place: "p", text: "killcord: Finish now." });
    await run.span("chain", "answer", null, async () => {
      const usage = { inputTokens: 90, outputTokens: 10 };
      await run.model("gpt-4o-mini", usage, ({ used }) => used(usage));
      await run.tool("look_up", { order: 7 }, () => "shipped");
    });
    await run.tool("read_secrets", {}, () => "read");
    await run.tool("send_email", { to: "ann@example.com" }, () => "sent once");
  });
  await call("spender", "refund", { cents: 900 });
  await cord.topup((await ledger.totals({})).find(({ measure }) => measure === "sum").budget, 100);
  await call("spender", "refund", { cents: 200 });
  await assert.rejects(call("spender", "refund", { cents: 1 }), { cause: "budget" });

  const wire = assert.rejects(call("wirer", "wire", { cents: 5000 }));
  await until("a review is open", async () => (await cord.reviews()).length > 0);
  await cord.reject((await cord.reviews())[0].id, { note: "Too much." });
  await wire;

  const graph = new StateGraph(MessagesAnnotation).addNode("greet", () => ({})).addEdge(START, "greet");
  await guard(graph.compile(), { cord }).invoke({ messages: ["Hello."] }, { configurable: { thread_id: "graph" } });
  await until("the graph is known", () => ledger.topology({ agent: "support" }));

  await call("stopped", "look_up");
  await ledger.latch({ target: "thread:stopped", agent: "support", level: "stop", by, reason: "Odd.", receipt: "r1" });
  await cord.run({ thread: "dismissed" }, async () => {
    for (const level of ["stop", "kill"]) await ledger.latch({ target: "thread:dismissed", level, by });
    await ledger.dismiss({ target: "thread:dismissed", by });
  });
  await cord.revoke("support", "export");
  await cord.stop("label:customer=c2", { reason: "Unpaid." });
  await cord.revoke("label:customer=c3", "refund");
  await cord.flush();
}

function copy(from, to, space) {
  const source = openDatabase(from);
  source.prepare("VACUUM INTO ?").run(to);
  const { user_version: format } = source.prepare("PRAGMA user_version").get();
  source.close();
  const database = openDatabase(to);
  assert.equal(database.prepare("PRAGMA user_version").get().user_version, format);
  database.prepare("UPDATE runs SET process = replace(process, ?, 'sample-host')").run(space);
  database.exec("VACUUM; PRAGMA journal_mode = WAL");
  for (const { name } of database.prepare("SELECT name FROM sqlite_master WHERE type = 'table'").all()) {
    assert.ok(database.prepare(`SELECT 1 FROM ${name}`).get(), `The sample leaves the table ${name} empty. Use it.`);
  }
  database.close();
}

/** `space` is how this machine's processes are told from another's. */
export async function sampleLedger(home, space) {
  const predicates = { has_funds: { version: 1, check: () => true } };
  const cord = await Killcord.open({ policy, labels, predicates });
  const store = localStore(process.env);
  const file = join(home, "sample.db");
  try {
    await use(cord, ledgerOn(store), home);
    const { key } = await keyringOn(store).add({ role: "viewer", name: "sample", by });
    await cord.run({ thread: "crashed" }, (run) =>
      run.tool("send_email", { to: "bob@example.com" }, () => copy(gateOf(cord).ledger.where, file, space)),
    );
    const at = Date.now();
    copyFileSync(file, join(home, "read.db"));
    const answers = await readBack(new SqliteStore(join(home, "read.db"), () => at));
    return {
      "ledger.db": readFileSync(file),
      "ledger.sql": await dumpedFromPostgres(file),
      "ledger.json": JSON.stringify({ at, policy, labels, key, answers }),
    };
  } finally {
    await cord.close();
    await store.close();
  }
}
