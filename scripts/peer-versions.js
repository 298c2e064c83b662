// Runs the doors' contract suites on the oldest and the newest version in each range of `peerDependencies`.
// It downloads those versions, so it is no part of `npm test`.
//
//   node scripts/peer-versions.js [DOOR...] [--oldest | --newest] [--try PACKAGE@VERSION]...
//
// `--try` tests that version instead, to find out whether a range can be wider.
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import semver from "semver";
import { scrubbedEnv } from "../test/support/environment.js";
import { root } from "./root.js";

// The adapters for `ai` 6 import an alias, and not the version that is being tested.
const SHARED_SUITES = ["contract.test", "contract.slow", "model-contract.test"].map((name) => `test/doors/${name}.js`);
const ownSuites = (door) => [`test/doors/${door}/contract.slow.js`];

/** `peers` are installed together. `companions` are what the tests use beside them, in a version that accepts them. */
const DOORS = {
  langgraph: {
    peers: ["@langchain/langgraph", "@langchain/core"],
    companions: ["langchain@1", "@langchain/openai@1"],
    // These cover the internals of LangGraph that the door patches.
    suites: [...SHARED_SUITES, ...["paths", "stop", "cache"].map((name) => `test/doors/langgraph/${name}.test.js`)],
  },
  "ai-sdk": { peers: ["ai"], companions: ({ ai }) => [`@ai-sdk/openai@${semver.major(ai) === 5 ? 2 : 3}`] },
  "openai-agents": { peers: ["@openai/agents", "@openai/agents-core"], companions: [] },
  "claude-agent-sdk": {
    peers: ["@anthropic-ai/claude-agent-sdk"],
    companions: [],
    suites: ownSuites("claude-agent-sdk"),
  },
  mastra: { peers: ["@mastra/core"], companions: [], suites: ownSuites("mastra") },
};

const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
const ranges = manifest.peerDependencies;
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { oldest: { type: "boolean" }, newest: { type: "boolean" }, try: { type: "string", multiple: true } },
});
const nameOf = (spec) => spec.slice(0, spec.lastIndexOf("@"));
for (const spec of values.try ?? []) ranges[nameOf(spec)] = spec.slice(nameOf(spec).length + 1);

const npm = (args, cwd) => execFileSync("npm", args, { cwd, encoding: "utf8", maxBuffer: 2 ** 28 });
const view = (...args) => [JSON.parse(npm(["view", ...args, "--json", "--prefer-offline"]))].flat();

/** A range such as `^6 || ^7` has two ends for each of its parts. */
function versionsToTest(peers) {
  const ends = ["oldest", "newest"].filter((end) => values[end] || !(values.oldest || values.newest));
  const published = Object.fromEntries(peers.map((peer) => [peer, view(peer, "versions")]));
  const sets = ranges[peers[0]].split("||").flatMap((part) =>
    ends.map((end) => {
      const pick = end === "oldest" ? semver.minSatisfying : semver.maxSatisfying;
      return Object.fromEntries(peers.map((peer, at) => [peer, pick(published[peer], at ? ranges[peer] : part)]));
    }),
  );
  return [...new Map(sets.map((set) => [JSON.stringify(set), set])).values()];
}

function newestAccepting(spec, versions) {
  const accepts = (release) =>
    Object.entries({ ...release.dependencies, ...release.peerDependencies }).every(
      ([name, range]) => !versions[name] || semver.satisfies(versions[name], range),
    );
  const fitting = view(spec, "version", "dependencies", "peerDependencies").filter(accepts);
  return [nameOf(spec), semver.rsort(fitting.map(({ version }) => version))[0]];
}

/** A copy of the project with these versions. Its other packages are found one folder above it. */
function install(folder, dependencies) {
  const project = join(folder, "project");
  mkdirSync(project);
  writeFileSync(join(project, "package.json"), JSON.stringify({ dependencies }));
  npm(["install", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund", "--loglevel=error"], project);
  symlinkSync(join(root, "node_modules"), join(folder, "node_modules"), "junction");
  for (const name of ["package.json", "dist", "test"])
    cpSync(join(root, name), join(project, name), { recursive: true });
  return project;
}

function passes(door, versions) {
  const { companions, suites = SHARED_SUITES } = DOORS[door];
  const specs = typeof companions === "function" ? companions(versions) : companions;
  const folder = mkdtempSync(join(tmpdir(), "killcord-peers-"));
  try {
    const cwd = install(folder, {
      ...versions,
      ...Object.fromEntries(specs.map((spec) => newestAccepting(spec, versions))),
    });
    const { status, stdout } = spawnSync(
      process.execPath,
      ["--test", "--test-reporter=tap", "--test-timeout=480000", ...suites],
      {
        cwd,
        env: scrubbedEnv(folder, { TEST_DOOR: `^${door}(?!-6)` }),
        encoding: "utf8",
        maxBuffer: 2 ** 28,
      },
    );
    const count = (kind) => Number(new RegExp(`^# ${kind} (\\d+)`, "m").exec(stdout)?.[1] ?? 0);
    const passed = status === 0 && stdout.includes(`the door for ${door}`);
    if (!passed) console.error(stdout);
    const tested = Object.entries(versions).map(([name, version]) => `${name}@${version}`);
    console.log(
      `${passed ? "ok    " : "FAILED"} ${tested.join(" ")}: ${count("pass")} passed, ${count("fail")} failed`,
    );
    return passed;
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

const untested = Object.keys(ranges).filter((peer) => !Object.values(DOORS).some(({ peers }) => peers.includes(peer)));
if (untested.length > 0) throw new Error(`Add ${untested.join(" and ")} to DOORS in scripts/peer-versions.js.`);

for (const door of positionals.length > 0 ? positionals : Object.keys(DOORS)) {
  if (!DOORS[door]) throw new Error(`There is no door "${door}". The doors are: ${Object.keys(DOORS).join(", ")}.`);
  for (const versions of versionsToTest(DOORS[door].peers)) if (!passes(door, versions)) process.exitCode = 1;
}
