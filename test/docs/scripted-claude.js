// Plays `claude` in the guides: it asks the model for tool calls and runs them, until the model is done or refused.
import { execSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

const TOOLS = {
  Bash: ({ command }) => execSync(command, { encoding: "utf8" }),
  Write({ file_path, content }) {
    mkdirSync(dirname(file_path), { recursive: true });
    writeFileSync(file_path, content);
    return `Wrote ${file_path}`;
  },
};
const tools = Object.keys(TOOLS).map((name) => ({ name, input_schema: { type: "object" } }));
const messages = [{ role: "user", content: "Fix the failing tests" }];

for (;;) {
  const response = await fetch(`${process.env.ANTHROPIC_BASE_URL}/v1/messages`, {
    method: "POST",
    headers: { "x-api-key": process.env.ANTHROPIC_API_KEY, "content-type": "application/json" },
    body: JSON.stringify({ model: "claude-sonnet-4-5", max_tokens: 32_000, tools, messages }),
  });
  if (!response.ok) process.exit(1);
  const { content } = await response.json();
  const call = content.find(({ type }) => type === "tool_use");
  if (!call) break;
  const result = { type: "tool_result", tool_use_id: call.id, content: TOOLS[call.name](call.input) };
  messages.push({ role: "assistant", content }, { role: "user", content: [result] });
}
