// Makes the package's `bin`, and the bundle from which it runs `hook`. See src/cli/bin.ts.
import { chmodSync, rmSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { build } from "rolldown";
import { root } from "../root.js";

const cli = join(root, "dist/cli");
const isPackage = (name) => !name.startsWith(".") && !isAbsolute(name);

await build({
  input: join(cli, "commands/hook.js"),
  platform: "node",
  // The help is never reached from the bundle.
  external: (name) => isPackage(name) || name === "./help.js",
  // What is loaded on demand stays in files of its own, and all the rest goes into the first.
  preserveEntrySignatures: "allow-extension",
  output: {
    dir: join(cli, "bundle"),
    format: "cjs",
    exports: "named",
    entryFileNames: "[name].cjs",
    chunkFileNames: "[name].cjs",
    comments: false,
  },
});
await build({
  input: join(cli, "bin.js"),
  platform: "node",
  external: (name) => isPackage(name) || name === "./main.js",
  output: { file: join(cli, "bin.cjs"), format: "cjs" },
});
rmSync(join(cli, "bin.js"));
chmodSync(join(cli, "bin.cjs"), 0o755);
