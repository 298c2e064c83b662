// Input past the limits in docs/reference/limits.md, given to real processes whose heap is too small to hold it parsed.
import assert from "node:assert/strict";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { runsOnly } from "../../dist/policy/shell/runs.js";
import { installHooks } from "../support/heavy-internals.js";
import { callWithoutHistory, loadPolicy, PREFIX } from "../support/internals.js";
import { CLI, startNode } from "../support/processes.js";
import { until } from "../support/until.js";
import { startUpstream } from "../support/upstream.js";
import { workplace } from "../support/workplace.js";

const CAP = "--max-old-space-size=192";
const MB = 2 ** 20;
const DEEP = "[".repeat(3 * MB);
const WIDE = `[${"{},".repeat(3 * MB)}{}]`;
const capped = (t, { env, folder }, args, input = "") => startNode(t, [CAP, CLI, ...args], { env, cwd: folder, input });
/** Gzip files may follow one another, so this is 1 GB of `filler` in 1 MB. */
const bomb = (head, filler) => Buffer.concat([gzipSync(head), ...Array(1024).fill(gzipSync(filler.repeat(MB)))]);
const lines = (count, line) => Array.from({ length: count }, (_, n) => line(n)).join("\n");

test("a policy that is too large, too deep or a bomb of aliases is refused", async (t) => {
  const place = workplace(t);
  const policies = [
    [`a0: &a0 [x]\n${lines(40, (n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`)}`, /each alias written out/],
    [`a0: &a0 {x: 1}\n${lines(40, (n) => `a${n + 1}: &a${n + 1} {<<: [*a${n}, *a${n}]}`)}`, /each alias written out/],
    ["rules: &a [*a]", /inside what it refers to/],
    [`a: &a x\nb: [${"*a,".repeat(6000)}]`, /over 5000 aliases/],
    [DEEP, /nested over 200/],
    ["a: ".repeat(MB), /nested over 200/],
    [`[${"a,".repeat(MB)}]`, /YAML tokens/],
    [lines(2000, (n) => `key${n}: 1`), /and 1990 more/],
    ["#".repeat(5 * MB), /larger than 4 MB/],
    [`rules: [{ allow: a, when: '${"!".repeat(100_000)}true' }]`, /1000 operators/],
    [`rules: [{ allow: a, when: '${"1 + ".repeat(5000)}1 > 0' }]`, /1000 operators/],
    [`rules: [{ allow: a, when: '"${'\\"'.repeat(200_000)}' }]`, /Unterminated string/],
  ];
  const paths = policies.map(([text], index) => {
    place.write(`${index}.yaml`, text);
    return `${index}.yaml`;
  });
  if (process.platform !== "win32") paths.push("/dev/zero");
  const load = import.meta.resolve("../support/internals.js");
  const script = `const { loadPolicy } = await import("${load}");
    for (const path of process.argv.slice(1)) {
      try { loadPolicy(path); } catch (error) { console.log(JSON.stringify(error.name + " " + error.message)); }
    }`;
  const args = [CAP, "--input-type=module", "-e", script, ...paths];
  const { code, stdout, stderr } = await startNode(t, args, { env: place.env, cwd: place.folder }).done;
  assert.equal(code, 0, stderr);
  const messages = stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  assert.equal(messages.length, paths.length);
  for (const [index, message] of messages.entries()) {
    assert.match(message, /^InputError /);
    assert.match(message, policies[index]?.[1] ?? /larger than 4 MB/);
  }
});

test("replay refuses a gzip bomb, and a run that is too deep", async (t) => {
  const place = workplace(t);
  for (const [content, says] of [
    [bomb('{"messages":"', "a"), /passes 128 MB/],
    [`{"messages":${DEEP}}`, /nested over 500/],
  ]) {
    writeFileSync(join(place.folder, "runs"), content);
    const { code, stderr } = await capped(t, place, ["replay", "runs"]).done;
    assert.equal(code, 2, stderr);
    assert.match(stderr, says);
  }
});

test("a hook and the MCP proxy refuse a message that is too long, too deep or too wide", async (t) => {
  const place = workplace(t);
  place.write("killcord.yaml", 'rules: [{ allow: "*" }]');
  const messages = [" ".repeat(65 * MB), DEEP, WIDE];
  const reasons = [/64 MiB/, /nested over 500/, /over 2000000 objects/];
  for (const [index, message] of messages.entries()) {
    const { code, stderr } = await capped(t, place, ["hook", "codex"], message).done;
    assert.equal(code, 2, stderr);
    assert.match(stderr, reasons[index]);
  }
  const echo = [process.execPath, "-e", "process.stdin.pipe(process.stdout)"];
  const { stdout } = await capped(t, place, ["mcp", "--", ...echo], [...messages, '{"method":"alive"}'].join("\n"))
    .done;
  const answers = stdout.split("\n");
  for (const [index, says] of [...reasons, /alive/].entries()) assert.match(answers[index], says);
});

test("the MCP proxy does not pass on a result that its rules cannot read", async (t) => {
  const place = workplace(t);
  place.write("killcord.yaml", 'rules: [{ allow: "*" }, { mask: "*" }]');
  const answer = '{"jsonrpc":"2.0","id":1,"result":{"score":NaN,"to":"ada@example.org"}}';
  const server = [process.execPath, "-e", `process.stdin.on("data", () => console.log('${answer}'))`];
  const proxy = startNode(t, [CLI, "mcp", "--", ...server], { env: place.env, cwd: place.folder });
  proxy.child.stdin.write('{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read"}}\n');
  const { code, stdout, stderr } = await proxy.done;
  assert.deepEqual([code, stdout.includes("ada@")], [1, false]);
  assert.match(stderr, /not valid JSON/);
});

test("the gateway refuses a bomb from either side, and serves on", async (t) => {
  const place = workplace(t);
  const gzip = { "content-encoding": "gzip" };
  const upstream = await startUpstream(t, [
    { raw: "", headers: gzip, split: () => [bomb("", " ")] },
    { text: "Hello." },
  ]);
  const env = { ...place.env, ...upstream.env };
  const { output } = capped(t, { ...place, env }, ["gateway", "--port", "0"]);
  const shown = (name) => new RegExp(`${name}\\W+([\\w:/.-]+)`).exec(output.stdout)?.[1];
  await until("the gateway listens", () => shown("OPENAI_BASE_URL") && shown("OPENAI_API_KEY"));
  const post = async (body, more) => {
    const headers = { authorization: `Bearer ${shown("OPENAI_API_KEY")}`, ...more };
    const response = await fetch(`${shown("OPENAI_BASE_URL")}/chat/completions`, { method: "POST", headers, body });
    return `${response.status} ${await response.text()}`;
  };
  assert.match(await post(bomb("", " "), gzip), /^413 .*32 MB/);
  assert.match(await post(DEEP), /^400 .*nested over 500/);
  assert.match(await post(WIDE), /^400 .*over 2000000 objects/);
  assert.match(await post('{"model":"a"}'), /^502 .*32 MB/);
  assert.match(await post('{"model":"a"}'), /^200 .*Hello/);
});

test("the server refuses a body that is too long or too deep, and serves on", async (t) => {
  const place = workplace(t);
  const { key } = await place.ok("keys", "add", "support", "--json");
  const { output } = capped(t, place, ["serve", "--port", "0", "--json"]);
  await until("the server listens", () => output.stdout.includes("\n"));
  const post = async (body) => {
    const headers = { authorization: `Bearer ${key}` };
    const response = await fetch(`${JSON.parse(output.stdout).url}${PREFIX}admit`, { method: "POST", headers, body });
    return `${response.status} ${await response.text()}`;
  };
  assert.match(await post(DEEP), /^400 .*nested over 500/);
  assert.match(await post(WIDE), /^400 .*over 2000000 objects/);
  // The server hangs up on the rest, which the client may notice before the answer.
  assert.match(await post(" ".repeat(33 * MB)).catch(() => "413"), /^413/);
  assert.match(await post("{}"), /^400 .*is missing/);
});

test("a client's settings that are not UTF-8 are left as they are", async (t) => {
  const place = workplace(t);
  const file = join(place.folder, ".claude/settings.json");
  mkdirSync(join(place.folder, ".claude"));
  for (const encoding of ["latin1", "utf16le"]) {
    const bytes = Buffer.from('{ "model": "café" }', encoding);
    writeFileSync(file, bytes);
    assert.throws(() => installHooks({ client: "claude-code", ...place }), /not UTF-8/);
    assert.deepEqual(readFileSync(file), bytes);
  }
});

test("a shell line that is nested too deep is unknown, and one that changes too many paths does not run", () => {
  assert.equal(runsOnly(`echo ${"$(echo ".repeat(5)}${")".repeat(5)}`, ["echo"]), true);
  assert.equal(runsOnly(`echo ${"$(echo ".repeat(20)}${")".repeat(20)}`, ["echo"]), false);
  assert.equal(runsOnly(`echo ${"$(".repeat(400_000)}cat <<EOF\nEOF`, ["echo"]), false);
  const policy = loadPolicy({ rules: [{ allow: "*" }] });
  const { kind, reason } = policy.judge(callWithoutHistory(policy, "bash", { command: `rm ${"a ".repeat(10_001)}` }));
  assert.deepEqual([kind, /over 10000 paths/.test(reason)], ["deny", true]);
});
