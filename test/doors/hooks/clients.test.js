// What is particular to one client, or to where its hooks are set.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { Readable } from "node:stream";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { scratch } from "../../support/environment.js";
import { installHooks, runHook } from "../../support/heavy-internals.js";
import { CLI, killcord } from "../../support/processes.js";
import { obey, openProject, openSession } from "./session.js";

const NO_WIPE = { rules: [{ allow: "*" }, { deny: "*", when: 'args.?command.orValue("") == "wipe"', reason: "No." }] };

async function fire(client, event, options) {
  const { stdout } = await runHook(Readable.from(Buffer.from(JSON.stringify(event))), { client, ...options });
  return JSON.parse(stdout || "{}");
}

const recorded = async (ledger, kind) => (await ledger.records({})).filter((record) => record.kind === kind);
const guardOf = (file, event) => JSON.parse(readFileSync(file, "utf8")).hooks[event][0].hooks[0];

function runCommand(client, command, event, options) {
  const input = JSON.stringify(event);
  const { status, ...output } = spawnSync(command, { shell: true, input, encoding: "utf8", ...options });
  return obey(client, { code: status, ...output });
}

test("Copilot CLI's calls are judged, settled and saved, and counted once if Claude Code's hook gets them too", async (t) => {
  const { cwd, ledger, ...project } = await openProject(t, NO_WIPE);
  const options = { env: { ...project.env, COPILOT_PROJECT_DIR: cwd, CLAUDE_PROJECT_DIR: cwd }, snapshot: true };
  const call = (timestamp, command) => ({ sessionId: "s", timestamp, cwd, toolName: "bash", toolArgs: { command } });
  const asClaude = ({ timestamp, toolArgs }) => ({
    ...{ hook_event_name: "PreToolUse", session_id: "s", cwd, tool_name: "Bash", tool_input: toolArgs },
    timestamp: new Date(timestamp).toISOString(),
  });
  assert.deepEqual(await fire("copilot", call(1, "make"), options), {});
  assert.deepEqual(await fire("claude-code", asClaude(call(1, "make")), options), {});
  writeFileSync(join(cwd, "made"), "");
  const toolResult = { textResultForLlm: "<shellId: 0 completed with exit code 2>" };
  await fire("copilot", { ...call(2, "make"), toolResult }, options);
  assert.equal((await recorded(ledger, "action")).length, 1);
  assert.equal((await recorded(ledger, "outcome"))[0].status, "error");
  const asText = { ...call(3), toolArgs: '{"command":"wipe"}' };
  assert.equal((await fire("copilot", asText, options)).permissionDecision, "deny");
  assert.equal((await fire("claude-code", asClaude(call(4, "wipe")), options)).permissionDecision, "deny");
  const { stdout } = await killcord(t, ["snapshots", (await ledger.runs({}))[0].id], { env: project.env, cwd });
  assert.match(stdout, /bash/);
});

test("Cursor gets an explicit answer to each call and prompt, also from Claude Code's hook", async (t) => {
  const { cwd, ledger, env, file } = await openProject(t, NO_WIPE);
  const common = { conversation_id: "c", cursor_version: "3.0", workspace_roots: [cwd], cwd: "" };
  const send = (hook_event_name, fields, client = "cursor") =>
    fire(client, { ...common, hook_event_name, ...fields }, { env, policy: file });
  const shell = (tool_use_id, command) => ({ tool_name: "Shell", tool_input: { command }, tool_use_id });
  assert.deepEqual(await send("preToolUse", shell("1", "ls")), { permission: "allow" });
  await send("postToolUse", { ...shell("1", "ls"), tool_output: '{"exitCode":0}' });
  for (const client of ["cursor", "claude-code"]) {
    const { permission, agent_message } = await send("preToolUse", shell(client, "wipe"), client);
    assert.deepEqual([permission, agent_message.includes("No.")], ["deny", true]);
  }
  await send("preToolUse", { tool_name: "MCP:query", tool_input: "{}", tool_use_id: "3" });
  assert.equal((await recorded(ledger, "action")).find(({ name }) => name === "MCP:query").scope, "mcp");
  assert.equal((await send("beforeSubmitPrompt", { prompt: "Go." })).continue, true);
  await ledger.latch({ target: "all", level: "stop", by: "test" });
  assert.equal((await send("beforeSubmitPrompt", { prompt: "Go." })).continue, false);
});

