// The compiler describes every file. Only the descriptions that the package's exports lead to are kept.
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { root } from "../root.js";

const { exports } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
const reached = new Set(Object.values(exports).flatMap(({ types }) => (types ? resolve(root, types) : [])));
for (const file of reached) {
  for (const [, name] of readFileSync(file, "utf8").matchAll(/["'](\.\.?\/[^"'\n]+)\.js["']/g)) {
    reached.add(resolve(dirname(file), `${name}.d.ts`));
  }
}

const dist = join(root, "dist");
for (const name of readdirSync(dist, { recursive: true })) {
  if (name.endsWith(".d.ts") && !reached.has(join(dist, name))) rmSync(join(dist, name));
}
