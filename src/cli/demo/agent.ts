// One agent of `killcord demo --console`, in a process of its own. It ends with the demo, which holds its stdin.
import { writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const NOTES = 5;
const [name = ""] = process.argv.slice(2);
process.stdin.resume().on("end", () => process.exit());

if (name === "coder") {
  // It stands for a coding agent under `killcord run`, and works in a folder that the demo made.
  for (let n = 0; ; n++) {
    writeFileSync(n === 0 ? "README.md" : `note-${n % NOTES}.md`, `Rewritten by the agent, at its step ${n}.\n`);
    await sleep(2000);
  }
}
const { openLedger } = await import("../../ledger/open.js");
const { playAgent } = await import("../../doors/langgraph/demo/story.js");
await playAgent(name, await openLedger());
