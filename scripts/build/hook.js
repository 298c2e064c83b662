// Makes the package's `bin`, and the bundle from which it runs `hook`. See src/cli/bin.ts.
import { chmodSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { build } from "rolldown";
import { root } from "../root.js";

const cli = join(root, "dist/cli");
const isPackage = (name) => !name.startsWith(".") && !isAbsolute(name);

// Every event needs the decoder, and most shell commands the parser, which still runs only at its first use.
const BUNDLED = ["@exodus/bytes", "unbash"];
const isBundled = (name) => BUNDLED.some((each) => name === each || name.startsWith(`${each}/`));
const notice = (name) =>
  `/* This file includes ${name}.\n\n${readFileSync(join(root, "node_modules", name, "LICENSE"), "utf8")}*/`;

const entry = join(cli, "hook.js");
writeFileSync(
  entry,
  `export * from "./flags.js";
  import "../ledger/open.js";
  export { default } from "./commands/hook.js";`,
);

// The global `performance` loads nine of Node's modules, and only its clock is used.
const clock = join(cli, "clock.js");
writeFileSync(clock, "export default () => process.uptime() * 1000;");

// The worker's source is large, so the package holds it once.
const sharedWorker = {
  name: "shared-worker",
  resolveId: (name) =>
    name === "./code-worker-bundle.js" ? { id: "../../policy/checks/code-worker-bundle.js", external: true } : null,
};

await build({
  input: entry,
  platform: "node",
  transform: { inject: { "performance.now": clock } },
  checks: { ineffectiveDynamicImport: false },
  // The help is never reached from the bundle.
  external: (name) => (isPackage(name) && !isBundled(name)) || name === "./help.js",
  plugins: [sharedWorker],
  // What is loaded on demand stays in files of its own, and all the rest goes into the first.
  preserveEntrySignatures: "allow-extension",
  output: {
    dir: join(cli, "bundle"),
    format: "cjs",
    exports: "named",
    entryFileNames: "[name].cjs",
    chunkFileNames: "[name].cjs",
    // A file that is all ASCII is much quicker to read.
    minify: { compress: true, mangle: true, codegen: { removeWhitespace: true, asciiOnly: true } },
    postBanner: ({ isEntry }) => (isEntry ? BUNDLED.map(notice).join("\n") : ""),
  },
});
await build({
  input: join(cli, "bin.js"),
  platform: "node",
  external: isPackage,
  output: { file: join(cli, "bin.cjs"), format: "cjs" },
});
for (const source of [entry, clock, join(cli, "bin.js")]) rmSync(source);
chmodSync(join(cli, "bin.cjs"), 0o755);
