// Runs real coding agents and the official SDKs under `killcord run --usd 1`, against providers played on loopback, and
// checks the providers' own bill. Then runs the agents with hooks.
// Usage: node scripts/real-agents.js [PATTERN]. What is not on the PATH is skipped.
// The agents make requests of their own, so run this without a network: on Linux, under `unshare -rn` with loopback up.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { scratch, scrubbedEnv } from "../test/support/environment.js";
import { killcord } from "../test/support/processes.js";
import { startProviders } from "../test/support/providers.js";
import { AGENTS, scriptFor } from "../test/support/real-agents.js";
import { REAL_KEY } from "../test/support/upstream.js";
import { checkHooks } from "./real-agents/hooks.js";
import { root } from "./root.js";

const only = new RegExp(process.argv[2] ?? "");
const PYTHON = process.env.TEST_PYTHON ?? "python3";
/** List prices, in dollars for a million tokens of input and of output. */
const PRICES = [
  [/claude-sonnet-4/, 3, 15],
  [/gpt-5|gemini-2.5-pro/, 1.25, 10],
];
const WORDS = "alpha bravo charlie delta echo foxtrot golf hotel india juliet kilo lima mike november oscar".split(" ");

/** Commands that are unlike each other, so that only the cap can end the run. */
const work = (count) =>
  Array.from({ length: count }, (_, n) => {
    const word = `${WORDS[n % WORDS.length]}-${WORDS[Math.floor(n / WORDS.length) % WORDS.length]}`;
    return [`echo ${word} | tee ${word}.txt`, `seq ${n} ${n * 2} | sed s/^/${word}/`, `mkdir ${word} && ls`][n % 3];
  });

/** What the providers would charge. A model that has no price here is an error. */
function billOf({ requests }) {
  const dollars = ({ body, path, usage }) => {
    const [, input, output] =
      PRICES.find(([model]) => model.test(body.model ?? path)) ?? assert.fail(body.model ?? path);
    return (usage.input * input + usage.output * output) / 1e6;
  };
  return requests.filter(({ usage }) => usage).reduce((sum, request) => sum + dollars(request), 0);
}

const tokens = (output) => (request) => ({ input: Math.ceil(request.text.length / 4), output });

async function run(t, script, prepare, flags = []) {
  const [home, project] = [scratch(t), scratch(t)];
  const providers = await startProviders(t, script);
  const { command, env } = prepare({ home, project });
  const options = { cwd: project, env: scrubbedEnv(home, { ...env, ...providers.env }), timeout: 240_000 };
  const words = ["run", "--usd", "1", "--no-snapshot", ...flags, "--", ...command];
  const { code, stdout, stderr } = await killcord(t, words, options);
  const bill = billOf(providers);
  t.diagnostic(`billed $${bill.toFixed(3)}, exit code ${code}`);
  const output = (stdout + stderr).slice(-3000);
  for (const { api, headers, path } of providers.requests) {
    assert.doesNotMatch(JSON.stringify([headers, path]), /sk-killcord-/, `${headers.host}${path} got a stand-in key`);
    assert.ok(!api || /\.(com|ai)$/.test(headers.host), headers.host);
  }
  return { code, bill, output, project };
}

function assertCapped({ code, bill, output }) {
  assert.ok(code === 3 && bill >= 0.85 && bill <= 1, `billed $${bill}, exit code ${code}\n${output}`);
}

const check = (name, missing, body) => only.test(name) && test(name, { skip: missing && "it is not installed" }, body);
const fails = (program, ...args) => spawnSync(program, args, { stdio: "ignore" }).status !== 0;

const inLoop = (command) => ["sh", "-c", 'for n in $(seq 40); do "$@" || sleep 1; done', "sh", ...command];
const AZURE = {
  AZURE_API_BASE: "https://example.openai.azure.com",
  AZURE_API_KEY: REAL_KEY,
  AZURE_API_VERSION: "2024-10-21",
};
const onRelay = (base) => (home) => {
  mkdirSync(join(home, ".claude"));
  writeFileSync(join(home, ".claude/settings.json"), JSON.stringify({ env: { ANTHROPIC_BASE_URL: base } }));
};

const CASES = [
  ...Object.keys(AGENTS).map((name) => ({ name, agent: name })),
  { name: "codex in a shell loop", agent: "codex", looped: true },
  { name: "codex in a sandbox", agent: "codex", flags: ["--sandbox"] },
  { name: "claude-code on a relay in its settings", agent: "claude-code", settle: onRelay("https://llm.example.com") },
  { name: "mini-swe-agent on Azure", agent: "mini-swe-agent", model: "azure/gpt-5", variables: AZURE },
];

for (const { name, agent: key, looped, flags, model, variables, settle } of CASES) {
  const agent = AGENTS[key];
  const missing = fails("sh", "-c", `command -v ${agent.program}`);
  const prepare = (wrap) => (place) => {
    const { args, env } = agent.setUp({ ...place, model: model ?? agent.model });
    settle?.(place.home);
    return { command: wrap([agent.program, ...args]), env: { ...env, ...variables } };
  };
  const bare = (command) => command;

  check(`${name} is stopped at $1`, missing, async (t) => {
    const steps = looped ? work(90).map((command, n) => (n % 4 === 3 ? undefined : command)) : work(90);
    assertCapped(await run(t, scriptFor(agent, steps, tokens(6000)), prepare(looped ? inLoop : bare), flags));
  });

  check(`${name} finishes a healthy session`, missing, async (t) => {
    const script = scriptFor(agent, ["env > seen", ...work(5), "touch finished"], tokens(300));
    const twice = (command) => ["sh", "-c", '"$@" && "$@"', "sh", ...command];
    const { code, output, project, bill } = await run(t, script, prepare(looped ? twice : bare), flags);
    assert.deepEqual([code, existsSync(join(project, "finished")), bill > 0], [0, true, true], output);
    assert.doesNotMatch(output, /NOT being capped|was refused|did not trust/);
    assert.ok(!readFileSync(join(project, "seen"), "utf8").includes(REAL_KEY));
  });
}

checkHooks((name, program, body) => check(name, fails("sh", "-c", `command -v ${program}`), body));

const KEYS = Object.fromEntries(
  ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "AWS_SECRET_ACCESS_KEY"].map((name) => [name, REAL_KEY]),
);
const LANGUAGES = [
  { language: "Node", program: process.execPath, file: "sdks.js" },
  { language: "Python", program: PYTHON, file: "sdks.py" },
];

for (const { language, program, file } of LANGUAGES) {
  for (const sdk of ["openai", "anthropic", "google", "bedrock"]) {
    const script = join(root, "scripts/real-agents", file);
    const name = `the ${sdk} SDK for ${language}`;
    if (!only.test(`${name} is stopped at $1`) && !only.test(`${name} finishes a healthy session`)) continue;
    const missing = language === "Python" && fails(program, "-c", "import openai, anthropic, google.genai, boto3");
    const calling = (t, calls) =>
      run(
        t,
        (request) => ({ text: "At length.", usage: tokens(3000)(request) }),
        () => ({
          command: [program, script, sdk, String(calls)],
          env: { ...KEYS, AWS_ACCESS_KEY_ID: "AKIAEXAMPLE" },
        }),
      );
    check(`${name} is stopped at $1`, missing, async (t) => assertCapped(await calling(t, 200)));
    check(`${name} finishes a healthy session`, missing, async (t) => {
      const { code, output } = await calling(t, 3);
      assert.deepEqual([code, output.match(/At length/g)?.length], [0, 3], output);
    });
  }
}
