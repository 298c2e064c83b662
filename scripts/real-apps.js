// Builds and starts real apps with the packed package. Each must refuse a call, hold a review and obey a stop.
// It downloads the frameworks, so it is no part of `npm test`.
//
//   node scripts/real-apps.js [--folder FOLDER] [APP...]
//
// An app is a file in real-apps/. With --folder, what was installed is kept there for the next time.
import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { scrubbedEnv } from "../test/support/environment.js";
import { root } from "./root.js";

const { values, positionals } = parseArgs({ allowPositionals: true, options: { folder: { type: "string" } } });
const known = readdirSync(join(root, "scripts/real-apps")).flatMap((file) => /^(.+)\.js$/.exec(file)?.[1] ?? []);
const apps = positionals.length > 0 ? positionals : known;
const unknown = apps.find((app) => !known.includes(app));
if (unknown) throw new Error(`There is no app "${unknown}". The apps are: ${known.join(", ")}.`);

const folder = resolve(values.folder ?? mkdtempSync(join(tmpdir(), "killcord-apps-")));
const home = join(folder, "home");
mkdirSync(home, { recursive: true });
try {
  const pack = ["pack", "--silent", "--ignore-scripts", "--pack-destination", folder];
  const tarball = join(folder, execFileSync("npm", pack, { cwd: root, encoding: "utf8" }).trim());
  for (const app of apps) {
    mkdirSync(join(folder, app), { recursive: true });
    await (await import(`./real-apps/${app}.js`)).install(join(folder, app), tarball);
  }

  // Where it can be done, the apps run with only loopback, so that they can reach nothing else.
  const isolated = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"];
  const prefix = spawnSync(isolated[0], [...isolated.slice(1), "true"]).status === 0 ? isolated : [];
  const run = [...prefix, process.execPath, "--test-reporter=spec", join(root, "scripts/real-apps/support/run.js")];
  const { status } = spawnSync(run[0], [...run.slice(1), folder, ...apps], {
    env: scrubbedEnv(home),
    stdio: "inherit",
  });
  process.exitCode = status ?? 1;
} finally {
  if (!values.folder) rmSync(folder, { recursive: true, force: true });
}
