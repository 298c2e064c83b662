// Makes a fresh clone usable: installs what is missing, then builds.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { root, runOrExit } from "./root.js";

const { dependencies, devDependencies } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
const wanted = Object.keys({ ...dependencies, ...devDependencies });
if (wanted.some((name) => !existsSync(join(root, "node_modules", name)))) {
  runOrExit("npm", ["ci", "--include=dev", "--ignore-scripts", "--loglevel=error"]);
}
await import("./build.js");
