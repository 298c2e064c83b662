// Stores a ledger, in SQLite and in Postgres, and a snapshot store as this version writes them, for later tests to open.
// Run it as `npm run sample`, once for each release.
import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import os from "node:os";
import { join, resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { SAMPLES, VERSION } from "../test/promises/samples.js";
import { scrubbedEnv } from "../test/support/environment.js";
import { identify } from "../test/support/internals.js";
import { root } from "./root.js";
import { sampleLedger } from "./sample/ledger.js";
import { sampleSnapshots } from "./sample/snapshots.js";

const destination = join(SAMPLES, VERSION);
if (existsSync(destination) && !process.argv.includes("--replace")) {
  console.error(`${VERSION} has a sample. Raise the version, or if it was never released: npm run sample -- --replace`);
  process.exit(2);
}

const home = realpathSync(mkdtempSync(join(os.tmpdir(), "killcord-sample-")));
const { space } = identify(process.pid);
const personal = [home, resolve(root), space, ...[os.hostname(), os.userInfo().username].map((name) => `:"${name}"`)];
Object.assign(os, { hostname: () => "sample-host", userInfo: () => ({ username: "operator" }) });
syncBuiltinESMExports();
const env = scrubbedEnv(home);
for (const name of Object.keys(process.env)) delete process.env[name];
Object.assign(process.env, env);
// A run notes the folder that it starts in.
process.chdir("/");

try {
  const files = { ...(await sampleLedger(home, space)), ...(await sampleSnapshots()) };
  for (const [name, content] of Object.entries(files)) {
    const found = personal.find((text) => content.includes(text));
    if (found) throw new Error(`${name} would hold ${found}, which is this machine's.`);
  }
  mkdirSync(destination, { recursive: true });
  for (const [name, content] of Object.entries(files))
    writeFileSync(join(destination, `${name}.gz`), gzipSync(content));
} finally {
  rmSync(home, { recursive: true, force: true });
}
