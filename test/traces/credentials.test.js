import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { capturer, loadPolicy } from "../support/internals.js";
import { workplace } from "../support/workplace.js";
import { CREDENTIALS, HARMLESS, quoted, quotings, S } from "./credential-cases.js";

const settings = loadPolicy({ version: 1, agent: "a", capture: { fields: true, bytes: 65_536 } }).capture;
const capture = (value) => capturer(settings)("args", value);

test("a credential is known by its flag, header, label or place in a URL, however often it was quoted", () => {
  const wrong = CREDENTIALS.flatMap(quotings)
    .map((given) => [given, JSON.stringify(capture(given))])
    .filter(([, kept]) => kept.includes(S) || !kept.includes("kept") || !kept.includes('"mark":"redacted"'));
  assert.deepEqual(wrong, []);
});

test("a browser's cookie and an encoded name and password need no label", () => {
  const cookie = { name: "sid", value: S, httpOnly: true };
  assert.deepEqual(capture([cookie, `Basic ${btoa("a:b")}`]).value, [
    { ...cookie, value: "[redacted]" },
    "Basic [redacted]",
  ]);
});

test("what only looks like one is kept whole", () => {
  const given = HARMLESS.flatMap(quotings);
  assert.deepEqual(
    given.map((value) => capture(value).value),
    given,
  );
});

test("no text takes longer to clean than its length accounts for", () => {
  const units = ["curl ", 'curl "', "curl -u ", "curl '\" ", '\\"', "\\", "[", '["a",', "(a", "( ", " ", "a", "-a "];
  units.push(
    "token:",
    "x token: ",
    "token=",
    'token="',
    "token: [",
    "<token>",
    "name:token ",
    'value:"',
    "://a:",
    "\n",
  );
  units.push('token":{', 'token":[{"a":', 'user:"', "curl a&", "'a \\'token\":['");
  const cost = (text) => {
    const before = process.cpuUsage();
    capture(text);
    // Only the sum is exact. The system splits it by samples, so a short call's own part can be zero.
    const { user, system } = process.cpuUsage(before);
    return user + system;
  };
  for (const unit of units) {
    const text = (length) => `curl ["${unit.repeat(length / unit.length)}`;
    const [short, long] = [cost(text(4000)), cost(text(64_000))];
    assert.ok(long < 64 * short + 100_000, `${unit}: ${short} and ${long} µs`);
  }
});

test("no file in the state folder holds a credential of an action or a span", async (t) => {
  const place = workplace(t);
  const cord = await place.open({ agent: "a", rules: [{ allow: "*" }], capture: true, loops: "off" });
  await cord.run(async (run) => {
    await run.tool("shell", CREDENTIALS, () => quoted(CREDENTIALS));
    await run.span("chain", "plan", CREDENTIALS, () => CREDENTIALS);
  });
  const files = readdirSync(place.env.KILLCORD_HOME, { recursive: true, withFileTypes: true });
  const stored = files.filter((file) => file.isFile()).map((file) => readFileSync(join(file.parentPath, file.name)));
  assert.deepEqual(
    ["kept.test", S].map((text) => stored.some((bytes) => bytes.includes(text))),
    [true, false],
  );
});
