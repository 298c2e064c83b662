// Makes the bundle from which the package's `bin` runs most commands. See src/cli/bin.ts.
import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { basename, isAbsolute, join, relative, sep } from "node:path";
import { build } from "rolldown";
import { root } from "../root.js";

const cli = join(root, "dist/cli");
const dir = join(cli, "bundle/commands");
const fromBundle = (file) => relative(dir, file).replaceAll(sep, "/");

// These load a graph or a user's module, which must get the same copy of killcord as the command. main.js runs them.
const UNBUNDLED = ["demo", "drill", "init", "rewind"];
const names = readdirSync(join(cli, "commands"))
  .filter((file) => file.endsWith(".js"))
  .map((file) => basename(file, ".js"))
  .filter((name) => ![...UNBUNDLED, "hook"].includes(name));

const entry = join(cli, "bundled.js");
const main = fromBundle(join(cli, "main.js"));
writeFileSync(
  entry,
  `import { start } from "./start.js";
  const commands = { ${names.map((name) => `${name}: () => import("./commands/${name}.js")`)} };
  const [name, ...args] = process.argv.slice(2);
  if (Object.hasOwn(commands, name)) start(async () => (await commands[name]()).default.start(name, args));
  else import("${main}");`,
);

/** Each module still finds the files beside its own place in dist/. */
const ownUrl = {
  name: "own-url",
  transform(code, id) {
    const url = `new URL("${fromBundle(id)}", process.getBuiltinModule("node:url").pathToFileURL(__filename)).href`;
    return code.includes("import.meta.url") ? code.replaceAll("import.meta.url", url) : null;
  },
};

await build({
  input: { main: entry },
  platform: "node",
  plugins: [ownUrl],
  checks: { ineffectiveDynamicImport: false },
  external: (name) => name === main || (!name.startsWith(".") && !isAbsolute(name)),
  makeAbsoluteExternalsRelative: false,
  output: { dir, format: "cjs", entryFileNames: "[name].cjs", chunkFileNames: "[name].cjs" },
});
rmSync(entry);
