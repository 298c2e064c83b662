// In code mode, the model writes a program that calls tools. Mastra runs those calls itself, outside the agent's loop.
import { AsyncLocalStorage, AsyncResource } from "node:async_hooks";
import type { InRun, Tool } from "./shapes.js";

interface Program {
  dispatch(name: string, args: unknown): Promise<unknown>;
}

interface Transport {
  run(this: Transport, program: Program): Promise<unknown>;
}

const guarding = new AsyncLocalStorage<InRun>();

async function patchTransport(): Promise<void> {
  // The cast keeps Mastra's types, which are slow to check, out of the build. Bundlers still see the name.
  const { StdioCodeModeTransport } = await import("@mastra/core/tools" as string);
  const transport: Transport = StdioCodeModeTransport.prototype;
  const { run: original } = transport;
  transport.run = function (program) {
    const inRun = guarding.getStore();
    if (!inRun) return original.call(this, program);
    // A program cannot be suspended, so it gets a run of its own, in which a review waits.
    return inRun(true, (run) => {
      const dispatch = (name: string, args: unknown) =>
        run.tool({ name, args }, () => guarding.exit(() => program.dispatch(name, args)));
      return original.call(this, { ...program, dispatch: AsyncResource.bind(dispatch) });
    });
  };
}

let patched: Promise<void> | undefined;

/** Calls `execute` so that each tool call of its program passes the gate, if `tool` is that of code mode. */
export function withCodeModeGuarded(inRun: InRun, tool: Tool, execute: () => unknown): unknown {
  if (!tool.description?.startsWith("Execute a TypeScript program")) return execute();
  patched ??= patchTransport();
  return patched.then(() => guarding.run(inRun, execute));
}
