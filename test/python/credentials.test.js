// A Python agent without Node redacts what it captures as TypeScript does. The values are read off the wire.
import assert from "node:assert/strict";
import { once } from "node:events";
import { it } from "node:test";
import fc from "fast-check";
import { WebSocketServer } from "ws";
import { capturer, loadPolicy } from "../support/internals.js";
import { needsPython, startPython } from "../support/python.js";
import { workplace } from "../support/workplace.js";
import { CREDENTIALS, HARMLESS, quotings, S } from "../traces/credential-cases.js";
import { play } from "./recorded.js";

const body = (length) => "a1B2c3D4e5F6g7H8i9J0".repeat(9).slice(0, length);
const encoded = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");

/** Known by their form, each beside something that only resembles it. */
const FORMS = [
  `AKIA${"QWERTY234567ABCD"} AKIA${"IOSFODNN7EXAMPLE"}`,
  `ghp_${body(36)} ｇｈｐ＿${body(36)} a\\nghp_${body(36)} ghp_${"x".repeat(36)}`,
  `sk-proj-${body(60)} sk-${"0a".repeat(16)} sk-learn-is-a-library-for-python sk-ant-api03-${body(60)}`,
  `kca_${body(32)} kca_${body(32).toLowerCase()} sk_live_${body(24)} xoxb-1${body(20)}`,
  `-----BEGIN ${"PRIVATE"} KEY-----\n${body(64)}\n-----END PRIVATE KEY-----`,
  [{ alg: "HS256" }, { not: "a header" }].map((head) => `${encoded(head)}.${encoded({ sub: "ada" })}.${body(20)}`),
  `Bearer ${body(20)} Bearer of-very-good-tidings Basic ${btoa("a:b")} Basic maths`,
  "The password is Winter-2026! but the secret is form.secret1 and a passphrase is two_words1",
  `[default]\r\nsecret = ${S}\r\nrequirepass:\u00a0${S}\r\nx = 😀 token=${S}`,
  { name: "sid", value: 12, httpOnly: true, token: true, [`ghp_${body(36)}`]: null },
];

const PIECES = [...CREDENTIALS, ...HARMLESS, ...FORMS].filter((value) => typeof value === "string");
const piece = fc.tuple(fc.constantFrom(...PIECES), fc.nat(30), fc.nat(90)).map(([text, a, b]) => text.substr(a, b));
const spliced = fc.array(piece, { minLength: 2, maxLength: 3 }).map((pieces) => pieces.join("").toWellFormed());

const SCRIPT = `
import json, killcord

def redact(text, key):
    assert text != "FAIL"
    return text.replace("Ann", "#")

with open("cases.json", encoding="utf8") as file:
    cases, policy = json.load(file)
with killcord.run(policy=policy, redact=redact) as run:
    for case in cases[:-1]:
        with run.span("retriever", "find", case):
            pass
    run.tool("look", cases[-1], lambda: cases[-1])
`;

/** What the server received of each case, and what TypeScript makes of it. The last case is a tool's call and result. */
async function captured(t, cases, capture) {
  const policy = { version: 1, agent: "support", rules: [{ allow: "*" }], capture };
  const place = workplace(t);
  place.write("cases.json", JSON.stringify([cases, policy]));
  const { server, messages } = await play(t, SCRIPT, { place });
  const redact = (text) => (text === "FAIL" ? assert.fail() : text.replaceAll("Ann", "#"));
  const inTypeScript = capturer(loadPolicy(policy).capture, redact);
  const sent = messages.map((text) => JSON.parse(text)).filter(({ op }) => op === "begin" || op === "admit");
  const records = await server.ledger.records({ content: true });
  return {
    wire: messages.join("\n"),
    sent: sent.map((message) => message.captured),
    stored: records.flatMap((record) => record.captured ?? []),
    expected: cases.map((value) => inTypeScript("args", value)),
  };
}

const CALL = { to: "Ann", headers: { Authorization: S }, note: `curl -u ada:${S} a.test` };

it("Python sends of each captured value exactly what TypeScript keeps", needsPython(), async (t) => {
  const cases = [...CREDENTIALS, ...HARMLESS, ...FORMS].flatMap(quotings);
  cases.push(...fc.sample(spliced, { seed: 3, numRuns: 200 }), { a: "FAIL", b: "private" }, null, CALL);
  const { sent, stored, expected } = await captured(t, cases, true);
  for (const [index, given] of cases.entries()) assert.deepEqual([given, sent[index]], [given, expected[index]]);
  assert.deepEqual(stored, [expected.at(-1), expected.at(-1)]);
});

it("no part of a secret leaves Python, where it is picked or lies across the cut", needsPython(), async (t) => {
  const long = [...Array(40).keys()].map((at) => `${"x".repeat(220 + at)} ghp_${body(36)} ${"y".repeat(9000)}`);
  const cases = [...long, Array(600).fill(`token=${S}`)].map((note) => ({ note, other: "unpicked" }));
  const fields = ["args.note", "args.headers.Authorization", "args.to", "result"];
  const { wire, sent, stored, expected } = await captured(t, [...cases, CALL], { fields, bytes: 256 });
  assert.doesNotMatch(wire, /swordfish|ghp_a|a1B2c3D4|"Ann"|unpicked/);
  assert.deepEqual(new Set(sent.slice(0, -1).map(({ mark }) => mark)), new Set(["truncated"]));
  assert.deepEqual(stored[0], expected.at(-1));
});

it("Python stops searching a value that is full of long secrets", needsPython(), async (t) => {
  const cases = [Array(20).fill(`password=${"a1".repeat(15_000)}`), CALL];
  const { sent } = await captured(t, cases, true);
  assert.deepEqual(sent[0], { mark: "truncated", value: Array(10).fill("password=[redacted]") });
});

const WITHOUT_PATTERNS = `
import killcord
for _ in range(3):
    try:
        with killcord.run(policy={"agent": "support", "rules": [{"allow": "*"}], "capture": True}) as run:
            run.tool("look", {"token": "swordfish"}, lambda: print("ran"))
    except killcord.Unavailable as error:
        print(error)
`;

it("Python sends nothing to a server that gives it no patterns", needsPython(), async (t) => {
  const answers = [{ error: { kind: "input", reason: "Unknown." } }, { answer: null }, { answer: { billing: "" } }];
  const [server, asked] = [new WebSocketServer({ host: "127.0.0.1", port: 0 }), []];
  t.after(() => server.close());
  server.on("connection", (socket) =>
    socket.on("message", (text) => {
      const { id, op } = JSON.parse(text);
      asked.push(op);
      socket.send(JSON.stringify({ id, ...answers[asked.length - 1] }));
    }),
  );
  await once(server, "listening");
  const place = workplace(t);
  const named = { KILLCORD_URL: `http://127.0.0.1:${server.address().port}`, KILLCORD_KEY: "key" };
  const env = { ...place.env, ...named, PATH: "", KILLCORD_BIN: "" };
  const { stdout, stderr } = await startPython(t, ["-c", WITHOUT_PATTERNS], { env, cwd: place.folder }).done;
  assert.match(stdout, /^(.*sent no patterns for redaction.*\n){3}$/, stderr);
  assert.deepEqual(asked, ["patterns", "patterns", "patterns"]);
});
