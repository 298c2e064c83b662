// Makes the worker that runs `code:` rules into a module of two strings. See src/policy/checks/code-worker-bundle.d.ts.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { build } from "rolldown";
import { noticesFor } from "../notices.js";
import { root } from "../root.js";

const folder = join(root, "dist/policy/checks");
const input = join(folder, "code-worker.js");
const { output } = await build({
  input,
  platform: "node",
  write: false,
  logLevel: "silent",
  output: { format: "cjs", codeSplitting: false, minify: true },
});
const [{ code, moduleIds }] = output;
const wasm = readFileSync(createRequire(input).resolve("@jitl/quickjs-wasmfile-release-sync/wasm"), "base64");
writeFileSync(
  join(folder, "code-worker-bundle.js"),
  `// Holds QuickJS. Its licence is in NOTICES.txt.
export const script = ${JSON.stringify(code)};
export const wasm = "${wasm}";
`,
);
writeFileSync(join(folder, "NOTICES.txt"), noticesFor(moduleIds));
rmSync(input);
