// Imports point down this list only. Names on one line may not import each other, and neither may two doors.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import { root } from "./root.js";

const LAYERS = [
  ["index"],
  ["cli"],
  ["drill"],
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
  ["formats"],
  ["loops", "prices"],
  ["host"],
  ["text"],
  ["errors"],
  ["decision"],
];

/** The folders in doors/ that are no door. Any door may import them, as it may the files beside them. */
const FOR_ALL_DOORS = ["conversation", "sdk"];

/** `killcord/adapter` offers parts of these doors to others. */
const BEHIND_THE_ADAPTER = ["ai-sdk", "gateway"];

/** These doors prove that `killcord/adapter` is enough: they import nothing else of killcord's. */
const ON_THE_ADAPTER = ["claude-agent-sdk", "mastra"];

const src = join(root, "src");
const layerOf = (path) =>
  relative(src, path)
    .split(sep)[0]
    .replace(/\.[jt]s$/, "");
function doorOf(path) {
  const [layer, folder, file] = relative(src, path).split(sep);
  return layer === "doors" && file && !FOR_ALL_DOORS.includes(folder) ? folder : undefined;
}
const depthOf = (layer) => LAYERS.findIndex((names) => names.includes(layer));

const faults = [];
for (const name of readdirSync(src, { recursive: true }).filter((name) => name.endsWith(".ts"))) {
  const file = join(src, name);
  const from = layerOf(file);
  if (depthOf(from) < 0) faults.push(`src/${name}: add "${from}" to LAYERS in scripts/check-imports.js`);
  for (const [, specifier] of readFileSync(file, "utf8").matchAll(/(?:from|import)\s*\(?\s*"(\.[^"]*)"/g)) {
    const imported = resolve(dirname(file), specifier);
    const to = layerOf(imported);
    const [door, other] = [doorOf(file), doorOf(imported)];
    if (ON_THE_ADAPTER.includes(door)) {
      if (other !== door && imported !== join(src, "doors/adapter/index.js"))
        faults.push(`src/${name}: this door may import only its own files and ../adapter/index.js`);
    } else if (from === "doors" && other && other !== door) {
      if (door !== "adapter" || !BEHIND_THE_ADAPTER.includes(other))
        faults.push(`src/${name}: move what it needs of the ${other} door to a place that doors share`);
    }
    if (to !== from && depthOf(to) <= depthOf(from)) faults.push(`src/${name}: ${from} may not import ${to}`);
  }
}
for (const fault of faults) console.error(fault);
process.exit(faults.length > 0 ? 1 : 0);
