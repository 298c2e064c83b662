import assert from "node:assert/strict";
import { test } from "node:test";
import { Environment } from "@marcbachmann/cel-js";
import fc from "fast-check";
import { holds } from "./support.js";

const joined = (...parts) =>
  fc.tuple(...parts.map((part) => (typeof part === "string" ? fc.constant(part) : part))).map((all) => all.join(""));
const among = fc.constantFrom;
const word = fc.string({ unit: among(..."abB. "), maxLength: 4 });
const small = { depthSize: "small", maxDepth: 4, depthIdentifier: "cel" };

// Typed, and with every number a double: there CEL and our compiler are meant to agree. Any field may be missing.
const { bool } = fc.letrec((tie) => ({
  number: fc.oneof(
    small,
    among("args.n", "args.m", "args.deep.n", 'args["n"]', "0.0", "1.0", "2.5", "args.?m.orValue(3.0)"),
    joined("(", tie("number"), among(" + ", " - ", " * "), tie("number"), ")"),
    joined("(-(", tie("number"), ") / 4.0)"),
    joined("double(size(", fc.oneof(tie("text"), tie("list")), "))"),
    joined("(", tie("bool"), " ? ", tie("number"), " : ", tie("number"), ")"),
  ),
  text: fc.oneof(
    small,
    fc.oneof(among("args.s", "name", "labels.user"), word.map(JSON.stringify)),
    joined("(", tie("text"), " + ", tie("text"), ")"),
    joined(tie("text"), among(".lowerAscii()", ".upperAscii()", ".trim()")),
  ),
  list: fc.oneof(
    small,
    among("args.list", "[1.0, 2.0]"),
    joined("(", tie("list"), " + ", tie("list"), ")"),
    joined(tie("list"), ".filter(x, x > ", tie("number"), ")"),
    joined(tie("list"), ".map(x, x * ", tie("number"), ")"),
  ),
  bool: fc.oneof(
    small,
    among("args.flag", "true", "false", "has(args.n)", '("s" in args)'),
    joined("(", tie("number"), among(" < ", " <= ", " > ", " >= ", " == ", " != "), tie("number"), ")"),
    joined("(", tie("text"), among(" < ", " == ", " != "), tie("text"), ")"),
    joined(tie("text"), among(".contains(", ".startsWith(", ".endsWith("), tie("text"), ")"),
    joined(tie("text"), ".matches(", among('"^a+"', '"b[.]?$"', '"a|B"'), ")"),
    joined("(", tie("number"), " in ", tie("list"), ")"),
    joined(tie("list"), among(".all", ".exists", ".exists_one"), "(y, y >= ", tie("number"), ")"),
    joined("(", tie("bool"), among(" && ", " || "), tie("bool"), ")"),
    joined("!", "(", tie("bool"), ")"),
  ),
}));

const amount = among(-1, 0, 1, 2, 2.5, 10);
const all = {
  n: amount,
  m: amount,
  deep: fc.record({ n: amount }),
  s: word,
  flag: fc.boolean(),
  list: fc.array(amount, { maxLength: 3 }),
};
const someArgs = fc.record(all, { requiredKeys: [], noNullPrototype: true });

test("a condition gives what the CEL library's own evaluator gives, and breaks where that fails", () => {
  const library = new Environment({ enableOptionalTypes: true, unlistedVariablesAreDyn: true });
  const labels = { user: "Bb" };
  const seen = { true: 0, false: 0, broken: 0 };
  const agree = (source, args) => {
    const compiled = library.parse(source);
    let expected = "broken";
    try {
      expected = compiled({ args, labels, name: "probe" });
    } catch (error) {
      if (!/No such key/.test(error.message)) throw error;
    }
    const answer = holds(source, args, { labels });
    assert.equal(typeof answer === "string" ? "broken" : answer, expected);
    seen[expected]++;
  };
  fc.assert(fc.property(joined("(", bool, among(" && ", " || "), bool, ")"), someArgs, agree), {
    seed: 7,
    numRuns: 600,
  });
  for (const count of Object.values(seen)) assert.ok(count > 50, JSON.stringify(seen));
});

test("whole and fractional numbers are one type, as in JSON", () => {
  for (const when of [
    "args.n == 5",
    "args.n == 5.0",
    "args.n * 1.5 == 7.5",
    "args.n / 2 == 2.5",
    "args.n in [4, 5]",
    "type(args.n) == int",
  ]) {
    assert.equal(holds(when, { n: 5 }), true, when);
  }
});

test("a value of the wrong type breaks a condition, which names the field and never the value", () => {
  for (const when of [
    "args.n != 1",
    "args.n > 1",
    "!(args.n in [1, 2])",
    "args.n",
    "args.n.x == 1",
    "int(args.n) > 1",
  ]) {
    const reason = holds(when, { n: "hunter2" });
    assert.match(reason, /args\.n (must be|does not hold)/, when);
    assert.doesNotMatch(reason, /hunter2/);
  }
  for (const n of [Number.NaN, Number.POSITIVE_INFINITY, null, [1]])
    assert.match(holds("args.n > 1", { n }), /args\.n must be a number/);
  assert.match(holds("1 / args.n > 1", { n: 0 }), /no finite value/);
});

test("what every object inherits is not a field", () => {
  for (const field of ["constructor", "__proto__", "toString"]) assert.equal(holds(`has(args.${field})`, {}), false);
  assert.equal(holds("args.constructor == 1", { constructor: 1 }), true);
});

test("times are compared in UTC, and one without a zone is not guessed at", () => {
  const when = 'timestamp(args.at) - timestamp("2026-01-01") < duration("90m")';
  assert.deepEqual(
    [holds(when, { at: "2026-01-01T03:00:00+02:00" }), holds(when, { at: "2026-01-01T03:00:00Z" })],
    [true, false],
  );
  assert.match(holds(when, { at: "2026-01-01T03:00:00" }), /does not hold a timestamp/);
});

test("matches ends on a text that would keep a backtracking engine busy for ever", () => {
  const text = `${"a".repeat(20_000)}!`;
  assert.equal(holds('args.text.matches("^(a+)+$")', { text }), false);
  assert.equal(holds("args.text.matches(args.pattern)", { text, pattern: "^(a|aa)*!$" }), true);
  assert.match(holds("args.text.matches(args.pattern)", { text, pattern: "(" }), /not a valid pattern/);
});

test("loops within loops are cut off, and the rule then cannot be judged", () => {
  const list = Array.from({ length: 2000 }, (_, i) => i);
  assert.match(holds("args.list.all(a, args.list.all(b, true))", { list }), /takes more than 1000000 steps/);
});
