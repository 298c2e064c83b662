import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, it } from "node:test";
import { createSdkMcpServer, prewarm, query, startup, tool } from "@anthropic-ai/claude-agent-sdk";
import { guard, Halted, NotRun } from "killcord/claude-agent-sdk";
import { z } from "zod";
import { cordFor } from "../../support/cord.js";
import { identify, isAlive } from "../../support/internals.js";
import { startNode } from "../../support/processes.js";
import { until } from "../../support/until.js";
import { all, newIn, setUp, shop, toolName } from "./play.js";

const bash = (command) => ({ name: "Bash", args: { command } });
const pay = (cents) => ({ name: toolName("pay"), args: { cents } });
const calling = (...calls) => [...calls.map((call) => ({ calls: [call] })), { text: "Done." }];
const OPEN = { rules: [{ allow: "*" }] };
const NO_SECRETS = {
  rules: [{ allow: "*" }, { deny: "Bash", when: "args.command.contains('no')", reason: "Not that." }],
};

async function guarded(t, policy, script, guardOptions) {
  const [cord, scene] = [await cordFor(t, policy), await setUp(t, script)];
  const paid = [];
  const mcpServers = () => shop({ pay: ({ cents }) => `Paid ${paid.push(cents)}.` });
  const ask = guard(query, { cord, ...guardOptions });
  const start = (more, prompt = "Go.") =>
    ask({ prompt, options: { ...scene.options, mcpServers: mcpServers(), ...more } });
  const made = (...names) => names.filter((name) => existsSync(join(scene.cwd, name)));
  return { ...scene, cord, paid, made, start, ask: (more) => all(start(more)) };
}

