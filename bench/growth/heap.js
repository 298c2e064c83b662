// Loaded into a process with `--expose-gc --import`. Answers "heap" with the bytes that it keeps alive, apart
// from compiled code, which goes on growing for a while as V8 optimises.
import { setTimeout as sleep } from "node:timers/promises";
import { getHeapCodeStatistics } from "node:v8";

process.on("disconnect", () => process.exit());
process.on("message", async (message) => {
  if (message !== "heap") return;
  // Finalizers run between collections.
  for (let round = 0; round < 3; round++) await sleep(100, globalThis.gc());
  const { heapUsed, external } = process.memoryUsage();
  const { code_and_metadata_size: code, bytecode_and_metadata_size: bytecode } = getHeapCodeStatistics();
  process.send(heapUsed + external - code - bytecode);
});
