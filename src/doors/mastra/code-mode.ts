// In code mode, the model writes a program that calls tools. A transport runs it, outside the agent's loop.
// The tool does not show which transport it has. So it is given the program in a form that only a guarded one can run.
import { AsyncLocalStorage, AsyncResource } from "node:async_hooks";
import type { InRun, Tool } from "./shapes.js";

interface Job {
  readonly program: string;
  dispatch(name: string, args: unknown): Promise<unknown>;
}

interface Transport {
  run(job: Job): Promise<unknown>;
}

const guarding = new AsyncLocalStorage<InRun | undefined>();

const REFUSAL = `throw new Error("killcord cannot check the tool calls of this program. The app must pass its transport through guardTransport from killcord/mastra")`;
const LOCKED = /throw new Error\("killcord cannot check [^"]*"\);("(?:[^"\\]|\\.)*");/;

const locked = (code: string) => `${REFUSAL};${JSON.stringify(code)};`;
const unlocked = (code: string) => code.replace(LOCKED, (_all, text) => JSON.parse(text));

/**
 * Puts killcord's gate in front of each tool that a program calls through this transport of code mode, and returns the
 * same transport. Mastra's default transport needs this only in a CommonJS app.
 */
export function guardTransport<T extends { run(job: never): Promise<unknown> }>(transport: T): T {
  const { run: original } = transport as unknown as Transport;
  function run(this: Transport, job: Job) {
    const inRun = guarding.getStore();
    if (!inRun) return original.call(this, job);
    // A program cannot be suspended, so it gets a run of its own, in which a review waits.
    return inRun(true, (child) =>
      guarding.run(undefined, () => {
        const dispatch = (name: string, args: unknown) => child.tool({ name, args }, () => job.dispatch(name, args));
        return original.call(this, { ...job, program: unlocked(job.program), dispatch: AsyncResource.bind(dispatch) });
      }),
    );
  }
  return Object.assign(transport, { run });
}

let defaultGuarded: Promise<unknown> | undefined;

const isProgram = (tool: Tool, input: unknown): input is { code: string } =>
  Boolean(tool.description?.startsWith("Execute a TypeScript program")) && typeof Object(input).code === "string";

/** The arguments that a wrapper has passed on, with the program as it was written. */
export const asWritten = (tool: Tool, input: unknown): unknown =>
  isProgram(tool, input) ? { ...input, code: unlocked(input.code) } : input;

/** Calls `execute` so that each tool call of its program passes the gate, if `tool` is that of code mode. */
export function withCodeModeGuarded(inRun: InRun, tool: Tool, input: unknown, execute: (input: unknown) => unknown) {
  if (!isProgram(tool, input)) return execute(input);
  // The cast keeps Mastra's types, which are slow to check, out of the build. Bundlers still see the name.
  defaultGuarded ??= import("@mastra/core/tools" as string).then((tools) =>
    guardTransport(tools.StdioCodeModeTransport.prototype),
  );
  return defaultGuarded.then(() => guarding.run(inRun, execute, { ...input, code: locked(input.code) }));
}
