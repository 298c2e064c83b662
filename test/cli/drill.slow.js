import assert from "node:assert/strict";
import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { ROWS, tryRow } from "../support/heavy-internals.js";
import { holesIn, loadPolicy } from "../support/internals.js";
import { startNode } from "../support/processes.js";
import { policyOf, workplace } from "../support/workplace.js";

const PACKAGE = fileURLToPath(new URL("../..", import.meta.url));
const results = (rows) => Object.fromEntries(rows.map(({ id, result }) => [id, result]));
const SOUND = { rules: [{ allow: "search" }], budgets: [{ tokens: 1000, per: "agent" }] };

test("every mechanism fires under the policy that init writes, and the user's ledger is not touched", async (t) => {
  const place = workplace(t);
  await place.ok("init");
  const rows = await place.ok("drill", "--json");
  assert.deepEqual(
    rows.map(({ id }) => id),
    ROWS,
  );
  for (const { id, result, detail, ms } of rows) {
    if (id !== "sandbox" && id !== "alerts") assert.equal(result, "fired", detail);
    assert.ok(ms >= 0);
  }
  assert.match(rows.find(({ id }) => id === "rewind").detail, /LangGraph rewind/);
  assert.deepEqual(await (await place.open()).log(), []);
});

test("a policy that lacks a mechanism exits 1, and its holes are named", async (t) => {
  const place = workplace(t);
  place.write("killcord.json", policyOf({ loops: "off" }));
  const { code, stdout } = await place.cli("drill", "refuse", "budget", "loop", "revoke");
  assert.equal(code, 1);
  assert.match(stdout, /^refuse +MISSING.*\nbudget +MISSING.*\nloop +MISSING.*\nrevoke +fired +\d+ ms/);
  assert.match(stdout, /Warning: .*allow: "\*".*\nWarning: .*restart/);
});

test("mode: observe is named as a hole", () => {
  const policy = loadPolicy(policyOf({ ...SOUND, mode: "observe" }));
  assert.deepEqual(
    holesIn(policy).map(({ id }) => id),
    ["observe"],
  );
});

test("the budget row overspends every kind of budget", async () => {
  const budgets = [
    ...["deny", "review", "revoke", "pause", "stop", "kill"].map((then) => ({ id: then, calls: 2, then })),
    { id: "nested", tools: "refund_*", sum: "args.order.cents", limit: 100_000, per: "agent", window: "24h" },
    { id: "product", tools: "buy", sum: "args.price * args.count", limit: 500, by: "args.shop" },
    { id: "listed", tools: "mail", sum: "size(args.to)", limit: 50 },
    { id: "dollars", usd: 5, per: "agent", by: "labels.customer", window: "day" },
    { id: "steps", steps: 200, per: "run" },
    { id: "time", time: "1h" },
    { id: "none", tools: "never", calls: 0 },
  ];
  const { result, detail } = await tryRow("budget", loadPolicy(policyOf({ budgets })));
  assert.equal(result, "fired", detail);
  assert.match(detail, /nested held after 2 calls;/);
  for (const { id } of budgets) assert.match(detail, new RegExp(`${id} held`));
});

test("the drill works without LangGraph, and exits 1 when an installed mechanism is broken", async (t) => {
  const place = workplace(t);
  const copy = join(place.folder, "copy");
  for (const name of ["dist", "package.json"]) cpSync(join(PACKAGE, name), join(copy, name), { recursive: true });
  for (const name of Object.keys(JSON.parse(readFileSync(join(copy, "package.json"), "utf8")).dependencies)) {
    mkdirSync(dirname(join(copy, "node_modules", name)), { recursive: true });
    symlinkSync(join(PACKAGE, "node_modules", name), join(copy, "node_modules", name), "junction");
  }
  assert.equal(existsSync(join(copy, "node_modules/@langchain")), false);
  for (const name of ["stop", "kill"])
    place.write(`copy/dist/cli/commands/${name}.js`, "export default { start: async () => 0 };");
  place.write("killcord.json", policyOf(SOUND));
  const args = [join(copy, "dist/cli/main.js"), "drill", "rewind", "stop", "kill", "--json"];
  const { code, stdout } = await startNode(t, args, { env: place.env, cwd: place.folder }).done;
  assert.deepEqual(results(JSON.parse(stdout)), { rewind: "fired", stop: "failed", kill: "failed" });
  assert.match(stdout, /LangGraph is not installed/);
  assert.equal(code, 1);
});
