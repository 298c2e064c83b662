import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { capturer, loadPolicy, topologyOf } from "../support/internals.js";

const KEY = `ghp_${"a1B2c3".repeat(6)}`;
const capture = (value, { settings = true, redact } = {}) =>
  capturer(loadPolicy({ version: 1, agent: "a", capture: settings }).capture, redact)("args", value);
const small = { settings: { fields: true, bytes: 256 } };

test("only the named fields are kept, and a field that is not there is missing", () => {
  assert.equal(capture({ a: 1 }, { settings: false }), undefined);
  assert.equal(capture({ a: 1 }, { settings: ["prompt", "result"] }), undefined);
  assert.deepEqual(capture({ a: 1, b: 2 }, { settings: ["args.a"] }), {
    mark: "captured",
    value: { a: 1 },
    fields: ["a"],
  });
  assert.deepEqual(capture({ b: 2 }, { settings: ["args.a"] }), { mark: "missing", fields: ["a"] });
  for (const bytes of [255, 65_537])
    assert.throws(() => capture(1, { settings: { fields: true, bytes } }), /256 to 65536/);
});

test("credentials are taken out by their key and by their look, and counts of tokens stay", () => {
  const value = { Authorization: "x", "api-key": { a: "b" }, note: `use ${KEY} now`, [KEY]: 1, max_tokens: 5 };
  assert.deepEqual(capture({ headers: new Headers({ cookie: "c" }), pairs: [["X-Api-Key", "k"]], ...value }), {
    mark: "redacted",
    value: {
      ...{ headers: { cookie: "[redacted]" }, pairs: [["X-Api-Key", "[redacted]"]] },
      ...{ Authorization: "[redacted]", "api-key": "[redacted]", note: "use [redacted] now" },
      ...{ "[redacted]": 1, max_tokens: 5 },
    },
  });
  assert.equal(capture('{"user":"ada","password":"swordfish"}').value, '{"user":"ada","password":"[redacted]"}');
});

test("a secret that lies across the cut leaves no part behind", () => {
  for (let pad = 200; pad < 260; pad++) {
    const { mark, value } = capture(`${"x".repeat(pad)} ${KEY} ${"y".repeat(20_000)}`, small);
    assert.equal(mark, "truncated");
    assert.doesNotMatch(value, /ghp|a1B/);
  }
});

test("the user's redactor sees every text and number, and one that fails drops the value", () => {
  const redact = (text, key) => (key === "ssn" ? "#" : text.replace("ada", "A"));
  assert.deepEqual(capture({ ssn: 123, ada: ["ada"], n: 1 }, { redact }), {
    mark: "redacted",
    value: { ssn: "#", A: ["A"], n: 1 },
  });
  for (const broken of [() => assert.fail("bug"), () => undefined, async () => assert.fail("late")]) {
    assert.deepEqual(capture({ a: "private" }, { redact: broken }), { mark: "redacted" });
  }
});

test("depth and entries are bounded, and what JSON cannot hold does no harm", () => {
  const nested = (depth) => (depth === 0 ? 1 : [nested(depth - 1)]);
  assert.deepEqual(
    [16, 17].map((depth) => capture(nested(depth)).mark),
    ["captured", "truncated"],
  );
  assert.equal(capture(Array(500).fill(0)).mark, "captured");
  assert.deepEqual(capture(Array(1e6).fill(0)), { mark: "truncated", value: Array(500).fill(0) });
  const odd = { big: 1n, bytes: Buffer.alloc(9), map: new Map([["a", new Set([1])]]), error: new Error("no") };
  odd.self = odd;
  const value = { big: 1n, bytes: "[9 bytes]", map: { a: [1] }, error: { name: "Error", message: "no" }, self: "…" };
  assert.deepEqual(capture(odd), { mark: "truncated", value });
  assert.deepEqual(capture({ toJSON: () => assert.fail("unreadable") }), { mark: "missing" });
});

test("no value passes its size, and one marked as captured is whole", () => {
  const values = fc.jsonValue({ stringUnit: "binary", depthSize: "large" });
  const property = fc.property(fc.array(values, { maxLength: 8 }), (given) => {
    const { mark, value } = capture(given, small);
    assert.ok(Buffer.byteLength(JSON.stringify(value)) <= 256);
    if (mark === "captured") assert.equal(JSON.stringify(value), JSON.stringify(given));
  });
  fc.assert(property, { seed: 6, numRuns: 300 });
});

test("a graph's digest ignores order and covers what is too large to keep", () => {
  const nodes = Array.from({ length: 501 }, (_, n) => ({ id: `n${n}` }));
  const edges = nodes.slice(1).map(({ id }) => ({ from: "n0", to: id }));
  const { digest, graph } = topologyOf({ nodes, edges });
  assert.deepEqual([graph.nodes.length, graph.edges.length, graph.truncated], [500, 499, true]);
  assert.equal(topologyOf({ nodes: nodes.toReversed(), edges }).digest, digest);
  assert.notEqual(topologyOf({ nodes, edges: edges.slice(0, -1) }).digest, digest);
});
