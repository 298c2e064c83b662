// Imports point down this list only. Names on one line may not import each other.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import { root } from "./root.js";

const LAYERS = [
  ["index"],
  ["cli"],
  ["server"],
  ["doors"],
  ["killcord"],
  ["supervisor"],
  ["operations"],
  ["exporters"],
  ["gate"],
  ["traces"],
  ["ledger"],
  ["policy"],
  ["loops", "prices"],
  ["host"],
  ["text"],
  ["errors"],
  ["decision"],
];

const src = join(root, "src");
const layerOf = (path) =>
  relative(src, path)
    .split(sep)[0]
    .replace(/\.[jt]s$/, "");
const depthOf = (layer) => LAYERS.findIndex((names) => names.includes(layer));

const faults = [];
for (const name of readdirSync(src, { recursive: true }).filter((name) => name.endsWith(".ts"))) {
  const file = join(src, name);
  const from = layerOf(file);
  if (depthOf(from) < 0) faults.push(`src/${name}: add "${from}" to LAYERS in scripts/check-imports.js`);
  for (const [, specifier] of readFileSync(file, "utf8").matchAll(/(?:from|import)\s*\(?\s*"(\.[^"]*)"/g)) {
    const to = layerOf(resolve(dirname(file), specifier));
    if (to !== from && depthOf(to) <= depthOf(from)) faults.push(`src/${name}: ${from} may not import ${to}`);
  }
}
for (const fault of faults) console.error(fault);
process.exit(faults.length > 0 ? 1 : 0);
