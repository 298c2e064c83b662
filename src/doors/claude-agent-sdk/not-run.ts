// An MCP server in this process turns what a tool throws into text, in which `NotRun` cannot be told from a failure.
import { NotRun } from "../adapter/index.js";
import type { Options, ServedTool } from "./shapes.js";

/** By the id of the call. An entry waits only for the hook that follows its call. */
const thrown = new Map<unknown, NotRun>();
const MOST_KEPT = 1000;
const watched = new WeakSet<ServedTool>();

export function watchForNotRun({ mcpServers = {} }: Options): void {
  for (const tool of Object.values(mcpServers).flatMap(({ instance }) =>
    Object.values(instance?._registeredTools ?? {}),
  )) {
    const { handler } = tool;
    if (typeof handler !== "function" || watched.has(tool)) continue;
    watched.add(tool);
    tool.handler = async (...given) => {
      try {
        return await handler(...given);
      } catch (error) {
        if (error instanceof NotRun) thrown.set(given.at(-1)?._meta?.["claudecode/toolUseId"], error);
        if (thrown.size > MOST_KEPT) thrown.delete(thrown.keys().next().value);
        throw error;
      }
    };
  }
}

export function takeNotRun(id: string): NotRun | undefined {
  const error = thrown.get(id);
  thrown.delete(id);
  return error;
}
