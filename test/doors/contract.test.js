import { readdirSync } from "node:fs";
import { holdsTheContract } from "./contract.js";

const adapters = new URL("adapters/", import.meta.url);
for (const file of readdirSync(adapters).sort()) {
  const { default: play } = await import(new URL(file, adapters));
  holdsTheContract(file.replace(/\.js$/, ""), play);
}
