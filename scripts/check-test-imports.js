// Tests, benchmarks and scripts reach into dist/ only in the ways that CONTRIBUTING.md describes.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "./root.js";

/** The files that may name any module. */
const SUPPORT_FILES = ["test/support/internals.js", "test/support/heavy-internals.js"];

/** Folders of pure functions, whose tests import them directly. */
const PURE = ["text/", "loops/", "prices/", "formats/", "policy/scans/", "policy/shell/"];

/** Files that work on the build itself or must load quickly, with the paths that each needs. */
const EXCEPTIONS = {
  "scripts/api/commands.js": ["cli/commands/"],
  "scripts/reference/commands.js": ["cli/commands/"],
  "test/cli/frame.test.js": ["cli/commands"],
  "test/ledger/imports.test.js": [""],
  "test/supervisor/sandbox/sandbox.test.js": ["sandbox-test-"],
  "test/support/until.js": ["doors/adapter/contract/until.js"],
  "test/support/processes.js": ["cli/bin.cjs"],
  "test/support/environment.js": ["doors/adapter/contract/environment.js"],
  "test/doors/contract.js": ["doors/adapter/contract/stage.js"],
};

// bench/ is a package of its own, so it cannot import this one by name.
const { exports } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
const entryPoints = Object.values(exports).flatMap((entry) => entry.default?.replace("./dist/", "") ?? []);

function filesIn(folder) {
  return readdirSync(join(root, folder), { withFileTypes: true }).flatMap((entry) => {
    const path = `${folder}/${entry.name}`;
    if (entry.isDirectory()) return entry.name === "node_modules" ? [] : filesIn(path);
    return /\.[cm]?js$/.test(path) ? [path] : [];
  });
}

const faults = [];
for (const file of ["test", "bench", "scripts"].flatMap(filesIn).filter((file) => !SUPPORT_FILES.includes(file))) {
  const allowed = [...PURE, ...(EXCEPTIONS[file] ?? []), ...(file.startsWith("bench/") ? entryPoints : [])];
  for (const [, path] of readFileSync(join(root, file), "utf8").matchAll(/["'`](?:\.\.\/)+dist\/([^"'`]*)/g)) {
    if (allowed.some((start) => path.startsWith(start))) continue;
    faults.push(`${file}: get dist/${path} from the package's exports, or from ${SUPPORT_FILES.join(" or ")}`);
  }
}
for (const fault of faults) console.error(fault);
process.exit(faults.length > 0 ? 1 : 0);
