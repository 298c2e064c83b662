import assert from "node:assert/strict";
import { test } from "node:test";
import { AIMessage, HumanMessage } from "@langchain/core/messages";
import fc from "fast-check";
import { DETECTORS } from "../../dist/policy/scans/kinds.js";
import { findIn, holdsAny, masked } from "../../dist/policy/scans/scan.js";
import { holds } from "./support.js";

const MAIL = "ann@corp.test";
const body = (length) => "a1B2c3D4e5F6g7H8i9J0".repeat(9).slice(0, length);
const FINDS = [
  ["email", MAIL],
  ["email", "ann%40corp.test"],
  ["phone", "+44 7700 900123"],
  ["phone", "+81-3-1234-5678"],
  ["phone", "(415) 555-0132"],
  ["card", "4111 1111 1111 1111"],
  ["card", "378282246310005"],
  ["iban", "DE89 3704 0044 0532 0130 00"],
  ["ssn", "536-22-8174"],
  ["ip", "203.0.113.42"],
  ["ip", "2001:db8::8a2e:370:7334"],
  ["aws", `AKIA${"QWERTY234567ABCD"}`],
  ["github", `ghp_${body(36)}`],
  ["openai", `sk-proj-${body(60)}`],
  ["anthropic", `sk-ant-api03-${body(60)}`],
  ["stripe", `sk_live_${body(24)}`],
  ["private_key", `-----BEGIN ${"PRIVATE"} KEY-----\n${body(64)}\n-----END PRIVATE KEY-----`],
];

test("each kind is found, and masked whole", () => {
  for (const [kind, text] of FINDS) assert.equal(masked(`See ${text}, then go.`, DETECTORS), `See [${kind}], then go.`);
  assert.deepEqual(masked({ password: "Winter-2026!", phone: 4155550132 }, DETECTORS), {
    password: "[password]",
    phone: "[phone]",
  });
});

test("a timestamp that passes Luhn, a date and a version are neither cards nor phone numbers", () => {
  const timestamp = 1700000000004;
  const luhn = [...String(timestamp)]
    .reverse()
    .map((digit, i) => (i % 2 ? [0, 2, 4, 6, 8, 1, 3, 5, 7, 9][digit] : Number(digit)));
  assert.equal(luhn.reduce((sum, digit) => sum + digit) % 10, 0);
  for (const value of [
    timestamp,
    `at ${timestamp}`,
    "2026-12-25",
    "25.12.2026",
    "+2026-12-25 10",
    "12/25/2026 10:30",
    "1.22.333",
    "v10.200.3000",
    "version 4.0.30.19",
  ]) {
    assert.equal(holds("pii(args)", { value }), false, value);
  }
});

test("a wrong checksum or an unissued number is no find", () => {
  for (const value of [
    "4111 1111 1111 1112",
    "DE88 3704 0044 0532 0130 00",
    "666-22-8174",
    "256.1.1.1",
    "sk-your-key-goes-here-123456A",
  ]) {
    assert.equal(holds("pii(args) || secrets(args)", { value }), false, value);
  }
});

test("a UUID whose groups have an IBAN's check digits is no IBAN, and an IBAN beside one is found", () => {
  for (const id of ["ba644b7a-5521-4335-a429-bb16a301fb41", "d98487f2-70cc-4d8d-be36-be554befe100"]) {
    assert.equal(masked(`${id} BE68539007547034 ${id}`, DETECTORS), `${id} [iban] ${id}`);
  }
});

test("a second argument narrows a scan to some kinds", () => {
  const answers = ['"email"', '["card", "email"]', '"card"'].map((kinds) => holds(`pii(args, ${kinds})`, { to: MAIL }));
  assert.deepEqual([...answers, holds("secrets(args)", { to: MAIL })], [true, true, false, false]);
});

class Private {
  #to = MAIL;
  toJSON() {
    return { to: this.#to };
  }
}

test("a scan reaches into whatever holds text, and a mask leaves none of it", () => {
  for (const value of [
    { a: [{ b: [MAIL] }] },
    { [MAIL]: 1 },
    new Map([["to", new Set([MAIL])]]),
    new HumanMessage({ content: [{ type: "text", text: MAIL }] }),
    new AIMessage({ content: "", tool_calls: [{ name: "mail", args: { to: MAIL } }] }),
    new Error("failed", { cause: new Error(MAIL) }),
    new URL(`https://x.test/?to=${MAIL}`),
    new Headers({ from: MAIL }),
    new Private(),
    Buffer.from(MAIL),
    JSON.stringify({ text: `Hello\n${MAIL}` }),
    "ａｎｎ＠ｃｏｒｐ．ｔｅｓｔ",
  ]) {
    const hidden = masked(value, DETECTORS);
    assert.deepEqual([holdsAny(value, DETECTORS), holdsAny(hidden, DETECTORS)], [true, false], String(value));
  }
});

test("a mask keeps classes, clean parts and every key", () => {
  const clean = { when: new Date(0), bytes: Buffer.from("fine") };
  const hidden = masked({ message: new AIMessage(MAIL), clean, by: { [MAIL]: 1, "bob@corp.test": 2 } }, DETECTORS);
  assert.deepEqual([AIMessage.isInstance(hidden.message), hidden.message.text], [true, "[email]"]);
  assert.equal(hidden.clean, clean);
  assert.deepEqual(hidden.by, { "[email]": 1, "[email] 2": 2 });
});

test("what cannot be scanned fails the check", () => {
  const deep = Array.from({ length: 300 }).reduce((inner) => [inner], []);
  for (const value of [
    new ReadableStream(),
    new Blob([MAIL]),
    Promise.resolve(MAIL),
    [MAIL].values(),
    deep,
    "x".repeat(17e6),
  ]) {
    assert.match(holds("pii(args)", { value }), /could not be checked/);
  }
  const circle = { to: MAIL };
  circle.self = circle;
  assert.equal(holds("pii(args)", circle), true);
  assert.throws(() => masked(circle, DETECTORS), /circular/);
});

test("no find outlives a mask, whatever stands around it", () => {
  const piece = fc.constantFrom(...FINDS.map(([, text]) => text), "hello", "2026-12-25", "{}", "→");
  const text = fc.array(fc.tuple(piece, fc.constantFrom(", ", "; ", "\n\n", '" "', " and ")), { maxLength: 8 });
  const check = (parts) => {
    const hidden = masked(parts.flat().join(""), DETECTORS);
    for (const [, find] of FINDS) assert.ok(!hidden.includes(find.slice(2, -1)), hidden);
  };
  fc.assert(fc.property(text, check), { seed: 3, numRuns: 200 });
});

test("a scan ends on long runs of what nearly matches", () => {
  for (const unit of [
    "1",
    "1 ",
    "1-",
    "1.",
    "a",
    "a@",
    "@a.",
    "%40",
    "+1 ",
    "sk-",
    "eyJ",
    "://a:",
    "2001:",
    "phone ",
    "password=",
  ]) {
    assert.deepEqual([...findIn(unit.repeat(200_000 / unit.length), DETECTORS)], [], unit);
  }
});
