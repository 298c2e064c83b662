import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { Killcord } from "killcord";
import { blocks } from "../support/docs.js";
import { scratch, scrubbedEnv } from "../support/environment.js";
import { postgresStore } from "../support/heavy-internals.js";
import { SqliteStore, verify } from "../support/internals.js";
import { needsPostgres, program, startPostgres } from "../support/postgres.js";
import { testServer } from "../support/server.js";

const policy = {
  version: 1,
  agent: "shop",
  rules: [{ allow: "pay" }],
  budgets: [{ tools: "pay", sum: "args.cents", limit: 100, per: "agent", then: "deny" }],
};

/** Spends 60 of the 100 and stops a thread, and then checks that both hold in the store that `copy` gives. */
async function checkCopy(t, store, copy) {
  const before = await testServer(t, { store });
  process.env.KILLCORD_KEY = await before.keyOf("agent:shop");
  async function pay(server, thread, cents) {
    process.env.KILLCORD_URL = server.url;
    const cord = await Killcord.open({ policy });
    const paying = cord.run({ thread }, (run) => run.tool("pay", { cents }, () => "paid"));
    return paying.catch((error) => error.cause).finally(() => cord.close());
  }
  assert.equal(await pay(before, "a", 60), "paid");
  await before.ok("operator", "POST", "ledger/latch", { target: "thread:b", level: "stop" });

  const after = await testServer(t, { store: await copy() });
  assert.deepEqual(
    [await pay(after, "c", 50), await pay(after, "b", 1), await pay(after, "d", 40)],
    ["budget", "operator", "paid"],
  );
  assert.deepEqual((await verify(after.ledger, {})).faults, []);
  await Promise.all([before.stop(), after.stop()]);
}

test("the manual's backup of a Postgres in use keeps its keys, totals and stops", needsPostgres, async (t) => {
  const postgres = await startPostgres(t);
  const cwd = scratch(t);
  const lines = blocks("guides/deploy.md", "sh").join("").split("\n");
  function run(name, url) {
    const PATH = `${dirname(program(name))}:${process.env.PATH}`;
    const env = scrubbedEnv(cwd, { PATH, KILLCORD_DATABASE_URL: url });
    execFileSync("sh", ["-c", lines.find((line) => line.startsWith(name))], { cwd, env });
  }
  const stores = [await postgresStore(postgres.url)];
  await checkCopy(t, stores[0], async () => {
    const empty = await postgres.database();
    run("pg_dump", postgres.url);
    run("pg_restore", empty);
    stores.push(await postgresStore(empty));
    return stores[1];
  });
  for (const store of stores) await store.close();
});

test("SQLite's backup of a ledger in use keeps its keys, totals and stops", async (t) => {
  const [original, copy] = [join(scratch(t), "ledger.db"), join(scratch(t), "ledger.db")];
  const stores = [new SqliteStore(original)];
  await checkCopy(t, stores[0], async () => {
    const backUp = `new (require("better-sqlite3"))(process.argv[1]).backup(process.argv[2])`;
    execFileSync(process.execPath, ["-e", backUp, original, copy], { env: scrubbedEnv(scratch(t)) });
    stores.push(new SqliteStore(copy));
    return stores[1];
  });
  for (const store of stores) await store.close();
});
