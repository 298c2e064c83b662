import { chmodSync, existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { root, runOrExit } from "./root.js";

const dist = join(root, "dist");
rmSync(dist, { recursive: true, force: true });
runOrExit(process.execPath, [join(root, "node_modules/typescript/bin/tsc")]);

// Each file in build/ makes one thing that the compiler does not.
const steps = new URL("build/", import.meta.url);
for (const step of existsSync(steps) ? readdirSync(steps).sort() : []) await import(new URL(step, steps));

const bin = join(dist, "cli/main.js");
if (existsSync(bin)) chmodSync(bin, 0o755);