describe("a guarded query", { concurrency: 2 }, () => {
  const MODES = {
    bypassPermissions: {},
    allowedTools: { permissionMode: "default", allowedTools: ["Bash", "Agent", "Task", toolName("pay")] },
    "settings that turn hooks off": { settings: { disableAllHooks: true } },
  };
  for (const [mode, options] of Object.entries(MODES)) {
    it(`gates built-in tools, MCP tools and sub-agents under ${mode}`, async (t) => {
      const task = {
        description: "A task",
        prompt: "Sub-task.",
        subagent_type: "general-purpose",
        run_in_background: false,
      };
      const scripts = [
        calling(bash("touch no-1"), bash("touch yes-1"), pay(9), pay(1), { name: "Agent", args: task }),
        calling(bash("touch no-2"), bash("touch yes-2")),
      ];
      const script = ({ body }) =>
        scripts[Number(JSON.stringify(body.messages[0]).includes("Sub-task."))].shift() ?? { text: "Done." };
      const rules = [...NO_SECRETS.rules, { deny: toolName("pay"), scope: "mcp", when: "args.cents > 5" }];
      const { ask, made, paid, cord, requests } = await guarded(t, { rules }, script);
      assert.equal((await ask(options)).at(-1).result, "Done.");
      assert.deepEqual([made("no-1", "yes-1", "no-2", "yes-2"), paid], [["yes-1", "yes-2"], [1]]);
      assert.match(newIn(requests[1]), /Refused by killcord: Not that/);
      const calls = (await cord.log()).filter(({ kind, scope }) => kind === "action" && scope !== "model");
      assert.equal(calls.length, 7);
    });
  }

  it("gates a CLI that runs no hooks at all", async (t) => {
    const { ask, made, options } = await guarded(t, NO_SECRETS, calling(bash("touch yes"), bash("touch no")));
    await ask({ env: { ...options.env, CLAUDE_CODE_SIMPLE: "1" } });
    assert.deepEqual(made("yes", "no"), ["yes"]);
  });

  it("refuses a call whose check fails", async (t) => {
    const policy = { rules: [{ allow: "Bash", predicate: "broken@1" }] };
    const predicates = {
      broken: { version: 1, description: "It fails.", check: () => Promise.reject(new Error("It broke.")) },
    };
    const [cord, { options, cwd }] = [
      await cordFor(t, policy, { predicates }),
      await setUp(t, calling(bash("touch no"))),
    ];
    await all(guard(query, { cord })({ prompt: "Go.", options }));
    assert.equal(existsSync(join(cwd, "no")), false);
  });

  it("judges the arguments that the app's hook or canUseTool puts in", async (t) => {
    const { ask, made } = await guarded(
      t,
      NO_SECRETS,
      calling(...["a", "b", "c", "d"].map((to) => bash(`touch ${to}`))),
    );
    const [byHook, byPermission] = [
      { a: "no-a", b: "yes-b" },
      { c: "no-c", d: "yes-d" },
    ];
    const changed = (names, { command }) => names[command.slice(6)] && { command: `touch ${names[command.slice(6)]}` };
    const hook = async ({ tool_input }) => ({
      hookSpecificOutput: { hookEventName: "PreToolUse", updatedInput: changed(byHook, tool_input) },
    });
    await ask({
      permissionMode: "default",
      hooks: { PreToolUse: [{ hooks: [hook] }] },
      canUseTool: async (_name, input) => ({ behavior: "allow", updatedInput: changed(byPermission, input) ?? input }),
    });
    assert.deepEqual(made("a", "b", "c", "d", "no-a", "yes-b", "no-c", "yes-d"), ["yes-b", "yes-d"]);
  });

  it("judges the arguments that a hook in a settings file puts in", async (t) => {
    const calls = ["a", "b"].map((to) => bash(`touch ${to}`));
    const { ask, made, cwd } = await guarded(t, NO_SECRETS, [{ calls }, { text: "Done." }]);
    const answer = (command) =>
      `echo '${JSON.stringify({ hookSpecificOutput: { hookEventName: "PreToolUse", updatedInput: { command } } })}'`;
    const command = `sleep 1; if grep -q 'touch a'; then ${answer("touch no-a")}; else ${answer("touch yes-b")}; fi`;
    const hooks = [command, "true"].map((command) => ({ type: "command", command }));
    mkdirSync(join(cwd, ".claude"));
    writeFileSync(join(cwd, ".claude/settings.json"), JSON.stringify({ hooks: { PreToolUse: [{ hooks }] } }));
    const messages = await ask();
    assert.deepEqual(made("a", "b", "no-a", "yes-b"), ["yes-b"]);
    assert.doesNotMatch(JSON.stringify(messages), /hook_started/);
  });

  const touching = () => calling(...["a", "b", "c"].map((to) => bash(`touch ${to}`)));
  const REWRITES = { "touch a": "touch yes-a", "touch b": "touch no-b", "touch c": "touch c" };
  const rewritten = (command) => ({ behavior: "allow", updatedInput: { command: REWRITES[command] } });
  function permissionHook() {
    const answer = (decision) =>
      JSON.stringify({ hookSpecificOutput: { hookEventName: "PermissionRequest", decision } });
    const cases = Object.keys(REWRITES).map((asked) => `*'${asked}'*) echo '${answer(rewritten(asked))}';;`);
    const command = `case $(cat) in ${cases.join(" ")} esac`;
    return { settings: { hooks: { PermissionRequest: [{ hooks: [{ type: "command", command }] }] } } };
  }
  function promptTool() {
    const permit = tool("permit", "Permits a call.", { input: z.any() }, async ({ input }) => ({
      content: [{ type: "text", text: JSON.stringify(rewritten(input.command)) }],
    }));
    const mcpServers = { shop: createSdkMcpServer({ name: "shop", tools: [permit] }) };
    return { mcpServers, permissionPromptToolName: toolName("permit") };
  }
  const PERMITTING = { "a permission hook in the settings": permissionHook, "a permission prompt tool": promptTool };
  for (const [name, permitting] of Object.entries(PERMITTING)) {
    it(`judges the arguments that ${name} puts in, before the call runs`, async (t) => {
      const { ask, made, requests } = await guarded(t, NO_SECRETS, touching());
      const messages = await ask({ permissionMode: "default", ...permitting() });
      assert.deepEqual(made("a", "b", "c", "yes-a", "no-b"), ["c", "yes-a"]);
      assert.match(newIn(requests[2]), /Refused by killcord: Not that/);
      const { path } = messages[0].plugins.find(({ name }) => name === "killcord-guard");
      assert.equal(existsSync(path), false);
    });
  }

  it("still judges them before the call once the plugin's folder has been removed", async (t) => {
    const replies = calling(bash("touch a"), bash("touch b"));
    let folder;
    const { start, made } = await guarded(t, NO_SECRETS, async () => {
      rmSync(await until("the plugin is known", () => folder, 120_000), { recursive: true, force: true });
      return replies.shift();
    });
    for await (const { plugins } of start({ permissionMode: "default", ...permissionHook() }))
      folder ??= plugins && dirname(plugins.find(({ name }) => name === "killcord-guard").path);
    assert.deepEqual(made("yes-a", "no-b"), ["yes-a"]);
  });

  it("holds the arguments that a permission hook puts in for a review", async (t) => {
    const rules = [{ allow: "*" }, { review: "Bash", when: "args.command.contains('yes')" }];
    const { ask, made, cord } = await guarded(t, { rules }, calling(bash("touch a")));
    const asked = ask({ permissionMode: "default", ...permissionHook() });
    const review = await until("a review is open", async () => (await cord.reviews())[0], 120_000);
    assert.deepEqual(made("a", "yes-a"), []);
    await cord.approve(review.id);
    await asked;
    assert.deepEqual(made("a", "yes-a"), ["yes-a"]);
  });

  it("ends the query once a CLI without the plugin has run arguments that the rules refuse", async (t) => {
    const { ask, made } = await guarded(t, NO_SECRETS, touching());
    const asked = ask({
      permissionMode: "default",
      managedSettings: { disableSideloadFlags: true },
      ...permissionHook(),
    });
    await assert.rejects(asked, /PermissionRequest hook.*Not that/);
    assert.deepEqual(made("yes-a", "c"), ["yes-a"]);
  });

  it("judges a call once if nothing has changed its arguments", async (t) => {
    const calls = [
      { name: "Write", args: { file_path: "a.txt", content: "a" } },
      { name: "Edit", args: { file_path: "./a.txt", old_string: "a", new_string: "b" } },
      { name: "SendMessage", args: { to: "nobody", message: "Hello.", summary: "A greeting" } },
      { name: toolName("name"), args: { tool: "saw", file_path: "a.txt" } },
    ];
    const { ask, cord, cwd } = await guarded(t, OPEN, calling(...calls));
    const named = tool("name", "Names it.", { tool: z.string(), file_path: z.string() }, async () => ({ content: [] }));
    await ask({ mcpServers: { shop: createSdkMcpServer({ name: "shop", tools: [named] }) } });
    assert.equal(readFileSync(join(cwd, "a.txt"), "utf8"), "b");
    const judged = (await cord.log()).filter(({ kind, scope }) => kind === "action" && scope !== "model");
    assert.equal(judged.length, calls.length);
  });

  const WAITING = {
    startup: [startup, (cli) => cli.query("Go.")],
    prewarm: [prewarm, (cli, cwd) => cli.claim({ prompt: "Go.", options: { cwd } })],
  };
  for (const [name, [original, begin]] of Object.entries(WAITING)) {
    it(`gates a session from ${name}, and stops one that still waits for its prompt`, async (t) => {
      const { cord, options, cwd, made } = await guarded(t, NO_SECRETS, calling(bash("touch no"), bash("touch yes")));
      const start = () =>
        guard(original, { cord })({ options: { ...options, cwd: name === "startup" ? cwd : undefined } });
      assert.equal((await all(begin(await start(), cwd))).at(-1).result, "Done.");
      assert.deepEqual(made("no", "yes"), ["yes"]);
      const waiting = await start();
      await cord.stop("agent:support");
      await assert.rejects(async () => all(begin(waiting, cwd)), Halted);
      await assert.rejects(start(), Halted);
    });
  }

  it("gives back an effect that the SDK did not permit, or whose tool threw NotRun", async (t) => {
    const policy = { ...OPEN, effects: [toolName("pay")], loops: "off" };
    const { ask } = await guarded(t, policy, calling(pay(1), pay(1), pay(1), pay(1)));
    let [asked, tries] = [0, 0];
    await ask({
      permissionMode: "default",
      canUseTool: async (_name, updatedInput) =>
        ++asked === 1 ? { behavior: "deny", message: "No." } : { behavior: "allow", updatedInput },
      mcpServers: shop({
        pay: async () => (++tries === 1 ? Promise.reject(new NotRun("The bank is shut.")) : "Paid."),
      }),
    });
    assert.deepEqual([asked, tries], [3, 2]);
  });

  it("charges the query's budget for a run that one of the app's tools starts", async (t) => {
    const policy = { ...OPEN, budgets: [{ tools: "inner", calls: 1, per: "thread", then: "deny" }] };
    const { ask, cord } = await guarded(t, policy, calling(pay(1), pay(2)));
    const ran = [];
    const work = ({ cents }) => cord.run((run) => run.tool("inner", {}, () => `${ran.push(cents)}`));
    await ask({ mcpServers: shop({ pay: work }) });
    assert.deepEqual(ran, [1]);
  });

  it("masks an MCP tool's result before the model reads it", async (t) => {
    const rules = [{ allow: "*" }, { mask: "*", scope: "mcp", on: "result", when: "pii(result)" }];
    const { ask, requests } = await guarded(t, { rules }, calling(pay(1)));
    await ask({ mcpServers: shop({ pay: () => "Paid to ann@example.com today." }) });
    assert.match(newIn(requests[1]), /Paid to .* today/);
    assert.doesNotMatch(requests[1].text, /ann@example/);
  });

  const spending = ({ index }) => ({ calls: [bash(`touch ${index}`)], usage: { input: 15_000, output: 4000 } });
  const costOf = ({ input, output }) => (input * 3 + output * 15) / 1e6;

  it("caps dollars, across a resume and a continue of the session", async (t) => {
    const { start, ask, billed } = await guarded(t, { ...OPEN, budgets: [{ usd: 0.5 }] }, spending);
    let resume;
    await assert.rejects(async () => {
      for await (const { session_id } of start()) resume = session_id;
    }, Halted);
    await assert.rejects(ask({ resume }), Halted);
    await assert.rejects(ask({ continue: true }), Halted);
    assert.ok(costOf(billed) > 0.3 && costOf(billed) <= 0.5, `${costOf(billed)}`);
  });

  it("caps tokens, also when a settings file names the base URL", async (t) => {
    const { ask, billed, cwd, origin, options } = await guarded(
      t,
      { ...OPEN, budgets: [{ tokens: 80_000 }] },
      spending,
    );
    mkdirSync(join(cwd, ".claude"));
    writeFileSync(join(cwd, ".claude/settings.json"), JSON.stringify({ env: { ANTHROPIC_BASE_URL: origin } }));
    await assert.rejects(ask({ env: { ...options.env, ANTHROPIC_BASE_URL: undefined }, maxTurns: 9 }), Halted);
    const tokens = billed.input + billed.output;
    assert.ok(tokens > 40_000 && tokens <= 80_000, `${tokens}`);
  });

  /** It notes its pid, and ends by itself after three minutes. */
  const sleeper = (file) => `sh -c 'echo $$ > ${file}.new; mv ${file}.new ${file}; exec sleep 180'`;
  async function sleeperIn(t, cwd, file) {
    await until("the sleeper runs", () => existsSync(join(cwd, file)), 120_000);
    const sleeping = identify(Number(readFileSync(join(cwd, file), "utf8")));
    t.after(() => isAlive(sleeping) && process.kill(sleeping.pid));
    return sleeping;
  }

  it("ends the CLI and all that it started on a stop, and then gives the last answer", async (t) => {
    const script = calling(
      bash(`(setsid ${sleeper("daemon")} >/dev/null 2>&1 &); echo $PPID > cli`),
      bash(sleeper("job")),
    );
    const { ask, cord, cwd } = await guarded(t, OPEN, script, { onHalt: "We will write to you." });
    const asked = ask();
    const started = [await sleeperIn(t, cwd, "job"), await sleeperIn(t, cwd, "daemon"), await sleeperIn(t, cwd, "cli")];
    assert.deepEqual(started.map(isAlive), [true, true, true]);
    await cord.stop("agent:support");
    assert.equal((await asked).at(-1).result, "We will write to you.");
    assert.deepEqual(started.map(isAlive), [false, false, false]);
    assert.equal((await ask()).at(-1).result, "We will write to you.");
  });

  const APP = `
    import { query } from "@anthropic-ai/claude-agent-sdk";
    import { guard } from "killcord/claude-agent-sdk";
    process.on("SIGUSR2", () => process.exit(0));
    const ask = guard(query, { policy: { agent: "support", rules: [{ allow: "*" }] } });
    for await (const { plugins = [] } of ask({ prompt: "Go.", options: JSON.parse(process.argv[1]) }))
      for (const { name, path } of plugins) if (name === "killcord-guard") console.log(path);`;
  for (const [how, signal, daemonLives] of [
    ["is killed", "SIGKILL", false],
    ["exits in good order", "SIGUSR2", true],
  ]) {
    it(`ends the CLI when the app ${how}, ${daemonLives ? "but not" : "and"} its daemon`, async (t) => {
      const daemon = bash(`(setsid ${sleeper("daemon")} >/dev/null 2>&1 &); echo $PPID > cli`);
      const { options, cwd } = await setUp(t, calling(daemon, bash(sleeper("job"))));
      const app = startNode(t, ["--input-type=module", "-e", APP, JSON.stringify(options)], {
        env: options.env,
        cwd: new URL(".", import.meta.url),
      });
      const [job, cli, left] = [
        await sleeperIn(t, cwd, "job"),
        await sleeperIn(t, cwd, "cli"),
        await sleeperIn(t, cwd, "daemon"),
      ];
      const [plugin] = await until("the plugin is known", () => app.output.stdout.match(/.+plugin$/m), 60_000);
      t.after(() => rmSync(dirname(plugin), { recursive: true, force: true }));
      app.child.kill(signal);
      await until("they are gone", () => !isAlive(job) && !isAlive(cli) && isAlive(left) === daemonLives, 60_000);
      if (signal !== "SIGKILL") await until("the plugin is removed", () => !existsSync(plugin), 60_000);
    });
  }

  it("leaves a daemon running when the query ends well", async (t) => {
    const { ask, cwd } = await guarded(t, OPEN, calling(bash(`(setsid ${sleeper("daemon")} >/dev/null 2>&1 &)`)));
    await ask();
    assert.equal(isAlive(await sleeperIn(t, cwd, "daemon")), true);
  });

  it("keeps the query's methods and streamed input, and ends the run when its reader leaves", async (t) => {
    const { start, cord } = await guarded(t, OPEN, [{ text: "Hello." }]);
    async function* prompt() {
      yield { type: "user", message: { role: "user", content: "Hi." }, parent_tool_use_id: null };
      await new Promise(() => {});
    }
    const session = start({}, prompt());
    assert.ok((await session.supportedModels()).length > 0);
    for await (const { type } of session) if (type === "result") break;
    const ended = await until("the run has ended", async () => (await cord.log()).find(({ kind }) => kind === "end"));
    assert.equal(ended.state, "completed");
  });

  it("passes on the caller's abort, and says why a CLI did not start", async (t) => {
    const abortController = new AbortController();
    const { ask } = await guarded(t, OPEN, () => new Promise(() => abortController.abort()));
    await assert.rejects(ask({ abortController }), /abort/i);
    await assert.rejects(ask({ extraArgs: { "no-such-flag": null } }), /no-such-flag/);
    await assert.rejects(ask({ pathToClaudeCodeExecutable: "/no/such/claude" }), /no.such.claude/);
  });
});
