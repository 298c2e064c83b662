// Runs the tests, or those under the paths given, away from the user's own home, ledger and API keys.
// With --slow it runs the *.slow.js files instead.

import { spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, statSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { scrubbedEnv } from "../test/support/environment.js";
import { removeScratch } from "../test/support/internals.js";
import { root, runOrExit } from "./root.js";

const given = process.argv.slice(2);
const named = given.includes("--slow") ? /\.slow\.js$/ : /\.test\.c?js$/;

function testsUnder(path) {
  if (!statSync(path).isDirectory()) return [path];
  return readdirSync(path, { recursive: true })
    .filter((name) => named.test(name) && !name.includes("node_modules"))
    .map((name) => join(path, name))
    .sort();
}

const flags = given.filter((argument) => argument.startsWith("--") && argument !== "--slow");
const paths = given.filter((argument) => !argument.startsWith("--"));
const files = (paths.length > 0 ? paths : [join(root, "test")]).flatMap((path) => testsUnder(resolve(path)));

// Some slow tests use LangGraph's SQLite checkpointer, which needs a native module built for this version of Node.
const probe = () => spawnSync(process.execPath, ["-e", "new (require('better-sqlite3'))(':memory:')"], { cwd: root });
if (files.some((file) => file.endsWith(".slow.js")) && probe().status !== 0) {
  console.error("Building better-sqlite3 for LangGraph's checkpointer. This happens once.");
  // Optimizing SQLite would take most of the time.
  Object.assign(process.env, { CFLAGS: "-O0", CXXFLAGS: "-O0", JOBS: "max" });
  runOrExit("npm", ["rebuild", "better-sqlite3"]);
}

const home = mkdtempSync(join(tmpdir(), "killcord-test-"));
// Many tests spend their time waiting for a process.
const concurrency = Math.min(8, 2 * availableParallelism() + 1);
const { status } = spawnSync(
  process.execPath,
  ["--test", "--test-reporter=spec", `--test-concurrency=${concurrency}`, "--test-timeout=1200000", ...flags, ...files],
  { cwd: root, env: scrubbedEnv(home), stdio: ["ignore", "inherit", "inherit"] },
);
removeScratch(home);
process.exit(status ?? 1);
