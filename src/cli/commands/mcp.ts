import { serveProxy } from "../../doors/mcp/proxy.js";
import type { Connect } from "../../doors/mcp/upstream.js";
import { InputError } from "../../errors.js";
import { loadPolicy } from "../../policy/load.js";
import { parseDuration } from "../../text/duration.js";
import { defineCommand, EXIT } from "../command.js";
import { tell } from "../output.js";

export default defineCommand({
  usage: "mcp [--policy F] [--agent A] [--thread T] [--wait D] -- CMD\nmcp --url URL [--header H] …",
  about:
    "Put this command in your MCP client's settings, in place of the server's own command. It speaks MCP on stdin and stdout.",
  options: {
    policy: { type: "string", value: "F", about: "The policy. Default: ./killcord.yaml" },
    agent: { type: "string", value: "A", about: "The agent's name. Default: the policy's" },
    thread: { type: "string", value: "T", about: "A thread id, to keep budgets, effects and stops across restarts" },
    wait: {
      type: "string",
      value: "D",
      default: "50s",
      about: "How long a call waits for a review or a reset. Default: 50s",
    },
    url: { type: "string", value: "URL", about: "A Streamable HTTP server, instead of a command" },
    header: {
      type: "string",
      value: "H",
      multiple: true,
      about: "A header for that server, such as 'Authorization: Bearer $TOKEN'",
    },
  },
  async run({ values, positionals, rest }) {
    const { env } = process;
    if (positionals.length > 0) throw new InputError('Put "--" before the server\'s command: killcord mcp -- CMD');
    const wait = parseDuration(values.wait);
    if (wait === undefined || wait > 86_400_000)
      throw new InputError("--wait must be a time such as 50s, up to a day.");
    const connect = await upstreamFor(rest, values.url, values.header ?? []);
    const policy = loadPolicy(values.policy);

    const signalled = new AbortController();
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => signalled.abort());
    const { halted, code } = await serveProxy({
      policy,
      env,
      wait,
      connect,
      command: rest,
      agent: values.agent,
      thread: values.thread,
      input: process.stdin,
      output: process.stdout,
      signal: signalled.signal,
      tell: (line) => tell(`killcord: ${line}`),
    });
    return halted ? EXIT.stopped : code;
  },
});

async function upstreamFor(command: string[], url: string | undefined, headers: string[]): Promise<Connect> {
  if (command.length > 0 === (url !== undefined)) {
    throw new InputError("Name one server: killcord mcp -- CMD, or killcord mcp --url URL");
  }
  if (url === undefined) {
    if (headers.length > 0) throw new InputError("--header goes with --url.");
    return (await import("../../doors/mcp/command-upstream.js")).commandUpstream(command, process.env);
  }
  const { readHeaders, readUrl } = await import("../../doors/mcp/address.js");
  const { HttpUpstream } = await import("../../doors/mcp/http-upstream.js");
  const address = [readUrl(url), readHeaders(headers, process.env)] as const;
  return async (receive) => new HttpUpstream(...address, receive);
}
