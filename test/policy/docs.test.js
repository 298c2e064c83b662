import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { DETECTORS } from "../../dist/policy/scans/kinds.js";
import { root } from "../../scripts/root.js";
import { blocks, docsPage } from "../support/docs.js";
import { scratch, scrubbedEnv } from "../support/environment.js";
import { decide, documentIn, loadPolicy, policySchema } from "../support/internals.js";
import { startNode } from "../support/processes.js";
import { holds, policyFile, subjectOf } from "./support.js";

const [POLICY, CHECKS] = ["policy.md", "checks.md"].map(docsPage);
const loaded = (t, text) => loadPolicy(policyFile(t, text).path);

test("the docs name every key of a policy, a rule and a budget, and every kind of find", () => {
  const { properties } = policySchema();
  const keys = [properties, properties.rules.items.properties, properties.budgets.items.properties].flatMap(
    Object.keys,
  );
  for (const key of keys) assert.ok(key === "$schema" || POLICY.includes(`\`${key}`), key);
  for (const kind of Object.keys(DETECTORS)) assert.ok(CHECKS.includes(`\`${kind}\``), kind);
});

test("the policy in the docs decides as it reads, and their mistake is reported as shown", (t) => {
  const [whole, plans, mistaken] = blocks("policy.md", "yaml");
  const policy = loaded(t, whole);
  const onPro = { ...subjectOf("search", {}), labels: { plan: "pro" } };
  assert.deepEqual(
    loaded(t, plans).budgets.map((budget) => budget.applies(onPro).value),
    [false, true],
  );
  const verdicts = [300, 60_000, 900_000].map((cents) => policy.judge(subjectOf("issue_refund", { cents })).kind);
  assert.deepEqual(verdicts, ["allow", "review", "deny"]);
  assert.throws(() => documentIn(mistaken, join(process.cwd(), "killcord.yaml")), {
    message: blocks("policy.md", "text")[0].trimEnd(),
  });
});

test("the conditions in the docs give what they say", () => {
  const rows = [...POLICY.matchAll(/^\| `(.+)` \| `(\{.*\})` \| (.+) \|$/gm)];
  assert.ok(rows.length > 5);
  for (const [, when, args, gives] of rows) assert.ok(String(holds(when, JSON.parse(args))).includes(gives), when);
});

test("the checks in the docs do what they say", async (t) => {
  const [coded, judged] = blocks("checks.md", "yaml").map((text) => loaded(t, text));
  const order = async (...skus) =>
    (await decide(coded, subjectOf("place_order", { items: skus.map((sku) => ({ sku })) }))).kind;
  assert.deepEqual([await order("a", "b"), await order("a", "a")], ["allow", "deny"]);
  assert.match(judged.judge(subjectOf("send_email", {})).reason, /args\.body is missing/);
  for (const code of blocks("checks.md", "js")) {
    const { stdout } = await startNode(t, ["--input-type=module", "-e", code], {
      cwd: root,
      env: scrubbedEnv(scratch(t)),
    }).done;
    assert.equal(stdout, code.match(/(?<=^\/\/ ).*\n/gm).join(""));
  }
});
