import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parse } from "yaml";
import { DETECTORS } from "../../dist/policy/scans/kinds.js";
import { root } from "../../scripts/root.js";
import { holds, subjectOf } from "../policy/support.js";
import { blocks, docsPage } from "../support/docs.js";
import { decide, loadPolicy } from "../support/internals.js";
import { workplace } from "../support/workplace.js";

const CONDITIONS = docsPage("reference/conditions.md");
const policiesIn = (page) => blocks(`reference/${page}.md`, "yaml").map((text) => loadPolicy(parse(text)));

test("the reference names every kind that a scan finds", () => {
  for (const kind of Object.keys(DETECTORS)) assert.ok(CONDITIONS.includes(`\`${kind}\``), kind);
});

test("the reference names every variable, apart from those that killcord passes to itself", () => {
  const page = docsPage("reference/command-line.md");
  const internal = /^KILLCORD_(PROXY_\w+|SANDBOXED|SENDER)$/;
  const names = ["src", "python/src"]
    .flatMap((folder) => readdirSync(join(root, folder), { recursive: true }).map((name) => join(root, folder, name)))
    .filter((path) => /\.(c?ts|py)$/.test(path))
    .flatMap((path) => readFileSync(path, "utf8").match(/\bKILLCORD_[A-Z_]+/g) ?? []);
  const missing = [...new Set(names)].filter((name) => !internal.test(name) && !page.includes(`\`${name}\``));
  assert.deepEqual(missing, []);
});

test("the reference's conditions give what it says", () => {
  const rows = [...CONDITIONS.matchAll(/^\| `(.+)` \| `(\{.*\})` \| (.+) \|$/gm)];
  assert.ok(rows.length > 5);
  for (const [, when, args, gives] of rows) assert.ok(String(holds(when, JSON.parse(args))).includes(gives), when);
});

test("the reference's code, judge and budgets decide as they read", async () => {
  const [, coded, judged] = policiesIn("conditions");
  const order = async (...skus) =>
    (await decide(coded, subjectOf("place_order", { items: skus.map((sku) => ({ sku })) }))).kind;
  assert.deepEqual([await order("a", "b"), await order("a", "a")], ["allow", "deny"]);
  assert.match(judged.judge(subjectOf("send_email", {})).reason, /args\.body is missing/);

  const onPro = { ...subjectOf("search", {}), labels: { plan: "pro" } };
  assert.deepEqual(
    policiesIn("budgets")[0].budgets.map((budget) => budget.applies(onPro).value),
    [false, true],
  );
});

test("the reference's predicate and watchdog print what their comments say", async (t) => {
  for (const code of ["conditions", "loops"].flatMap((page) => blocks(`reference/${page}.md`, "js"))) {
    const { stdout } = await workplace(t).script("example.mjs", code).done;
    assert.equal(stdout, code.match(/(?<=^\/\/ ).*\n/gm).join(""));
  }
});
