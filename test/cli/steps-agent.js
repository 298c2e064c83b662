// An agent that makes a call through each door, and says when the user may edit. It ends when its stdin does.
import { execFileSync, spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { Killcord } from "killcord";
import { CLI } from "../support/processes.js";

const lines = createInterface(process.stdin)[Symbol.asyncIterator]();
async function usersTurn(name) {
  console.log(`turn ${name}`);
  await lines.next();
}

function hook(hook_event_name, tool_name) {
  const input = JSON.stringify({ hook_event_name, session_id: "s", tool_name, tool_input: {}, tool_use_id: tool_name });
  execFileSync(process.execPath, [CLI, "hook", "claude-code"], { input });
}

async function ask(messages) {
  const headers = { authorization: `Bearer ${process.env.OPENAI_API_KEY}`, "content-type": "application/json" };
  const body = JSON.stringify({ model: "gpt-4o", messages });
  const response = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, { method: "POST", headers, body });
  return (await response.json()).choices[0].message;
}

const messages = [{ role: "user", content: "Go." }];
const asked = await ask(messages);
writeFileSync("by-gateway", "agent");
await ask([...messages, asked, { role: "tool", tool_call_id: asked.tool_calls[0].id, content: "Done." }]);
await usersTurn("first");

const cord = await Killcord.open();
await cord.run({}, (run) => run.tool("guarded", {}, () => writeFileSync("by-guard", "agent")));
await cord.close();

hook("PreToolUse", "Bash");
writeFileSync("by-hook", "agent");
const worker = spawn("sh", ["-c", "read go; echo agent > by-background"], { stdio: ["pipe", "ignore", "ignore"] });
hook("PostToolUse", "Bash");
await usersTurn("second");
worker.stdin.end("\n");
