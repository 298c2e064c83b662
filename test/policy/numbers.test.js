import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { loadCachedPolicy } from "../support/internals.js";
import { workplace } from "../support/workplace.js";
import { holds, policyFile, subjectOf } from "./support.js";

const ID = 7310000000000000001n;

test("a condition tells a large whole number from its neighbours", () => {
  const conditions = [
    `args.id == ${ID}`,
    `args.id == ${ID}u`,
    `-args.id == -${ID}`,
    `args.id in [1, ${ID}]`,
    `args.id in {${ID}: true}`,
    `args.id > ${ID - 1n} && args.id < ${ID + 1n}`,
    `args.ids.exists(id, id == ${ID} && type(id) == int)`,
    `args.ids == [${ID}]`,
    `args.ids.sum() + 1 == ${ID + 1n}`,
    `args.id % 10 == 1`,
    `args.id * 3 / 3 == ${ID}`,
    `string(args.id) == "${ID}"`,
    `int(args.text) == ${ID}`,
    "from_user(args.id)",
    "from_user(args.ids)",
  ];
  for (const when of conditions) {
    for (const id of [ID - 1n, ID, ID + 1n]) {
      assert.equal(holds(when, { id, ids: [id], text: `${id}` }, { user: `Delete post ${ID}.` }), id === ID, when);
    }
  }
});

test("a small bigint is the number that it equals, and a large double is the digits that it prints", () => {
  assert.equal(holds("args.n == 5.0 && 5 in args.all && args.all[args.n - 5] / 2 == 2.5", { n: 5n, all: [5n] }), true);
  assert.equal(holds("args.n == 7310000000000001000", { n: Number(7310000000000001024n) }), true);
  assert.equal(holds("args.n > 1e18 && args.n > 0.5 && args.n * 0.5 < args.n", { n: ID }), true);
  assert.equal(holds("args.n / 0 > 1", { n: ID }).includes("has no finite value"), true);
});

test("arithmetic and order on whole numbers are those of bigints", () => {
  const whole = fc.oneof(
    fc.bigInt(-(2n ** 70n), 2n ** 70n),
    fc.bigInt(2n ** 53n - 3n, 2n ** 53n + 3n),
    fc.bigInt(1n, 9n),
  );
  const when = "args.a + args.b == args.sum && args.a * args.b == args.product && (args.a < args.b) == args.less";
  const property = fc.property(
    whole,
    whole,
    (a, b) => holds(when, { a, b, sum: a + b, product: a * b, less: a < b }) === true,
  );
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test("a cached policy keeps a large literal", (t) => {
  const { folder, path } = policyFile(t, `rules: [{ allow: drop, when: args.id == ${ID} }]`);
  for (const _ of ["parsed", "cached"]) {
    const { judge } = loadCachedPolicy(path, folder);
    assert.deepEqual(
      [ID, ID + 1n].map((id) => judge(subjectOf("drop", { id })).kind),
      ["allow", "deny"],
    );
  }
});

test("a policy's test cases and its code have exact numbers", async (t) => {
  const { write, cli } = workplace(t);
  write(
    "killcord.yaml",
    `rules:
      - allow: drop
        when: args.id != labels.pinned
      - deny: drop
        timeout: 20s
        code: ({ args }) => args.id === ${ID + 1n}n && JSON.stringify(args).includes("${ID + 1n}")`,
  );
  const cases = { [ID]: "deny", [ID + 1n]: "deny", [ID + 2n]: "allow", 7: "allow" };
  const lines = Object.entries(cases).map(
    ([id, expect]) => `- { tool: drop, args: { id: ${id} }, labels: { pinned: ${ID} }, expect: ${expect} }`,
  );
  write("killcord.test.yaml", lines.join("\n"));
  const { code, stdout, stderr } = await cli("policy", "test");
  assert.equal(code, 0, stdout + stderr);
});
