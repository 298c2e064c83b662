// Damages good samples at random. TEST_FUZZ=N makes every run N times as long, and TEST_FUZZ_SEED picks other inputs.
import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";

const TIMES = Number(process.env.TEST_FUZZ ?? 1);
const SEED = Number(process.env.TEST_FUZZ_SEED ?? 1);
/** Of the processor, for one input. It tells a hang from an answer on any machine, and measures nothing. */
const LONGEST_MS = 3000;
/** Long enough that a parser whose cost grows with the square of its input passes that time. */
const STRETCHED = 100_000;

const PIECES = [
  ...`"'\`\\()[]{}<>|&;:,.*?!#$%@=+-_/~ \t\r\n\0`,
  ...["\x1b[2J", "\x9b", "\u202e", "\ufeff", "\u00a0", "\u2028", "\ud800", "😀", "İ", "٣"],
  ...["0", "-1", "1e999", "9".repeat(30), "null", "true", "NaN", "__proto__", "constructor", "toString"],
  ...["$(", "${", "<<", "&a ", "*a", "- ", ": ", "---\n", "%00", "%", "\\u", "..", "\n\n"],
];

const nested = (depth, wrap) => Array.from({ length: depth }).reduce(wrap, 0);
const VALUES = [
  ...[null, true, false, 0, -1, 0.5, 1e308, 2 ** 53, "", " ", "0", "*", "__proto__", "\0", "\ud800", "\x1b[2J"],
  ...[[], {}, [null], [[]], [{}], { toString: 0 }, { length: 1e9 }, JSON.parse('{"__proto__":{"polluted":1}}')],
  "x".repeat(5000),
  nested(200, (inner) => [inner]),
  nested(200, (inner) => ({ a: inner })),
];
/** JSON.parse reads deeper than JSON.stringify writes, so this stands in a value until it is text. */
const ABYSS = "an abyss";

export class Dice {
  constructor(seed) {
    this.state = seed;
  }

  below(limit) {
    this.state = (this.state + 0x9e3779b9) | 0;
    const mixed = Math.imul(this.state ^ (this.state >>> 16), 0x21f0aaad);
    return (Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97) >>> 8) % limit;
  }

  pick(items) {
    return items[this.below(items.length)];
  }

  /** One of `samples`, with a few cuts, insertions and splices, or with one bit of it repeated very often. */
  text(samples) {
    let text = this.pick(samples);
    for (let edits = 1 + this.below(3); edits > 0; edits--) {
      const at = this.below(text.length + 1);
      const [head, tail] = [text.slice(0, at), text.slice(at)];
      const other = this.pick(samples);
      text = this.pick([
        () => head + this.pick(PIECES) + tail,
        () => head + this.pick(PIECES) + tail.slice(1),
        () => head + tail.slice(1 + this.below(8)),
        () => head + tail.slice(0, this.below(20)) + tail,
        () => head + other.slice(this.below(other.length + 1)),
      ])();
    }
    if (this.below(50) > 0) return text;
    const at = this.below(text.length + 1);
    const bit = (this.below(2) && text.slice(at, at + 1 + this.below(6))) || this.pick(PIECES);
    return text.slice(0, at) + bit.repeat(STRETCHED / bit.length) + text.slice(at);
  }

  /** A copy of `sample` with a few of its parts replaced, removed, repeated or moved. */
  value(sample, odd = VALUES) {
    const root = [structuredClone(sample)];
    const places = [];
    const visit = (holder) => {
      for (const [key, part] of Object.entries(holder)) {
        places.push([holder, key, JSON.stringify(part)]);
        if (typeof part === "object" && part !== null) visit(part);
      }
    };
    visit(root);
    for (let edits = 1 + this.below(2); edits > 0; edits--) {
      const [holder, key, json] = this.pick(places);
      const was = JSON.parse(json);
      const how = this.below(8);
      if (how === 0 && holder !== root) Array.isArray(holder) ? holder.splice(key, 1) : delete holder[key];
      else if (how === 1) holder[key] = Array.isArray(was) ? [...was, ...was] : [was];
      else if (how === 2) holder[key] = JSON.parse(this.pick(places)[2]);
      else if (how < 5 && typeof was === "string") holder[key] = this.text([was]);
      else holder[key] = structuredClone(this.pick(odd));
    }
    return root[0];
  }

  /** Text that is mostly JSON still, but not of the sample's shape. */
  json(sample, indent) {
    if (this.below(5) === 0) return this.text([JSON.stringify(sample, null, indent)]);
    const json = JSON.stringify(this.value(sample, [...VALUES, ABYSS]), null, indent);
    return json.replaceAll(`"${ABYSS}"`, "[".repeat(20_000) + "]".repeat(20_000));
  }

  /** `whole`, a text or a buffer, cut at random. */
  chunks(whole) {
    const cuts = Array.from({ length: this.below(5) }, () => this.below(whole.length + 1)).sort((a, b) => a - b);
    return [0, ...cuts].map((from, index) => whole.slice(from, cuts[index]));
  }
}

const brief = (input) =>
  inspect(input, { depth: 6, maxStringLength: null, breakLength: Infinity })
    .replace(/(.{1,12}?)\1{40,}/gs, (run, bit) => `‹${bit}› × ${run.length / bit.length}`)
    .slice(0, 1500);

/**
 * A test that gives `check` so many inputs from `make(dice)`. It may throw only one of the classes in `refusals`, and
 * must return for at least one input, or else the run has tried nothing but the parser's first line.
 */
export function fuzz(name, { rounds, make, refusals = [], prepare }, check) {
  test(name, async (t) => {
    // Lets the result of the test before be reported, so that a hang can be placed.
    await new Promise((resolve) => setTimeout(resolve, 5));
    const prepared = await prepare?.(t);
    const failures = new Map();
    let answered = 0;
    for (let round = 0; round < rounds * TIMES && failures.size < 5; round++) {
      const dice = new Dice(Math.imul(SEED, 0x2c1b3c6d) + Math.imul(round, 0x297a2d39));
      const input = make(dice, prepared);
      const fail = (what) => failures.set(what.slice(0, 40), `Round ${round}: ${what}\nInput: ${brief(input)}`);
      const before = process.cpuUsage();
      try {
        await check(input, dice, prepared);
        answered++;
      } catch (error) {
        const refused = refusals.some((kind) => error instanceof kind);
        if (!refused || /call stack|Cannot read prop|is not a function|Cannot convert/.test(error.message)) {
          fail(String(error?.stack).split("\n").slice(0, 6).join("\n").slice(0, 900));
        }
      }
      const { user, system } = process.cpuUsage(before);
      if (user + system > LONGEST_MS * 1000) fail(`${round} took ${Math.round((user + system) / 1e6)} s`);
    }
    assert.equal({}.polluted, undefined);
    if (failures.size > 0) assert.fail([...failures.values()].join("\n\n"));
    assert.ok(answered > 0, "every input was refused");
  });
}