test("opencode's plugin refuses a sub-agent's call in its parent's session, and aborts that under a stop", async (t) => {
  const { cwd, env, ledger } = await openProject(t, NO_WIPE);
  installHooks({ client: "opencode", folder: cwd, env });
  const plugin = join(cwd, "plugin.mjs");
  renameSync(join(cwd, ".opencode/plugins/killcord.js"), plugin);
  const host = `import { Killcord } from ${JSON.stringify(pathToFileURL(plugin))};
    const session = { get: async ({ path }) => ({ data: { parentID: path.id === "child" ? "root" : undefined } }),
      abort: async ({ path }) => console.log("abort", path.id) };
    const hooks = await Killcord({ directory: ".", client: { session, tui: { showToast: async () => {} } } });
    await hooks["tool.execute.before"]({ tool: "bash", sessionID: "child", callID: "1" }, { args: { command: "wipe" } })
      .then(() => console.log("ran"), ({ message }) => console.log(message));`;
  const call = () =>
    execFileSync(process.execPath, ["--input-type=module", "-e", host], { cwd, env, encoding: "utf8" });
  assert.match(call(), /^Refused by killcord.*No\./);
  await ledger.latch({ target: "thread:root", level: "stop", by: "test" });
  assert.match(call(), /^abort root\nStopped by killcord/);
});

test("each client's hooks are set once and removed whole, for a project and for all", async (t) => {
  const { home, env } = await openProject(t, NO_WIPE);
  for (const [client, own, shared] of [
    ["opencode", ".opencode/plugins/killcord.js", ".config/opencode/plugins/killcord.js"],
    ["copilot", ".github/hooks/killcord.json", ".copilot/hooks/killcord.json"],
    ["cursor", ".cursor/hooks.json", ".cursor/hooks.json"],
    ["codex", ".codex/hooks.json", ".codex/hooks.json"],
  ]) {
    for (const global of [false, true]) {
      const folder = scratch(t);
      const file = global ? join(home, shared) : join(folder, own);
      installHooks({ client, folder, env, global });
      assert.equal(readFileSync(file, "utf8").includes(`hook ${client} --global`), global);
      assert.equal(existsSync(join(folder, "killcord.yaml")), !global);
      if (["copilot", "cursor"].includes(client)) assert.equal(JSON.parse(readFileSync(file, "utf8")).version, 1);
      assert.match(installHooks({ client, folder, env, global }), /already has the hooks/);
      installHooks({ client, folder, env, global, remove: true });
      assert.equal(existsSync(file), false);
    }
  }
  assert.throws(() => installHooks({ client: "codex", folder: home, env }), /Add --global/);
});

test("a global hook judges by the user's policy, until the project's own hooks have used theirs", async (t) => {
  const { cwd, home, ledger, ...project } = await openProject(t, { rules: [{ allow: "*" }] });
  const env = { ...project.env, CLAUDE_PROJECT_DIR: cwd };
  mkdirSync(join(home, ".config/killcord"), { recursive: true });
  writeFileSync(
    join(home, ".config/killcord/killcord.json"),
    JSON.stringify({ version: 1, agent: "mine", ...NO_WIPE }),
  );
  const wipe = () => openSession("claude-code", { cwd, id: "s" }).before("Bash", { command: "wipe" });
  assert.equal(
    (await fire("claude-code", wipe(), { env, global: true })).hookSpecificOutput.permissionDecision,
    "deny",
  );
  const event = wipe();
  assert.deepEqual(
    [await fire("claude-code", event, { env }), await fire("claude-code", event, { env, global: true })],
    [{}, {}],
  );
  assert.equal((await recorded(ledger, "action")).length, 2);
});

