// Supervises an agent that changes a git repository in two steps, and commits.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { fill, inSampleFolder } from "../../test/promises/samples.js";
import { FolderStore, findRun, readRecord } from "../../test/support/internals.js";
import { CLI } from "../../test/support/processes.js";

const before = { "kept.txt": "Untouched.", "notes/edited.txt": "By a person.", "deleted.txt": "Needed." };
const after = { "kept.txt": "Untouched.", "notes/edited.txt": "By the agent.", "litter.txt": "Left behind." };
const GIT = "git -c user.name=sample -c user.email=sample@example.com";
const STEPS = [
  `printf '${after["notes/edited.txt"]}' > notes/edited.txt`,
  `rm deleted.txt; printf '${after["litter.txt"]}' > litter.txt; git add -A; ${GIT} commit -qm "By the agent"`,
];
const AGENT = `
  const { Killcord } = await import(process.env.PACKAGE);
  const { execSync } = await import("node:child_process");
  const cord = await Killcord.open({ policy: { version: 1, agent: "coder", rules: [{ allow: "shell" }] } });
  await cord.run(async (run) => {
    for (const step of ${JSON.stringify(STEPS)}) await run.tool("shell", { step }, () => void execSync(step));
  });
  await cord.close();`;

/** Each file's bytes as text, and null for a folder. */
function contentsOf(folder) {
  const read = (path) => (statSync(path).isDirectory() ? null : readFileSync(path, "latin1"));
  return Object.fromEntries(readdirSync(folder, { recursive: true }).map((name) => [name, read(join(folder, name))]));
}

export const sampleSnapshots = () => inSampleFolder(snapshotsOf);

async function snapshotsOf(folder) {
  fill(folder, before);
  const options = { cwd: folder, env: { ...process.env, PACKAGE: import.meta.resolve("killcord") }, input: AGENT };
  execFileSync("sh", ["-c", `git init -q --template= && git add -A && ${GIT} commit -qm "By a person"`], options);
  execFileSync(process.execPath, [CLI, "run", "--", "node", "--input-type=module"], options);

  const stored = readRecord(await findRun("last", { cwd: folder }), process.env);
  const supervisor = { ...stored.supervisor, host: "sample-host", space: "sample-host" };
  const record = { ...stored, supervisor };
  const { [`${record.run}.json`]: _, ...beside } = contentsOf(join(process.env.KILLCORD_HOME, "snapshots/runs"));
  const shelf = contentsOf(new FolderStore(folder, process.env).path);
  const git = contentsOf(join(folder, ".git"));
  return { "snapshots.json": JSON.stringify({ before, after, record, beside, shelf, git }) };
}
