import { cpSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { root, runOrExit } from "../../root.js";

/** Installs the tarball and `packages`, with the agents of test/bundles/app and the app's own `files`. */
export function installNodeApp(folder, tarball, packages, files) {
  for (const [name, text] of Object.entries({ "package.json": '{ "type": "module" }', ...files })) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  const agents = [
    "bundles/app/agents.js",
    "bundles/app/imported.js",
    "support/scripted-model.js",
    "support/sdk-models.js",
  ];
  for (const name of agents) cpSync(join(root, "test", name), join(folder, name));
  // npm would take the last tarball for this one, since their versions are the same.
  for (const name of ["node_modules/killcord", "package-lock.json"])
    rmSync(join(folder, name), { recursive: true, force: true });
  const flags = ["--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund", "--loglevel=error"];
  runOrExit(
    "npm",
    ["install", ...flags, tarball, "@langchain/core", "@langchain/langgraph", "zod", ...packages],
    folder,
  );
}
