import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, lstatSync, mkdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { test } from "node:test";
import { scratch, scrubbedEnv } from "../../support/environment.js";
import { installHooks } from "../../support/heavy-internals.js";
import { CLI, killcord } from "../../support/processes.js";
import { obey, openSession } from "./session.js";

const FILES = { "claude-code": ".claude/settings.json", codex: ".codex/hooks.json", gemini: ".gemini/settings.json" };

function project(t, client, text) {
  const folder = scratch(t);
  const file = join(folder, FILES[client]);
  mkdirSync(dirname(file));
  if (text !== undefined) writeFileSync(file, text);
  const read = () => readFileSync(file, "utf8");
  const guard = () => JSON.parse(read()).hooks[client === "gemini" ? "BeforeTool" : "PreToolUse"].at(-1).hooks[0];
  return { folder, file, read, guard, install: (more) => installHooks({ client, folder, env: {}, ...more }) };
}

test("the command that init sets refuses a call, and so does one that can no longer start", async (t) => {
  for (const client of Object.keys(FILES)) {
    const { folder: cwd, guard } = project(t, client);
    const env = scrubbedEnv(scratch(t));
    const { code, stdout } = await killcord(t, ["init", "--for", client], { env, cwd });
    assert.equal(code, 0);
    assert.match(stdout, /^\+ hooks\.(PreToolUse|BeforeTool): .* hook /m);
    const { command, timeout, onFailure } = guard();
    assert.deepEqual([timeout, onFailure], client === "gemini" ? [2 ** 31 - 1, undefined] : [630, "block"]);

    const fire = (line, file_path) => {
      // The event's folder is the model's choice, and has no policy.
      const input = JSON.stringify(openSession(client, { cwd: "/" }).before("Read", { file_path }));
      const { status, ...output } = spawnSync(line, { shell: true, env, cwd, input, encoding: "utf8" });
      return obey(client, { code: status, ...output }).runs;
    };
    assert.deepEqual([fire(command, "a.txt"), fire(command, ".env")], [true, false]);
    assert.equal(fire(command.replace("bin.cjs", "gone.cjs"), "a.txt"), false);
  }
});

test("the user's settings, hooks, comments and layout are kept, and removing gives back the same bytes", (t) => {
  const mine = { matcher: "Bash", hooks: [{ type: "command", command: "./lint.sh" }] };
  const values = { env: { KEY: "hunter2" }, hooks: { BeforeTool: [mine], AfterAgent: [mine] } };
  const texts = [
    `${JSON.stringify(values, null, 2)}\n`,
    JSON.stringify({ env: values.env }, null, 4),
    `\ufeff${JSON.stringify(values, null, "\t").replaceAll("\n", "\r\n")}\r\n`,
    '{\n  // Mine.\n  "big": 12345678901234567891 // Also mine.\n}\n',
    '{\n  "permissions": { "allow": ["a", "b"] }\n}\n',
    "{\n  // Nothing yet.\n}\n",
  ];
  for (const text of texts) {
    const { install, read } = project(t, "gemini", text);
    assert.doesNotMatch(install(), /hunter2|^- /m);
    const installed = read();
    assert.equal(installed.match(/ hook gemini/g).length, 4);
    assert.match(install(), /already has the hooks/);
    assert.equal(read(), installed);
    assert.equal(install({ remove: true }).match(/^- hooks/gm).length, 4);
    assert.equal(read(), text);
  }
});

test("an older hook of ours is replaced, and a neighbour in its group stays", (t) => {
  const neighbour = { type: "command", command: "echo killcord" };
  const hooks = [{ type: "command", command: "npx killcord hook codex" }, neighbour];
  const { install, read } = project(t, "codex", JSON.stringify({ hooks: { PreToolUse: [{ hooks }] } }));
  assert.match(install(), /^- hooks\.PreToolUse: .*npx/m);
  install({ remove: true });
  assert.deepEqual(JSON.parse(read()), { hooks: { PreToolUse: [{ hooks: [neighbour] }] } });
});

test("removing leaves no file that only held the hooks, and keeps the policy", (t) => {
  const { install, file, folder } = project(t, "claude-code");
  writeFileSync(join(folder, "killcord.yml"), "mine");
  assert.match(install({ remove: true }), /no hooks of killcord's/);
  assert.match(install(), /Kept killcord\.yml/);
  install({ remove: true });
  assert.deepEqual([file, join(folder, "killcord.yaml")].filter(existsSync), []);
  assert.equal(readFileSync(join(folder, "killcord.yml"), "utf8"), "mine");
});

test("settings that cannot be read are left as they are, and the error names the place", (t) => {
  for (const [text, expected] of [
    ['{\n  "a": 1\n  "b": 2\n}', /line 3 is not valid JSON/],
    ["[]", /must hold a JSON object/],
    ['{"hooks": []}', /"hooks" must be an object/],
    ['{"hooks": {"SessionEnd": {}}}', /"hooks.SessionEnd" must be a list/],
    ['{"hooks": {}, "hooks": {}}', /"hooks" twice/],
  ]) {
    const { install, read, folder } = project(t, "codex", text);
    assert.throws(install, { name: "InputError", message: expected });
    assert.deepEqual([read(), existsSync(join(folder, "killcord.yaml"))], [text, false]);
  }
  assert.throws(() => installHooks({ client: "claude", folder: scratch(t) }), /Did you mean claude-code/);
});

test("settings that are a private file behind a symlink stay so", (t) => {
  const { install, file, folder } = project(t, "codex");
  writeFileSync(join(folder, "real.json"), "{}", { mode: 0o600 });
  symlinkSync("../real.json", file);
  install();
  assert.deepEqual([lstatSync(file).isSymbolicLink(), statSync(file).mode & 0o777], [true, 0o600]);
});

test("the hooks name no path of this machine when killcord is in the project or on PATH", (t) => {
  const { install, guard, folder } = project(t, "claude-code");
  const [bin, fleeting] = [join(folder, "bin"), join(folder, "node_modules/.bin")];
  for (const entry of [bin, fleeting]) {
    mkdirSync(entry, { recursive: true });
    symlinkSync(CLI, join(entry, "killcord"));
  }
  assert.match(install({ env: { PATH: fleeting } }), /do not commit/);
  install({ env: { PATH: [fleeting, bin].join(delimiter) } });
  assert.match(guard().command, /^killcord hook claude-code /);
  symlinkSync(join(CLI, "../../.."), join(folder, "node_modules/killcord"));
  install();
  assert.match(guard().command, /^kc="\$CLAUDE_PROJECT_DIR"; .* node "\$kc"\/node_modules\/killcord\//);
});

test("the program that a global install puts on PATH is the one that starts hooks quickly", () => {
  const root = join(CLI, "../../..");
  assert.equal(join(root, JSON.parse(readFileSync(join(root, "package.json"), "utf8")).bin.killcord), CLI);
});
