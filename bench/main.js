// Usage: npm run bench -- [NAME…] [--corpus FOLDER]
// Each NAME.bench.js exports `default async ({ corpus, home })` and returns rows for the table below.
import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { runOrExit } from "../scripts/root.js";
import { scrubbedEnv } from "../test/support/environment.js";

const here = fileURLToPath(new URL(".", import.meta.url));
const { values, positionals } = parseArgs({
  options: { corpus: { type: "string" }, "rows-to": { type: "string" } },
  allowPositionals: true,
});

function installPeers() {
  const { dependencies = {} } = JSON.parse(readFileSync(join(here, "package.json"), "utf8"));
  if (Object.keys(dependencies).every((name) => existsSync(join(here, "node_modules", name)))) return;
  runOrExit("npm", ["ci", "--ignore-scripts"], here);
}

/** A process for each benchmark, so that one's heap and patched prototypes do not colour the next. */
function measure(name) {
  const home = mkdtempSync(join(tmpdir(), "killcord-bench-"));
  const file = join(home, "rows.json");
  const corpus = values.corpus ? ["--corpus", resolve(process.env.INIT_CWD ?? ".", values.corpus)] : [];
  const { status } = spawnSync(process.execPath, [join(here, "main.js"), name, "--rows-to", file, ...corpus], {
    env: scrubbedEnv(home),
    stdio: "inherit",
  });
  const rows = status === 0 ? JSON.parse(readFileSync(file, "utf8")) : [{ what: name, figure: "crashed" }];
  rmSync(home, { recursive: true, force: true });
  if (status !== 0) process.exitCode = 1;
  return rows;
}

function printTable(rows) {
  const verdict = (met) => (met === undefined ? "" : met ? "met" : "MISSED");
  const lines = [
    ["what", "killcord", "beside", "aim", ""],
    ...rows.map((row) => [row.what, row.figure, row.peer ?? "", row.aim ?? "", verdict(row.met)]),
  ];
  const widths = lines[0].map((_, column) => Math.max(...lines.map((line) => line[column].length)));
  console.log();
  for (const line of lines) console.log(line.map((cell, column) => cell.padEnd(widths[column])).join("  "));
}

if (values["rows-to"]) {
  const { default: bench } = await import(`./${positionals[0]}.bench.js`);
  writeFileSync(values["rows-to"], JSON.stringify(await bench({ corpus: values.corpus, home: process.env.HOME })));
} else {
  const known = readdirSync(here).flatMap((file) => file.match(/^(.+)\.bench\.js$/)?.[1] ?? []);
  const unknown = positionals.find((name) => !known.includes(name));
  if (unknown) {
    console.error(`There is no benchmark "${unknown}". Choose from: ${known.join(", ")}.`);
    process.exit(2);
  }
  installPeers();
  printTable((positionals.length > 0 ? positionals : known).flatMap(measure));
}
