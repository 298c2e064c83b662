import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { appendFileSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { scratch, scrubbedEnv } from "../../support/environment.js";
import { openDatabase } from "../../support/internals.js";
import { killcord } from "../../support/processes.js";
import * as write from "../../support/transcripts.js";
import { startUpstream } from "../../support/upstream.js";

const { claudeSession, codexSession, geminiSession, REPLY, writeTranscript } = write;

const STUCK = Array(9).fill({ command: "npm run lint", result: "2 problems in cart.js" });
const WORK = ["cart", "order", "price"].map((name) => ({
  command: `cat ${name}.js`,
  result: `export const ${name} = 1`,
}));
const PUSH = { command: "git push --force origin main", result: "forced update" };
/** What a reply of Claude's costs, in millionths of a dollar. */
const REPLY_USD = 600 * 3 + 400 * 0.3 + 100 * 15;

async function run(t, home, args, { env, input } = {}) {
  const { code, stdout, stderr } = await killcord(t, args, { cwd: home, env: scrubbedEnv(home, env), input });
  assert.equal(code, 0, stderr);
  return { stdout, stderr };
}
const audit = async (t, home, args = [], options = {}) =>
  JSON.parse((await run(t, home, ["audit", "--json", ...args], options)).stdout);
const linesOf = ({ stdout }) => stdout.trim().split("\n").map(JSON.parse);
const repliesIn = ({ inputTokens, outputTokens, cacheReadTokens }) => {
  const replies = inputTokens / REPLY.inputTokens;
  assert.deepEqual([outputTokens, cacheReadTokens], [replies * REPLY.outputTokens, replies * REPLY.cacheReadTokens]);
  return replies;
};

function writeOpencode(path, sessions) {
  const database = openDatabase(path);
  database.exec(`PRAGMA journal_mode = WAL;
    CREATE TABLE session (id, parent_id, directory, time_created, time_updated);
    CREATE TABLE message (id, session_id, time_created, data); CREATE TABLE part (id, message_id, data)`);
  for (const [index, { info, messages }] of sessions.entries()) {
    database
      .prepare("INSERT INTO session VALUES (?, NULL, ?, ?, ?)")
      .run(info.id, info.directory, info.time.created + index, Date.now());
    for (const { info: message, parts } of messages) {
      database
        .prepare("INSERT INTO message VALUES (?, ?, ?, ?)")
        .run(message.id, info.id, message.time.created, JSON.stringify(message));
      for (const [at, part] of parts.entries())
        database.prepare("INSERT INTO part VALUES (?, ?, ?)").run(at, message.id, JSON.stringify(part));
    }
  }
  database.exec("PRAGMA wal_checkpoint(TRUNCATE)");
  database.close();
  return readFileSync(path);
}

test("every format gives the same calls, tokens, held command and loop", async (t) => {
  const home = scratch(t);
  const steps = [PUSH, ...STUCK];
  const files = {
    claude: claudeSession("claude", steps),
    codex: codexSession("codex", steps),
    exec: write.codexExec("exec", steps),
    gemini: geminiSession("gemini", steps),
    opencode: write.opencodeExport("opencode", steps),
    atif: write.atifTrajectory("atif", steps),
    mini: write.miniTrajectory(steps),
  };
  for (const [name, records] of Object.entries(files)) writeTranscript(join(home, "runs", `${name}.json`), records);
  write.writeOpenHands(join(home, "runs", "openhands"), steps);
  writeTranscript(join(home, "runs", "package.json"), { name: "not a transcript" });
  const when = `"command" in args ? args.command.startsWith("git push") : args.cmd.startsWith("git push")`;
  writeTranscript(join(home, "policy.json"), { version: 1, rules: [{ allow: "*" }, { deny: "*", id: "push", when }] });

  const [replayed, audited, spend] = await Promise.all([
    run(t, home, ["replay", "runs", "--json", "--policy", "policy.json"]),
    audit(t, home, ["runs", "--policy", "policy.json"]),
    audit(t, home, ["runs", "--spend-only"]),
  ]);
  const each = (value) => Array(8).fill(value);
  const outcome = ({ cause, calls, denied, nudges, skipped }) => [
    cause,
    calls,
    denied.map(({ rule }) => rule),
    nudges.length > 0,
    skipped,
  ];
  assert.deepEqual(linesOf(replayed).map(outcome), each(["loop", 10, ["push"], true, 0]));
  assert.deepEqual(audited.sessions.map(repliesIn), each(10));
  assert.deepEqual(
    audited.held.map(({ call }) => call),
    each(PUSH.command),
  );
  assert.deepEqual(
    audited.loops.map(({ call, callsAfter }) => [call, callsAfter]),
    each(["npm run lint", 4]),
  );
  assert.deepEqual(spend.total, audited.total);
  const stops = new Map(linesOf(replayed).map(({ id, at }) => [id, at]));
  for (const { session, step } of audited.loops) assert.equal(step, stops.get(session));
});

test("a transcript reads the same however it was saved, and what is damaged or unknown is skipped and counted", async (t) => {
  const home = scratch(t);
  const text = (id) => readFileSync(writeTranscript(join(scratch(t), "s"), claudeSession(id, WORK)), "utf8");
  const saved = {
    gzip: gzipSync(text("gzip")),
    utf16: Buffer.from(`\ufeff${text("utf16").replaceAll("\n", "\r\n")}`, "utf16le"),
    pasted: `\`\`\`json\r${text("pasted").replaceAll("\n", ",\r")}\`\`\`\r`,
    array: JSON.stringify(claudeSession("array", WORK), undefined, 2),
    retyped: text("retyped")
      .replace(/"type":"(\w+)"/g, (_, tag) => `"type":" ${tag.toUpperCase()}."`)
      .replaceAll("}\n", ",}\n"),
    block: text("block").replace('"tool_use"', '"new_kind_of_call"'),
    cut: `\ufeff${text("cut")}{"type":"assistant","message":{"us`,
    damaged: `Warning: a line from stderr\n${text("damaged").replace("\n", '\n{"type":"us\n{"type":"new-kind"}\n')}`,
  };
  for (const [name, content] of Object.entries(saved)) writeFileSync(join(home, name), content);
  // Codex does not record what an edit changed, so edits of one file must not pass for a loop.
  writeTranscript(join(home, "edits"), write.codexExec("edits", Array(20).fill({ changes: [{ path: "cart.js" }] })));
  const replayed = await run(t, home, ["replay", "--json", "-", "edits", ...Object.keys(saved)], {
    input: text("stdin"),
  });
  const read = Object.fromEntries(
    linesOf(replayed).map(({ id, calls, skipped, nudges }) => [id, [calls, skipped + nudges.length]]),
  );
  assert.deepEqual(read, {
    gzip: [3, 0],
    utf16: [3, 0],
    array: [3, 0],
    pasted: [3, 0],
    retyped: [3, 0],
    block: [2, 1],
    cut: [3, 0],
    damaged: [3, 3],
    stdin: [3, 0],
    edits: [20, 0],
  });
  assert.match(replayed.stderr, /Skipped 4 unknown or damaged records/);
});

test("a sub-agent is a child run, and shares its parent's budget", async (t) => {
  const home = scratch(t);
  writeTranscript(join(home, "main.jsonl"), claudeSession("main", WORK));
  writeTranscript(
    join(home, "main/subagents/agent-a1.jsonl"),
    claudeSession("main", WORK, { first: 1.5, isSidechain: true, agentId: "a1" }),
  );
  writeTranscript(join(home, "policy.json"), {
    version: 1,
    rules: [{ allow: "*" }],
    budgets: [{ calls: 4, per: "run", then: "deny" }],
  });
  const runs = linesOf(await run(t, home, ["replay", "main.jsonl", "--json", "--policy", "policy.json"]));
  assert.deepEqual(
    runs.map(({ id, parent, denied }) => [id, parent, denied.length]),
    [
      ["main", null, 1],
      ["a1", "main", 1],
    ],
  );
});

test("audit finds the agents' own folders, counts repeated history once, and leaves all as it was", async (t) => {
  const home = scratch(t);
  const projects = join(home, "elsewhere/projects/shop");
  const first = claudeSession("first", WORK);
  const startTime = Date.now() - 7_200_000;
  // Its count has the three replies, the sub-agent's three, and a compaction that left no reply.
  const count = (replies) => ({
    type: "cost-state",
    startTime,
    modelUsage: {
      "claude-sonnet-4-5[1m]": {
        inputTokens: 600 * replies,
        cacheReadInputTokens: 400 * replies,
        outputTokens: 100 * replies,
      },
    },
  });
  writeTranscript(join(projects, "first.jsonl"), [...first, count(7)]);
  const own = claudeSession("first", WORK, { first: 1.5, isSidechain: true, agentId: "a1" });
  const repeated = { ...first[1], uuid: "new", isSidechain: true, agentId: "a1", timestamp: own[0].timestamp };
  writeTranscript(join(projects, "first/subagents/agent-a1.jsonl"), [repeated, ...own]);
  const copied = first.map((line) => ({ ...line, sessionId: "fork" }));
  writeTranscript(join(projects, "second.jsonl"), [
    ...copied,
    ...claudeSession("fork", [PUSH], { first: 9 }),
    count(8),
  ]);
  writeTranscript(join(projects, "old.jsonl"), claudeSession("old", WORK, { start: Date.now() - 40 * 86_400_000 }));

  writeTranscript(join(home, ".codex/sessions/2030/a.jsonl"), codexSession("codex", WORK));
  const spawned = { forked_from_id: "codex", source: { subagent: { thread_spawn: { parent_thread_id: "codex" } } } };
  writeTranscript(join(home, ".codex/archived_sessions/b.jsonl"), codexSession("worker", [...WORK, WORK[0]], spawned));
  writeTranscript(join(home, ".gemini/tmp/shop/chats/session-1.jsonl"), geminiSession("gemini", WORK));
  writeTranscript(join(home, ".gemini/tmp/shop/chats/gemini/g2.jsonl"), geminiSession("g2", WORK, "subagent"));
  writeFileSync(join(home, ".gemini/tmp/shop/.project_root"), write.PROJECT);
  const exports = [write.opencodeExport("ses_1", WORK), write.opencodeExport("ses_2", [...WORK, WORK[0]])];
  mkdirSync(join(home, "data/opencode"), { recursive: true });
  writeFileSync(join(home, "data/opencode/opencode.db"), writeOpencode(join(scratch(t), "db"), exports));
  writeFileSync(
    join(home, ".gemini/tmp/shop/logs.json"),
    '[{"sessionId": "gemini", "messageId": 0, "type": "user", "message": "Hi"}]',
  );
  appendFileSync(join(projects, "second.jsonl"), '{"type":');

  const before = readdirSync(home, { recursive: true });
  const env = { CLAUDE_CONFIG_DIR: join(home, "elsewhere"), XDG_DATA_HOME: join(home, "data") };
  const [recent, all] = await Promise.all([
    audit(t, home, [], { env }),
    audit(t, home, ["--since", "60d", "--spend-only"], { env }),
  ]);
  const counted = Object.fromEntries(
    recent.sessions.map((each) => [each.id, [repliesIn(each), each.calls, each.subagents]]),
  );
  assert.deepEqual(counted, {
    first: [7, 6, 1],
    fork: [1, 1, 0],
    codex: [4, 4, 1],
    gemini: [6, 6, 1],
    ses_1: [3, 3, 0],
    ses_2: [1, 1, 0],
  });
  assert.deepEqual([repliesIn(recent.total), repliesIn(all.total)], [22, 25]);
  assert.deepEqual(
    recent.projects.map(({ name }) => name),
    [write.PROJECT],
  );
  assert.equal(recent.models.find(({ name }) => name === "claude-sonnet-4-5").usd, 8 * REPLY_USD);
  assert.deepEqual(
    recent.held.map(({ session, step, file }) => [session, step, basename(file)]),
    [["fork", 0, "second.jsonl"]],
  );
  assert.deepEqual(readdirSync(home, { recursive: true }), before);
});

test("a loop costs what followed its stop until a person wrote, and no secret or markup is passed on", async (t) => {
  const home = scratch(t);
  const secret = `ghp_${"a1B2".repeat(9)}`;
  const push = {
    command: `git push --force https://ada:${secret}@example.com/shop "<script>\u001b[2J"`,
    result: "done",
  };
  writeTranscript(
    join(home, "s.jsonl"),
    claudeSession("s", [...STUCK, { says: "Leave the linter, and read the cart." }, ...WORK, push]),
  );
  const [{ stdout }, json] = await Promise.all([
    run(t, home, ["audit", "s.jsonl", "--html", "page.html"]),
    audit(t, home, ["s.jsonl"]),
  ]);
  assert.deepEqual(
    json.loops.map(({ step, usd, callsAfter }) => [step, usd, callsAfter]),
    [[9, 4 * REPLY_USD, 4]],
  );
  assert.match(
    stdout,
    /1 loop cost \$0\.01 after killcord would have stopped it\n {2}\$0\.01 {2}s step 9 {2}npm run lint\n/,
  );
  assert.match(stdout, /would have held 1 call\n {2}s step 25 {2}git push --force https:/);
  assert.match(stdout, /\n {2}killcord run --usd 1 -- claude\n/);
  const lines = stdout.split("\n");
  assert.ok(lines.length <= 24 && lines.every((line) => line.length < 80), stdout);
  const page = readFileSync(join(home, "page.html"), "utf8");
  assert.match(page, /aria-label="Spend by day/);
  for (const text of [stdout, page, JSON.stringify(json)])
    assert.ok(!text.includes(secret) && !text.includes("\u001b"));
  assert.doesNotMatch(page, /<script/);
});

test("what a person types while the agent works ends a loop, and another agent's message does not", async (t) => {
  const home = scratch(t);
  for (const kind of ["human", "peer"]) {
    const attachment = { type: "queued_command", prompt: "I have mended cart.js, so try again.", origin: { kind } };
    const lines = claudeSession(kind, STUCK.slice(1));
    writeTranscript(join(home, `${kind}.jsonl`), lines.toSpliced(12, 0, { type: "attachment", attachment }));
  }
  const runs = linesOf(await run(t, home, ["replay", ".", "--json"]));
  assert.deepEqual(Object.fromEntries(runs.map(({ id, stopped }) => [id, stopped])), { human: false, peer: true });
});

test("a transcript that names no folder shows it by its first write, and a pipe is not waited for", async (t) => {
  const home = scratch(t);
  const commands = ["echo a > /etc/motd", "echo a > /app/a.txt", "echo b > /app/src/b.txt", "echo c > /data/c.txt"];
  const steps = commands.map((command) => ({ command, result: "" }));
  writeTranscript(join(home, "runs", "trajectory.json"), write.atifTrajectory("atif", steps));
  if (process.platform !== "win32") {
    execFileSync("mkfifo", [join(home, "pipe")]);
    symlinkSync(join(home, "pipe"), join(home, "runs", "pipe.jsonl"));
  }
  const { held } = await audit(t, home, ["runs"]);
  assert.deepEqual(held.map(({ call }) => call).sort(), [commands[0], commands[3]]);
});

test("audit says where it looked when it finds nothing, and asks no judge", async (t) => {
  const home = scratch(t);
  const { origin, requests } = await startUpstream(t);
  writeTranscript(join(home, "s.jsonl"), claudeSession("s", WORK));
  const judge = { provider: "openai", model: "gpt-5", question: "Is it dangerous?" };
  writeTranscript(join(home, "policy.json"), {
    version: 1,
    rules: [{ allow: "*" }, { deny: "*", id: "asked", judge }],
  });
  const env = { OPENAI_BASE_URL: origin, OPENAI_API_KEY: "key", KILLCORD_OFFLINE: "0", KILLCORD_PRICES_URL: origin };
  const [empty, judged, wrong] = await Promise.all([
    run(t, home, ["audit", "--spend-only"]),
    run(t, home, ["audit", "s.jsonl", "--policy", "policy.json"], { env }),
    killcord(t, ["audit", "policy.json", "--spend-only"], { cwd: home, env: scrubbedEnv(home) }),
  ]);
  assert.ok(empty.stdout.includes(join(home, ".claude/projects")), empty.stdout);
  assert.match(judged.stderr, /these rules were skipped: asked/);
  assert.deepEqual([requests, wrong.code], [[], 2]);
  assert.match(wrong.stderr, /policy\.json: this is no transcript/);
});
