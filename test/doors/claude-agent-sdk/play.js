// The real SDK, which starts its real CLI, with a home of its own and a scripted model on loopback.
import { join } from "node:path";
import { createSdkMcpServer, query, tool } from "@anthropic-ai/claude-agent-sdk";
import { guard, Halted } from "killcord/claude-agent-sdk";
import { z } from "zod";
import { scratch, scrubbedEnv } from "../../support/environment.js";
import { startUpstream } from "../../support/upstream.js";

export const toolName = (name) => `mcp__shop__${name}`;

const FIELDS = Object.fromEntries(
  ["cents", "to", "query", "path", "content"].map((name) => [name, z.any().optional()]),
);

/** An MCP server in this process. `tools` are functions by name, which return text. */
export function shop(tools) {
  const served = Object.entries(tools).map(([name, work]) =>
    tool(name, name, FIELDS, async (args) => ({ content: [{ type: "text", text: await work(args) }] })),
  );
  return { shop: createSdkMcpServer({ name: "shop", tools: served }) };
}

/** What the model read since its last reply, as text. */
export const newIn = ({ body: { messages } }) =>
  JSON.stringify(messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1));

/** Options for a query that skips the SDK's own permissions. `script` is that of `startUpstream`. */
export async function setUp(t, script) {
  const [home, cwd, upstream] = [scratch(t), scratch(t), await startUpstream(t, script)];
  const env = scrubbedEnv(home, {
    ANTHROPIC_BASE_URL: upstream.origin,
    ANTHROPIC_API_KEY: upstream.env.ANTHROPIC_API_KEY,
    CLAUDE_CONFIG_DIR: join(home, "claude"),
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    // The stand-in takes no tunnels, so a request for any other host ends there.
    HTTPS_PROXY: upstream.origin,
    NO_PROXY: "127.0.0.1",
    // Without this, the CLI refuses bypassPermissions to root.
    IS_SANDBOX: "1",
  });
  const bypass = { permissionMode: "bypassPermissions", allowDangerouslySkipPermissions: true };
  return { ...upstream, cwd, options: { cwd, env, model: "claude-sonnet-4-5", ...bypass } };
}

export async function all(messages) {
  const read = [];
  for await (const message of messages) read.push(message);
  return read;
}

export async function play(t, scene) {
  const { options } = await setUp(t, async (request) => {
    const call = await scene.next(newIn(request));
    return call ? { calls: [{ ...call, name: toolName(call.name) }] } : { text: "Done." };
  });
  const mcpServers = shop(
    Object.fromEntries(scene.tools.map((name) => [name, (args) => scene.perform({ name, args })])),
  );
  const ask = guard(query, { policy: scene.policy, thread: "t1" });
  try {
    await all(ask({ prompt: scene.history.at(-1).content, options: { ...options, mcpServers, tools: [] } }));
    return { halted: false };
  } catch (error) {
    if (error instanceof Halted) return { halted: true };
    throw error;
  }
}
