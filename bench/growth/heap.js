// Loaded into a process with `--expose-gc --import`. Answers "heap" with the bytes that it keeps alive.
import { setTimeout as sleep } from "node:timers/promises";

process.on("disconnect", () => process.exit());
process.on("message", async (message) => {
  if (message !== "heap") return;
  // Finalizers run between collections.
  for (let round = 0; round < 3; round++) await sleep(100, globalThis.gc());
  const { heapUsed, external } = process.memoryUsage();
  process.send(heapUsed + external);
});