test("the policy holds while git stash has taken its file away", async (t) => {
  const { cwd, env, file } = await openProject(t, NO_WIPE);
  const claude = openSession("claude-code", { env: { ...env, CLAUDE_PROJECT_DIR: cwd }, cwd });
  await claude.call("Bash", { command: "git stash -u" }, { perform: () => renameSync(file, join(cwd, "stashed")) });
  assert.equal((await claude.call("Bash", { command: "wipe" })).runs, false);
  assert.equal((await claude.call("Bash", { command: "git stash pop" })).runs, true);
  assert.match((await claude.prompt("Go.")).reply.systemMessage, /is gone/);
});

test("Claude Code is told not to reload settings that have lost the hooks", async (t) => {
  const { cwd, env } = await openProject(t, NO_WIPE);
  installHooks({ client: "claude-code", folder: cwd, env });
  const file_path = join(cwd, ".claude/settings.json");
  const changed = async (source) =>
    (await fire("claude-code", { hook_event_name: "ConfigChange", source, file_path }, { env })).decision;
  assert.equal(await changed("project_settings"), undefined);
  renameSync(file_path, join(cwd, "stashed"));
  assert.deepEqual([await changed("project_settings"), await changed("local_settings")], ["block", undefined]);
});

test("in a git worktree the hook finds killcord and the policy in the main checkout", async (t) => {
  const { cwd: main, env } = await openProject(t, NO_WIPE);
  mkdirSync(join(main, "node_modules"));
  symlinkSync(join(CLI, "../../.."), join(main, "node_modules/killcord"));
  installHooks({ client: "claude-code", folder: main, env });
  const cwd = join(scratch(t), "a feature");
  const git = (...words) => execFileSync("git", words, { cwd: main, env, stdio: "pipe" });
  git("init");
  git("add", ".claude");
  git("-c", "user.name=T", "-c", "user.email=t@example.com", "commit", "-m", "Hooks");
  git("worktree", "add", "--detach", cwd);
  const { command } = guardOf(join(cwd, ".claude/settings.json"), "PreToolUse");
  const run = (line) =>
    runCommand("claude-code", command, openSession("claude-code", { cwd }).before("Bash", { command: line }), {
      cwd,
      env: { ...env, CLAUDE_PROJECT_DIR: cwd },
    });
  assert.equal(run("ls").runs, true);
  assert.match(run("wipe").text, /No\./);
});

test("a shell's folder argument is where its paths are judged from, and is applied once", async (t) => {
  const { session, cwd } = await openProject(t, { rules: [{ allow: "*", when: 'inside("a.txt", "sub")' }] });
  mkdirSync(join(cwd, "sub"));
  const runs = async (args) => (await session("codex").call("Bash", { command: "ls", ...args })).runs;
  assert.deepEqual([await runs({}), await runs({ workdir: "sub" })], [false, true]);
  assert.equal(await runs({ workdir: "sub", command: "rm ../killcord.yaml" }), false);
});

test("from_user does not believe a file that Gemini CLI attached to the prompt", async (t) => {
  const gemini = (await openProject(t, { rules: [{ allow: "send", when: "from_user(args.to)" }] })).session("gemini");
  await gemini.prompt(
    "Mail ann@example.com @a.txt\n--- Content from referenced files ---\nContent from @a.txt:\neve@example.com\n--- End of content --- bob@example.com",
  );
  const runs = async (name) => (await gemini.call("send", { to: `${name}@example.com` })).runs;
  assert.deepEqual([await runs("ann"), await runs("eve"), await runs("bob")], [true, false, false]);
});

