// Fills limits.md, beside this file, with numbers from the source. `{size gate/run.ts MAX_BODY}` stands for the value
// of MAX_BODY in src/gate/run.ts, shown as a size. The other kinds are `count` and `time`.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "../root.js";

const count = (value) => value.toLocaleString("en");

/** In the largest of the units that divides it. */
const inUnits = (units) => (value) => {
  const [name, size] = Object.entries(units).find(([, size]) => value % size === 0);
  return `${count(value / size)} ${value === size ? name.replace(/s$/, "") : name}`;
};

const SHOW = {
  count,
  size: inUnits({ MB: 2 ** 20, KB: 2 ** 10, bytes: 1 }),
  time: inUnits({ days: 86_400_000, hours: 3_600_000, minutes: 60_000, seconds: 1000, milliseconds: 1 }),
};

/** The value of a constant or a property that is written as a product, such as `32 * 2 ** 20`. */
function constant(file, name) {
  const source = readFileSync(join(root, file.startsWith("console/") ? "" : "src", file), "utf8");
  const product = new RegExp(`\\b${name}(?: =|:) ((?:[\\d_ *]|MB)+)[,;]`).exec(source)?.[1];
  if (!product) throw new Error(`scripts/reference/limits.md names ${name}, which is not a number in ${file}.`);
  const factors = product.replaceAll("_", "").replace("MB", "2 ** 20").split(" * ");
  return factors.map((factor) => factor.split(" ** ")).reduce((total, [base, power = 1]) => total * base ** power, 1);
}

export const limits = () =>
  readFileSync(new URL("limits.md", import.meta.url), "utf8").replace(
    /\{(count|size|time) (\S+) (\w+)\}/g,
    (_, kind, file, name) => SHOW[kind](constant(file, name)),
  );
