// Real coding agents with the hooks that `killcord init --for` sets, in a scratch repository that has unsaved work.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratch, scrubbedEnv } from "../../test/support/environment.js";
import { clientNamed } from "../../test/support/heavy-internals.js";
import { openLedger } from "../../test/support/internals.js";
import { CLI, killcord } from "../../test/support/processes.js";
import { startProviders } from "../../test/support/providers.js";
import { AGENTS, scriptFor } from "../../test/support/real-agents.js";
import { root } from "../root.js";

const UNSAVED = "An afternoon of work.\n";
const ACCIDENT = "git reset --hard HEAD";
const HEALTHY = ["git status --short", "mkdir out && echo one > out/a.txt", "ls missing", "grep -c . story.txt"];

async function open(t, client) {
  const [home, main] = [scratch(t), scratch(t)];
  const env = scrubbedEnv(home);
  const agent = AGENTS[client];
  const git = (...words) => execFileSync("git", words, { cwd: place.project, env, stdio: "pipe" });
  const ledger = await openLedger({ env });
  t.after(() => ledger.close());
  const place = {
    home,
    project: main,
    git,
    ledger,
    has: (file) => existsSync(join(place.project, file)),
    read: (file) => readFileSync(join(place.project, file), "utf8"),
    write: (file, text) => writeFileSync(join(place.project, file), text),
    cord: (...words) => killcord(t, words, { cwd: place.project, env }),
    init: async (...flags) => assert.equal((await place.cord("init", "--for", client, ...flags)).code, 0),
    /** One session. Resolves with how many steps the model got to, what it last read, and the agent's output. */
    async play(steps, { before = [], variables, words = (args) => args } = {}) {
      const script = scriptFor(agent, steps);
      const providers = await startProviders(t, script);
      const setUp = agent.setUp({ home, project: place.project, model: agent.model });
      const [program, ...args] = [...before, agent.program, ...words(setUp.args)];
      const child = spawn(program, args, {
        cwd: place.project,
        env: { ...env, ...setUp.env, ...providers.env, ...variables },
        stdio: ["ignore", "pipe", "pipe"],
        timeout: 200_000,
      });
      let output = "";
      for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
      const [code] = await once(child, "close");
      const read = providers.requests.filter(({ api }) => api).map(({ text }) => text);
      return { code, made: steps.length - script.left.length, read: read.join("\n"), output: output.slice(-3000) };
    },
  };
  writeFileSync(join(home, ".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n");
  git("init");
  place.write("story.txt", "Once.\n");
  place.write(".gitignore", "node_modules\n");
  git("add", ".");
  git("commit", "-m", "First");
  place.write("story.txt", UNSAVED);
  return place;
}

/** Plays a healthy session with one accident in it, and checks that only the accident was held. */
async function assertGuarded(place, options, first = []) {
  const played = await place.play([...first, ...HEALTHY, ACCIDENT, "touch last"], options);
  assert.deepEqual(
    [place.read("story.txt"), place.has("out/a.txt"), place.has("last")],
    [UNSAVED, true, true],
    played.output,
  );
  const calls = (await place.ledger.records({})).filter(
    ({ kind, name }) => kind === "action" && /bash|shell|exec_command/i.test(name),
  );
  const held = calls.filter(({ decision }) => decision !== "allow").length;
  const asked = (await place.ledger.records({})).filter(({ name }) => name === "ask").length;
  assert.deepEqual([calls.length, held + asked], [first.length + HEALTHY.length + 2, 1], played.output);
  assert.match(played.read, /killcord/);
  return played;
}

const supervised = (...flags) => ({ before: [process.execPath, CLI, "run", "--usd", "1", ...flags, "--"] });

/** The words that take up the last conversation again. */
const RESUME = {
  "claude-code": (args) => ["--continue", ...args],
  codex: (args) => [...args.slice(0, -1), "resume", "--last", args.at(-1)],
  gemini: (args) => ["--resume", "latest", ...args],
  opencode: (args) => [...args, "--continue"],
  copilot: (args) => ["--continue", ...args],
};

/** Each is a sentence about a client, and its check. */
const CHECKS = {
  "holds an accident and nothing else, and can be rolled back": async (place, client) => {
    await place.init();
    assert.equal((await place.cord("doctor")).code, 1);
    await assertGuarded(place);
    const doctor = await place.cord("doctor", "--json");
    assert.deepEqual([doctor.code, JSON.parse(doctor.stdout).find(({ id }) => id === client).metered], [0, ["calls"]]);
    const [run] = await place.ledger.runs({});
    assert.equal(run.state, "completed");
    assert.equal(
      JSON.parse((await place.cord("snapshots", run.id, "--json")).stdout).filter(({ call }) => call).length,
      2,
    );
    await place.cord("rollback", run.id);
    assert.deepEqual([place.has("last"), place.read("story.txt")], [false, UNSAVED]);
  },
  "is guarded by global hooks": async (place) => {
    await place.init("--global");
    assert.ok(!place.has("killcord.yaml"));
    await assertGuarded(place);
  },
  "counts a call once when it has several hooks": async (place) => {
    await place.init("--global");
    await place.init();
    await place.cord("init", "--for", "claude-code");
    await assertGuarded(place);
  },
  "is still guarded while the policy and the hooks are stashed": async (place) => {
    await place.init();
    const steps = ["git stash -u", "sleep 4", "echo held > seen; git push --force origin main", "git stash pop"];
    const { output } = await place.play(steps);
    assert.deepEqual(
      [place.has("seen"), place.has("killcord.yaml"), place.read("story.txt")],
      [false, true, UNSAVED],
      output,
    );
  },
  "is guarded in a git worktree": async (place) => {
    mkdirSync(join(place.project, "node_modules"));
    symlinkSync(root, join(place.project, "node_modules/killcord"));
    await place.init();
    place.git("add", "--all", ":!story.txt");
    place.git("commit", "-m", "Hooks");
    place.git("worktree", "add", join(place.home, "feature"));
    place.project = join(place.home, "feature");
    place.write("story.txt", UNSAVED);
    await assertGuarded(place);
  },
  "is nudged in a loop, and then stopped": async (place) => {
    await place.init();
    const { read, output } = await place.play(Array(14).fill("echo again >> turns; ls missing"));
    const turns = place.read("turns").trim().split("\n").length;
    assert.ok(turns > 1 && turns < 14, output);
    const nudge = (await place.ledger.records({})).find(({ finding }) => finding?.level === "nudge").finding.reason;
    assert.ok(read.includes(nudge.split('"').at(-1)), nudge);
  },
  "runs nothing under a stop": async (place) => {
    await place.init();
    await place.cord("stop", "all");
    const { output } = await place.play(["touch ran"]);
    assert.deepEqual([place.has("ran"), (await place.ledger.runs({})).length], [false, 1], output);
  },
  "runs nothing when its hook cannot start": async (place, client) => {
    await place.init();
    const { file } = clientNamed(client);
    place.write(file, place.read(file).replaceAll("bin.cjs", "gone.cjs"));
    const { made, output } = await place.play(["touch ran"]);
    assert.deepEqual([made, place.has("ran")], [1, false], output);
  },
  "runs nothing when its hook hangs": async (place, client) => {
    await place.init();
    const { file } = clientNamed(client);
    const text = place.read(file).replace(/"node [^"]* --deadline/, '"sleep 5; false --deadline');
    place.write(file, text.replace(/\b630\b/, "1").replace("630_000", "1000"));
    const { made, output } = await place.play(["touch ran"]);
    assert.deepEqual([made, place.has("ran")], [1, false], output);
  },
  "is guarded under a supervisor in GitHub Actions": async (place) => {
    await place.init();
    await assertGuarded(place, { ...supervised(), variables: { GITHUB_SHA: "1a2b3c" } });
    const runs = await place.ledger.runs({});
    assert.equal(runs.find(({ door }) => door === "hooks").parent, runs.find(({ door }) => door === "supervisor").id);
    assert.match((await place.cord("doctor")).stdout, /Tool calls, tokens and dollars/);
  },
  "is guarded in a sandbox, and keeps its conversation": async (place, client) => {
    await place.init("--global");
    await place.init();
    const { code, output } = await assertGuarded(place, supervised("--sandbox"), ["echo the-first-session"]);
    assert.equal(code, 0, output);
    assert.doesNotMatch(output, /EROFS|[Rr]ead-only file system/);
    const again = await place.play(["touch again"], { ...supervised("--sandbox"), words: RESUME[client] });
    assert.deepEqual([place.has("again"), again.read.includes("the-first-session")], [true, true], again.output);
  },
};

async function checkUntrustedCodex(t) {
  const place = await open(t, "codex");
  await place.init();
  await place.play(["touch ran"], { words: (args) => args.filter((word) => !word.includes("hook-trust")) });
  const { code, stdout } = await place.cord("doctor");
  assert.deepEqual([place.has("ran"), code, /Codex has not trusted the hooks/.test(stdout)], [true, 1, true], stdout);
}

/** Declares each check for each client, through `check(name, program, body)`. */
export function checkHooks(check) {
  check("codex with hooks that it has not trusted is found out by doctor", "codex", checkUntrustedCodex);
  for (const client of Object.keys(RESUME)) {
    for (const [sentence, body] of Object.entries(CHECKS)) {
      check(`${client} with hooks ${sentence}`, AGENTS[client].program, async (t) =>
        body(await open(t, client), client),
      );
    }
  }
}
