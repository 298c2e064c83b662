import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { CLI } from "../../../support/processes.js";

const SERVER = fileURLToPath(new URL("mcp-server.js", import.meta.url));
const HELLO = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "soak", version: "1" } };

export default async function play(job) {
  const flags = ["--policy", job.policy, "--thread", job.thread, "--wait", "5s"];
  const proxy = spawn(process.execPath, [CLI, "mcp", ...flags, "--", process.execPath, SERVER], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  const ended = once(proxy, "exit");
  const waiting = new Map();
  proxy.stdin.on("error", () => {});
  createInterface(proxy.stdout).on("line", (line) => waiting.get(JSON.parse(line).id)?.());
  const send = (message) => proxy.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const request = (id, method, params) => {
    send({ id, method, params });
    return Promise.race([new Promise((resolve) => waiting.set(id, resolve)), ended]);
  };
  await request("hello", "initialize", HELLO);
  send({ method: "notifications/initialized" });
  job.turns *= 2;
  for (let calls = await job.next(); calls.length > 0; calls = await job.next()) {
    await Promise.all(
      calls.map(({ name, args, call }) => request(call, "tools/call", { name, arguments: args, _meta: { call } })),
    );
  }
  proxy.stdin.end();
  await ended;
}
