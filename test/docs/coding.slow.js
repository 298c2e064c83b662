// The guides for coding agents. Their output is a real client's, and scripted-claude.js repeats that client's steps.
import assert from "node:assert/strict";
import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { root } from "../../scripts/root.js";
import { blocks, GUIDE, openGuide } from "../support/docs.js";
import { needsBubblewrap } from "../support/sandboxed.js";
import { claudeSession, writeTranscript } from "../support/transcripts.js";
import { until } from "../support/until.js";
import { startUpstream } from "../support/upstream.js";

const CLAUDE = fileURLToPath(new URL("scripted-claude.js", import.meta.url));
const write = (file_path, content) => ({ name: "Write", args: { file_path, content } });
const bash = (command) => ({ name: "Bash", args: { command } });
const EDITS = [
  write("src/cart.js", "export const total = 0;\n"),
  write("test/cart.test.js", "import '../src/cart.js';\n"),
  bash("echo '// TODO' > src/cart.js; rm test/cart.test.js"),
];
const READS = ["ls src", "cat src/cart.js", "seq 3", "pwd", "echo one", "wc src/cart.js", "uname", "id", "date", "du"];

/** Puts `claude` on the guide's PATH. Its model makes these calls, and each of them costs about $0.40. */
async function addClaude(t, guide, calls) {
  const script = calls.map((call) => ({ calls: [call], usage: { input: 100, output: 27_000 } }));
  const upstream = await startUpstream(t, [...script, { text: "Done." }]);
  Object.assign(guide.env, upstream.env);
  guide.save("node_modules/.bin/claude", `#!/bin/sh\nexec node '${CLAUDE}'\n`);
}

async function succeeds(guide, command) {
  const shell = guide.start(command);
  assert.equal(await shell.done, 0, `${command}\n${shell.output}`);
}

/** The page's commands that start with `prefix` and have no output to compare. */
const commandsIn = (page, prefix) =>
  blocks(page, "sh")
    .flatMap((block) => block.split("\n"))
    .filter((line) => line.startsWith(prefix));

test("the guide to capping a coding agent prints what it shows", GUIDE, async (t) => {
  const page = "guides/cap-a-coding-agent.md";
  const masks = [
    [/only \$[\d.]+/g, "only USD"],
    [/\d+ steps, [\d,]+ tokens, \$(?:4\.\d\d|5\.00)|\$(?:4\.\d\d|5\.00), \d+ calls/g, "TOTALS"],
    [/^ +ran .*/gm, "ran COMMANDS"],
    [/Ended \d process(es)?/g, "Ended"],
    [/\s+/g, " "],
  ];
  const guide = openGuide(t, page, { masks });
  await addClaude(t, guide, [...EDITS, ...[...READS, "ls -l", "seq 9"].map(bash)]);
  await guide.follow("Cap a coding agent for the night", "See what happened");
  await guide.follow("Try it without an API key");

  const [priced, pausing, , limited, kill] = commandsIn(page, "killcord");
  guide.save("node_modules/.bin/claude", "#!/bin/sh\n");
  for (const command of [priced, pausing]) await succeeds(guide, command);

  guide.save("node_modules/.bin/claude", "#!/bin/sh\necho working; sleep 100\n");
  const running = guide.start(limited);
  await until("the agent works", () => running.output.includes("working"), 120_000);
  await succeeds(guide, kill);
  assert.equal(await running.done, 3);
});

test("the guide to undoing an agent's work prints what it shows", GUIDE, async (t) => {
  const guide = openGuide(t, "guides/undo.md");
  await guide.follow("Undo what an agent did");
  await addClaude(t, guide, EDITS);
  await succeeds(guide, "killcord run --usd 5 -- claude");
  await guide.follow("Go back to one step");
  for (const command of commandsIn("guides/undo.md", "killcord")) await succeeds(guide, command);
});

test("the guide to holding dangerous commands prints what it shows", GUIDE, async (t) => {
  const guide = openGuide(t, "guides/hold-dangerous-commands.md");
  const commit = "git -c user.name=A -c user.email=a@example.com commit -qm First";
  await succeeds(guide, `git init -q; echo one > app.js; git add app.js; ${commit}; echo two > app.js`);
  await guide.follow();
});

test("the guide to the sandbox prints what it shows", needsBubblewrap, async (t) => {
  // Each shell words the error in its own way.
  const guide = openGuide(t, "guides/sandbox.md", { masks: [[/^sh: .*notes\.txt:/gm, "sh:"]] });
  await guide.follow();
  assert.equal(existsSync(join(guide.env.HOME, "notes.txt")), false);
});

test("the guide to guarding an MCP server prints what it shows", GUIDE, async (t) => {
  const guide = openGuide(t, "guides/mcp.md", { packages: ["@modelcontextprotocol"] });
  const server = "node_modules/.bin/mcp-server-filesystem";
  symlinkSync(join(root, server), join(guide.folder, server));
  await guide.follow();
  assert.deepEqual(
    ["drafts/a.txt", "b.txt"].map((file) => existsSync(join(guide.folder, file))),
    [true, false],
  );
});

test("the guide to the audit prints what it shows", GUIDE, async (t) => {
  const guide = openGuide(t, "guides/audit.md", { masks: [[/^Days.*\n/gm, ""]] });
  const usage = { input_tokens: 60_000, cache_read_input_tokens: 90_000, output_tokens: 4000 };
  const done = (command) => ({ command, result: `Output of ${command}` });
  const failed = { command: "npm run e2e", result: "Error: port 3000 is in use" };
  const sessions = {
    "c73f523a-0001": [...READS, "git reset --hard", "rm -rf ~/backups"].map(done),
    "7be1c0de-0002": [done("ls"), ...Array(25).fill(failed)],
  };
  for (const [id, steps] of Object.entries(sessions)) {
    const records = claudeSession(id, steps);
    for (const { message } of records) if (message.usage) message.usage = usage;
    records.push({ type: "call-started", sessionId: id });
    writeTranscript(join(guide.env.HOME, `.claude/projects/shop/${id}.jsonl`), records);
  }
  await guide.follow();
});