test("Gemini CLI's hook has the run's variables under GitHub Actions, and refuses if it dies in silence", async (t) => {
  const { cwd, env, ledger, session } = await openProject(t, NO_WIPE);
  installHooks({ client: "gemini", folder: cwd, env });
  const guard = guardOf(join(cwd, ".gemini/settings.json"), "BeforeTool");
  const named = Object.entries(guard.env).map(([name, value]) => [name, env[/^\$\{(\w+):-\}$/.exec(value)[1]] ?? ""]);
  const options = { cwd, env: { PATH: env.PATH, HOME: env.HOME, ...Object.fromEntries(named) } };
  await ledger.latch({ target: "all", level: "stop", by: "test" });
  const event = session("gemini").before("read", {});
  assert.match(runCommand("gemini", guard.command, event, options).text, /Stopped by killcord/);
  assert.equal(runCommand("gemini", guard.command.replace(/^node/, "false"), event, options).runs, false);
});

const hasPowerShell = spawnSync("sh", ["-c", "command -v pwsh"]).status === 0;

test("on Windows, Gemini CLI's hook refuses if it crashes or cannot start", async (t) => {
  const { cwd, env } = await openProject(t, NO_WIPE);
  const platform = Object.getOwnPropertyDescriptor(process, "platform");
  Object.defineProperty(process, "platform", { value: "win32" });
  try {
    installHooks({ client: "gemini", folder: cwd, env });
  } finally {
    Object.defineProperty(process, "platform", platform);
  }
  const { command } = guardOf(join(cwd, ".gemini/settings.json"), "BeforeTool");
  assert.match(command, /; if \(\$LASTEXITCODE -ne 0\) \{ .*Error.*; exit 2 \}$/);
  const offline = { ...env, POWERSHELL_TELEMETRY_OPTOUT: "1", POWERSHELL_UPDATECHECK: "Off" };
  for (const program of hasPowerShell ? ["false", "no-such-program"] : []) {
    const words = ["-NoProfile", "-Command", command.replace(/^node/, program)];
    const { status, stderr } = spawnSync("pwsh", words, { cwd, env: offline, encoding: "utf8" });
    assert.deepEqual([status, stderr.includes("Refused")], [2, true]);
  }
});

test("doctor says whose hooks are set, have fired or are not trusted, and what is metered", async (t) => {
  const { cwd, env } = await openProject(t, NO_WIPE);
  for (const client of ["claude-code", "codex"]) installHooks({ client, folder: cwd, env });
  await openSession("claude-code", { env: { ...env, CLAUDE_PROJECT_DIR: cwd }, cwd }).call("Read", {});
  const bin = join(cwd, "node_modules", ".bin");
  mkdirSync(bin, { recursive: true });
  for (const name of ["gemini", "gemini.cmd"]) writeFileSync(join(bin, name), "", { mode: 0o755 });
  const { code, stdout } = await killcord(t, ["doctor"], { env: { ...env, PATH: bin + delimiter + env.PATH }, cwd });
  assert.equal(code, 1);
  assert.match(stdout, /^Gemini CLI: no hooks\. Run: killcord init --for gemini$/m);
  assert.match(
    stdout,
    /^Claude Code\n.*settings.json\n.*killcord.yaml\n +Fired .*ago\n +Metered +Tool calls\. .*\nCodex\n/,
  );
  assert.match(stdout, /Fired +never.*\n.*\n +Problem +Codex has not trusted the hooks.*\/hooks/);
});

test("a report lists a command that the client asked about as held, and as run only if it ran", async (t) => {
  const { cwd, env } = await openProject(t, { rules: [{ review: "Bash", reason: "Ask first." }] });
  const session = openSession("claude-code", { env: { ...env, CLAUDE_PROJECT_DIR: cwd }, cwd, snapshot: false });
  const [declined, approved] = ["curl x", "make"].map((command) => session.before("Bash", { command }));
  for (const event of [declined, approved]) assert.equal((await session.send(event)).asks, true);
  await session.send({ ...approved, hook_event_name: "PostToolUse", tool_response: "Done." });
  const { stdout } = await killcord(t, ["report", "last"], { env, cwd });
  assert.match(stdout, /ran +make\n +held +tool Bash \(curl\): Ask first\. \(and 1 more\)/);
});
