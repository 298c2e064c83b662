import { asSchema, type FlexibleSchema, jsonSchema } from "ai";
import { Denied, messageOf } from "../../errors.js";
import type { Action, Caller, Ticket } from "../../gate/action.js";
import { begin } from "../../gate/perform.js";
import { toolScope } from "../tool-scope.js";
import type { GuardedRun } from "./guarded-run.js";
import { answerInStep } from "./open-calls.js";
import type { StepCallbacks, Tool, ToolUse } from "./shapes.js";

type Execute = NonNullable<Tool["execute"]>;

type Called = Pick<Action, "scope" | "asTool" | "name" | "acceptEdit">;

/** The SDK's MCP client gives each of its tools the key `_meta`, even when the server sent none. */
export const calledAs = (name: string, tool: Tool): Called => ({
  ...toolScope("_meta" in tool),
  name,
  // The app runs a tool that has no `execute`, from the call as the model made it.
  acceptEdit: tool.execute && ((args) => parseWith(tool, args)),
});

async function parseWith(tool: Tool, value: unknown): Promise<unknown> {
  const checked = await asSchema(tool.inputSchema as FlexibleSchema<unknown>).validate?.(value);
  if (checked && !checked.success) throw checked.error;
  return checked ? checked.value : value;
}

const inputOf = (ticket: Ticket, input: unknown): unknown => (ticket.edited ? ticket.action.args : input);

const isIterable = (value: unknown): value is AsyncIterable<unknown> =>
  typeof (value as AsyncIterable<unknown> | undefined)?.[Symbol.asyncIterator] === "function";

async function lastOf(result: unknown): Promise<unknown> {
  if (!isIterable(result)) return result;
  let last: unknown;
  for await (const value of result) last = value;
  return last;
}

/** A refusal is thrown, which the SDK gives to the model as the call's error. */
async function admit(
  { invocation, agent }: GuardedRun,
  called: Called,
  args: unknown,
  use: ToolUse,
): Promise<{ ticket: Ticket; caller: Caller } | { recorded: unknown }> {
  const caller = invocation.caller(agent, use.abortSignal);
  const answer = await invocation.tools.admit(use.toolCallId, { ...called, args }, caller);
  if (answer.kind === "deny") throw answer.error;
  if (answer.kind === "allow") return { ticket: answer.ticket, caller };
  invocation.run.unread.add(answer.note);
  return { recorded: answer.result ?? answer.note };
}

function guardExecute(called: Called, execute: Execute, started: Promise<GuardedRun>): Execute {
  return async (input, use) => {
    const guardedRun = await started;
    const admitted = await admit(guardedRun, called, input, use);
    if ("recorded" in admitted) return admitted.recorded;
    const { ticket, caller } = admitted;
    return guardedRun.invocation.tools.execute(ticket, caller, () =>
      lastOf(execute(inputOf(ticket, input), { ...use, abortSignal: caller.signal })),
    );
  };
}

/** The SDK shows each value of a generator as a preliminary result, and takes the last for the real one. */
function guardGenerator(called: Called, execute: Execute, started: Promise<GuardedRun>): Execute {
  return async function* (input, use): AsyncGenerator<unknown> {
    const guardedRun = await started;
    const admitted = await admit(guardedRun, called, input, use);
    if ("recorded" in admitted) return yield admitted.recorded;
    const { ticket, caller } = admitted;
    const { run, tools } = guardedRun.invocation;
    const values = execute(inputOf(ticket, input), { ...use, abortSignal: caller.signal }) as AsyncGenerator<unknown>;
    const withheld = run.withholds(called.scope, called.name, called.asTool);
    let last: unknown;
    try {
      for (;;) {
        const { done, value } = await run.race(() => values.next(), ticket);
        if (done) break;
        last = value;
        if (!withheld) yield value;
      }
    } catch (error) {
      await tools.finish(ticket, caller, { error });
    } finally {
      values.return(undefined).catch(() => {});
    }
    const cleared = await tools.finish(ticket, caller, { result: last });
    if (withheld) yield cleared;
  };
}

/** The app runs a tool that has no `execute`. Its input's check is the last place where the call can be refused. */
function guardInput(name: string, tool: Tool, started: Promise<GuardedRun>): unknown {
  const schema = asSchema(tool.inputSchema as FlexibleSchema<unknown>);
  const guarded = jsonSchema(
    {},
    {
      async validate(value) {
        const { invocation, agent, runByApp } = await started;
        runByApp.add(name);
        const checked = (await schema.validate?.(value)) ?? { success: true, value };
        if (!checked.success) return checked;
        const answer = await begin(
          invocation.run,
          { ...calledAs(name, tool), args: checked.value },
          invocation.caller(agent),
        );
        if (answer.kind === "deny") return { success: false, error: answer.error };
        if (answer.kind === "repeat")
          return { success: false, error: new Denied({ cause: "effect", reason: answer.note }) };
        await invocation.run.settle(answer.ticket, { status: "unknown" });
        return checked;
      },
    },
  );
  // Early releases of version 5 take no function in place of the schema.
  return Object.defineProperty(guarded, "jsonSchema", { get: () => schema.jsonSchema });
}

const isRefusal = (error: unknown, depth = 4): boolean =>
  error instanceof Denied || (depth > 0 && error instanceof Error && isRefusal(error.cause, depth - 1));

/**
 * The SDK only marks such a refused call `invalid`, and a hand-written loop runs whatever `toolCalls` lists. The result's
 * list is made from those of its steps, so each step loses the call before the app sees it.
 */
export function hideRefusedCalls(own: StepCallbacks, started: Promise<GuardedRun>): StepCallbacks {
  const callback: StepCallbacks["onStepFinish"] = async (step) => {
    const { runByApp, invocation, agent, streams } = await started;
    const reply = `step ${invocation.models.turns}`;
    // A call to a tool that does not exist, or with arguments that its schema rejects, never comes to the gate.
    for (const { invalid, toolName: name, input: args, error } of step.toolCalls) {
      if (!invalid || isRefusal(error)) continue;
      const failure = { kind: "call", actor: agent, name, args, result: messageOf(error), failed: true } as const;
      await invocation.run.see(failure, { scope: "tool", name, reply });
    }
    if (!streams) await answerInStep(invocation, step);
    const stopped = invocation.answered === "onHalt";
    const value = step.toolCalls.filter(({ invalid, toolName }) => !((invalid || stopped) && runByApp.has(toolName)));
    if (value.length < step.toolCalls.length) Object.defineProperty(step, "toolCalls", { value });
    return (own.onStepEnd ?? own.onStepFinish)?.(step);
  };
  return own.onStepEnd ? { onStepEnd: callback } : { onStepFinish: callback };
}

export function guardTool(name: string, tool: Tool, started: Promise<GuardedRun>): Tool {
  const { execute } = tool;
  if (!execute) {
    const hosted = tool.type?.startsWith("provider") && tool.isProviderExecuted !== false;
    return hosted ? tool : { ...tool, inputSchema: guardInput(name, tool, started) };
  }
  const yields = Object.prototype.toString.call(execute) === "[object AsyncGeneratorFunction]";
  return {
    ...tool,
    execute: (yields ? guardGenerator : guardExecute)(calledAs(name, tool), execute.bind(tool), started),
  };
}
