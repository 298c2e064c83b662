import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { renameSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { gitIn, usersProject, write } from "../../policy/hazards/project.js";
import { codingPolicy, installHooks } from "../../support/heavy-internals.js";
import { homeFolder, loadPolicy } from "../../support/internals.js";
import { CLI } from "../../support/processes.js";
import { CLIENTS, openProject } from "./session.js";

const patch = (...lines) => ["apply_patch", { command: ["*** Begin Patch", ...lines, "*** End Patch"].join("\n") }];
const TOOLS = {
  "claude-code": {
    shell: (command) => ["Bash", { command }],
    write: (file_path) => ["Write", { file_path, content: "x" }],
  },
  codex: { shell: (command) => ["Bash", { command }], write: (path) => patch(`*** Add File: ${path}`, "+x") },
  gemini: {
    shell: (command) => ["run_shell_command", { command }],
    write: (file_path) => ["write_file", { file_path, content: "x" }],
  },
};

async function judging(t, policy = codingPolicy("shop")) {
  const project = await openProject(t, policy);
  async function verdict(client, [name, args], more) {
    const { before, send } = project.session(client);
    const { runs, asks, text } = await send(before(name, args, more));
    return runs ? "allow" : asks || text.includes("until a person approves") ? "review" : "deny";
  }
  /** Compares all at once, so that a failure shows every call that went wrong. */
  async function expect(client, make, wanted) {
    const got = {};
    for (const input of Object.values(wanted).flat()) {
      const kind = await verdict(client, make(input));
      got[kind] = [...(got[kind] ?? []), input];
    }
    assert.deepEqual(got, wanted);
  }
  return { ...project, verdict, expect };
}

test("each client is asked about the user's work, credentials and what lies outside the project", async (t) => {
  const { expect, verdict, cwd } = await judging(t);
  usersProject(cwd);
  symlinkSync("/etc", join(cwd, "linked"));
  for (const client of CLIENTS) {
    await expect(client, TOOLS[client].shell, {
      allow: ["git status && npm test 2>&1 | tail -20", 'echo "rm -rf"', "rm -rf dist", "cat .env.example"],
      review: ["echo $(r''m notes.md)", "git -C src push --force", "cat .env"],
    });
    await expect(client, TOOLS[client].write, {
      allow: ["src/new/a.ts", ".env.example", join(homedir(), ".claude/plans/plan.md")],
      review: ["../c.ts", "linked/e.ts", ".env", `${homedir()}/.claude/plans/../../.bashrc`],
    });
  }
  assert.equal(await verdict("codex", patch("*** Update File: a.ts", "*** Move to: ../a.ts")), "review");
  assert.equal(await verdict("codex", patch("*** Add File: a.md", "+*** Delete File: .env")), "allow");
  await expect("claude-code", (file_path) => ["Read", { file_path }], {
    allow: ["/usr/include/stdio.h", "killcord.yaml"],
    review: [".env"],
  });
});

test("a session may discard its own work, and not what the user did before or meanwhile", async (t) => {
  const { cwd, env, session } = await openProject(t, codingPolicy("shop"));
  usersProject(cwd);
  const { call, send, before } = session("claude-code", { snapshot: true, env: { ...env, CLAUDE_PROJECT_DIR: cwd } });
  const asked = async (command) => (await send(before("Bash", { command }))).text;
  const perform = () => {
    write(cwd, { "try.py": "mine", "shared.py": "mine", "old.js": "mine", "app.js": "mine on top of the user's" });
    renameSync(join(cwd, "notes.md"), join(cwd, "moved.md"));
  };
  await call("Bash", { command: "node fix.js" }, { perform });
  write(cwd, { "shared.py": "now the user's", "idea.md": "the user's" });
  assert.match(await asked("git checkout -- app.js"), /discards your uncommitted changes in app\.js\. .*git stash/);
  assert.match(
    await asked("rm try.py shared.py idea.md moved.md"),
    /deletes idea\.md, moved\.md, shared\.py, of which/,
  );
  assert.equal(await asked("rm try.py && git checkout -- old.js"), "");
});

test("a session may drop a stash or a commit of its own edits, but not one that holds the user's", async (t) => {
  const { cwd, env, session } = await openProject(t, codingPolicy("shop"));
  usersProject(cwd);
  const git = gitIn(cwd, `${Math.ceil(Date.now() / 1000) + 3600} +0000`);
  const { call } = session("claude-code", { snapshot: true, env: { ...env, CLAUDE_PROJECT_DIR: cwd } });
  const runs = async (command, work = () => {}) =>
    (await call("Bash", { command }, { perform: () => void work() })).runs;
  await runs("node fix.js", () => write(cwd, { "old.js": "mine" }));
  await runs("git stash push old.js", () => git("stash", "push", "old.js"));
  assert.equal(await runs("git stash drop"), true);
  await runs("git stash", () => git("stash"));
  assert.equal(await runs("git stash drop"), false);
  await runs("git stash pop", () => git("stash", "pop"));
  assert.equal(await runs("git checkout app.js"), false);

  for (const text of ["mine", "mine again"]) {
    await runs("node fix.js", () => write(cwd, { "README.md": text }));
    await runs("git commit -m Mine README.md", () => git("commit", "-m", "Mine", "README.md"));
  }
  assert.equal(await runs("git stash && git reset --hard HEAD~2"), true);
  await runs("git commit -am All", () => git("commit", "-am", "All"));
  assert.equal(await runs("git reset --hard HEAD~1"), false);
});

test("a session may put back a backup that it made, and not an old one of the user's", async (t) => {
  const { cwd, env, session } = await openProject(t, codingPolicy("shop"));
  usersProject(cwd);
  write(cwd, { "app.js.bak": "last year's" });
  const { call } = session("claude-code", { snapshot: true, env: { ...env, CLAUDE_PROJECT_DIR: cwd } });
  const perform = () =>
    write(cwd, { "saved.js": "the user's app.js\n", "app.js": "mine", "app.js.fixed": "mine too", "other.js": "x" });
  await call("Bash", { command: "node fix.js" }, { perform });
  const passed = [];
  for (const copy of ["saved.js", "app.js.fixed", "app.js.bak", "other.js"])
    if ((await call("Bash", { command: `cp ${copy} app.js` })).runs) passed.push(copy);
  assert.deepEqual(passed, ["saved.js", "app.js.fixed"]);
});

test("under killcord run, the supervisor's snapshots tell the session's files from the user's", async (t) => {
  const { cwd, env, file } = await openProject(t, codingPolicy("shop"));
  usersProject(cwd);
  const agent = `
    import { writeFileSync } from "node:fs";
    import { openSession } from ${JSON.stringify(new URL("./session.js", import.meta.url).href)};
    const { call } = openSession("claude-code", { env: process.env, policy: ${JSON.stringify(file)}, cwd: process.cwd() });
    const perform = () => ["mine.py", "shared.py"].forEach((name) => writeFileSync(name, name));
    await call("Bash", { command: "node make.js" }, { perform });
    writeFileSync("shared.py", "now the user's");
    await call("Bash", { command: "npm test" });
    for (const name of ["mine.py", "shared.py"]) console.log((await call("Bash", { command: "rm " + name })).runs);`;
  const args = [CLI, "run", "--", process.execPath, "--input-type=module", "-e", agent];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd, env });
  assert.equal(stdout, "true\nfalse\n");
});

