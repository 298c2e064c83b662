// The tools of `createSdkMcpServer` run in this process, where the CLI's hooks cannot see what they do or throw.
import type { Options, ServedTool } from "./shapes.js";

/** Runs a tool's `work` for the call with this id. */
type Serve = (id: unknown, work: () => unknown) => Promise<unknown>;

/** A server is connected to one query at a time. */
const serving = new WeakMap<ServedTool, Serve>();

export function wrapServedTools({ mcpServers = {} }: Options, serve: Serve): void {
  const tools = Object.values(mcpServers).flatMap(({ instance }) => Object.values(instance?._registeredTools ?? {}));
  for (const tool of tools) {
    const { handler } = tool;
    if (typeof handler !== "function") continue;
    if (!serving.has(tool)) {
      tool.handler = (...given) =>
        serving.get(tool)?.(given.at(-1)?._meta?.["claudecode/toolUseId"], () => handler(...given));
    }
    serving.set(tool, serve);
  }
}
