import { createInterface } from "node:readline";
import { perform, TOOLS } from "./job.js";

const METHODS = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "soak", version: "1" },
  }),
  "tools/list": () => ({ tools: TOOLS.map((name) => ({ name, inputSchema: { type: "object" } })) }),
  "tools/call": ({ _meta }) => ({ content: [{ type: "text", text: perform(_meta.call) }] }),
};

process.stdout.on("error", () => {});
for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: METHODS[method]?.(params) ?? {} }));
}