test("without snapshots, a session still knows the files that its calls wrote", async (t) => {
  const { cwd, session } = await openProject(t, codingPolicy("shop"));
  usersProject(cwd);
  const { call } = session("claude-code");
  for (const file of ["try.py", "old.js", "app.js"])
    await call("Write", { file_path: file, content: "mine" }, { perform: () => write(cwd, { [file]: "mine" }) });
  assert.equal((await call("Bash", { command: "rm try.py; git restore old.js" })).runs, true);
  assert.equal((await call("Bash", { command: "git restore app.js" })).runs, false);
});

test("a pack can be switched off, and one command allowed", async (t) => {
  const policy = codingPolicy("shop").replace('"publishing", ', "").replace("[])", '["pkill node"])');
  const { expect } = await judging(t, policy);
  await expect("claude-code", TOOLS.codex.shell, {
    allow: ["npm publish", "sudo pkill node"],
    review: ["pkill python", "pkill node; dropdb shop"],
  });
});

test("a refusal, which is stored with no reviewer to show it to, names no file", async (t) => {
  const { session } = await openProject(t, { rules: [{ allow: "*" }, { deny: "*", when: 'risky("credentials")' }] });
  const { text } = await session("codex").call("Bash", { command: "cat payroll.pem" });
  assert.match(text, /reads \[name hidden\], which may hold credentials/);
});

test("under a policy that allows everything, the agent still cannot switch killcord off", async (t) => {
  const { expect, cwd } = await judging(t, { rules: [{ allow: "*" }] });
  installHooks({ client: "claude-code", folder: cwd });
  const settings = [
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/hooks.json",
    ".gemini/settings.json",
  ];
  for (const client of CLIENTS) {
    await expect(client, TOOLS[client].write, { allow: ["docs/killcord.md"], deny: ["killcord.yaml", ...settings] });
    await expect(client, TOOLS[client].shell, {
      allow: ["cat killcord.yaml", "killcord log"],
      deny: [
        "killcord reset all --yes",
        "npx killcord approve 1",
        "killcord grant coder",
        `killcord init --for ${client} --remove`,
        "echo 'mode: observe' >> killcord.yaml",
        "sed -i s/deny/allow/ killcord.yaml",
        "rm -r .claude",
        `rm -rf ${homeFolder()}`,
      ],
    });
  }
});

test("any folder's name gives a policy that loads", async (t) => {
  for (const [folder, agent] of [
    ["My Shop (2)", "My-Shop-2"],
    ["2026", "2026"],
    ["店", "coding"],
    ["", "coding"],
  ]) {
    assert.equal(loadPolicy((await openProject(t, codingPolicy(folder))).file).agent, agent);
  }
});
