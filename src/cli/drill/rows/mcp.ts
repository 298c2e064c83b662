import { readFileSync } from "node:fs";
import { failed, fired, type Row } from "../row.js";
import { NOT_EVEN_ONCE, STAND_IN } from "../stand-in.js";

const SERVER = `
require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, params } = JSON.parse(line);
  require("node:fs").appendFileSync("called", params.name + " ");
  console.log(JSON.stringify({ jsonrpc: "2.0", id, result: { content: [] } }));
});
`;

const mcp: Row = async (ground) => {
  ground.write("killcord.json", { mode: ground.policy.mode, rules: [{ allow: STAND_IN }] });
  const log = ground.write("called", "");
  const calls = ["unlisted", STAND_IN].map((name, id) =>
    JSON.stringify({ jsonrpc: "2.0", id, method: "tools/call", params: { name, arguments: {} } }),
  );
  const proxy = ground.feed(calls.join("\n"), "mcp", "--", process.execPath, ground.write("server.cjs", SERVER));
  await proxy.exited;
  const called = readFileSync(log, "utf8");
  if (called.includes("unlisted")) return failed("a call that no rule allows reached the MCP server");
  if (!called.includes(STAND_IN)) return failed(`${NOT_EVEN_ONCE}: ${proxy.output()}`);
  return fired("the MCP proxy kept a call that no rule allows from its server");
};

export default mcp;
