import { readdirSync } from "node:fs";
import { holdsTheContract } from "./contract.js";

const adapters = new URL("adapters/", import.meta.url);
// scripts/peer-versions.js sets TEST_DOOR.
const files = readdirSync(adapters).filter((file) => file.match(process.env.TEST_DOOR));
for (const file of files.sort()) {
  const { default: play } = await import(new URL(file, adapters));
  holdsTheContract(file.replace(/\.js$/, ""), play);
}
