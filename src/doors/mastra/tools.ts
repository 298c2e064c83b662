import { AsyncLocalStorage } from "node:async_hooks";
import { isDeepStrictEqual } from "node:util";
import { type AdapterRun, NotRun, ReviewPending } from "../adapter/index.js";
import { asWritten, withCodeModeGuarded } from "./code-mode.js";
import type { HookedCall, InRun, Tool, ToolHooks, Tools, ToolUse } from "./shapes.js";

/** A processor or a hook may wrap a guarded tool, and its wrapper is then guarded too. The call is charged once. */
const ADMITTED = Symbol("admitted");

/** A call that the gate has allowed, on its way through the wrappers of its tool. */
interface AdmittedCall {
  readonly name: string;
  /** The guarded tools that it has reached. If a wrapper calls one of them again, that is another call. */
  readonly reached: Set<unknown>;
  /** Its outermost wrapper has returned, or the gate has refused its new arguments. */
  over: boolean;
  /** If a wrapper has changed the arguments, the gate judges the new ones in their place. Resolves with those to use. */
  recheck(input: unknown): Promise<unknown>;
}

export const admitted = new AsyncLocalStorage<AdmittedCall>();

/** Arguments that cannot be copied equal nothing, so they count as changed. */
export function copyOf(input: unknown): unknown {
  try {
    return structuredClone(input);
  } catch {
    return Symbol();
  }
}

type MarkedUse = ToolUse & { readonly [ADMITTED]?: AdmittedCall };
type Execute = NonNullable<Tool["execute"]>;

/** Mastra wraps what a tool throws in an error of its own. */
function notRunIn(error: unknown, depth = 4): NotRun | undefined {
  if (error instanceof NotRun) return error;
  return depth > 0 && error instanceof Error ? notRunIn(error.cause, depth - 1) : undefined;
}

/** Mastra's MCP client gives a structured result, and hides in it the text that the model will read in its place. */
const MCP_CONTENT = Symbol.for("mastra.mcp.callToolContent");

/** The result with that text as its field `mcpContent`, where rules find it and masks change it. */
function withContentShown(result: unknown): unknown {
  if (typeof result !== "object" || result === null || !(MCP_CONTENT in result)) return result;
  if (Array.isArray(result)) return [...result];
  const { [MCP_CONTENT]: _, ...fields } = Object.getOwnPropertyDescriptors(result) as PropertyDescriptorMap;
  return Object.assign(Object.defineProperties({}, fields), { mcpContent: result[MCP_CONTENT] });
}

function withContentHidden(result: unknown): unknown {
  if (typeof result !== "object" || result === null || !("mcpContent" in result)) return result;
  const { mcpContent: _, ...fields } = Object.getOwnPropertyDescriptors(result) as PropertyDescriptorMap;
  return Object.defineProperties({}, { ...fields, [MCP_CONTENT]: { value: result.mcpContent, configurable: true } });
}

/** The arguments that a wrapper passes on, and how to answer it. */
interface Change {
  readonly input: unknown;
  resolve(input: unknown): void;
  reject(error: unknown): void;
}

function guardExecute(inRun: InRun, name: string, isMcp: () => boolean, tool: Tool, execute: Execute): Execute {
  return async (input, use: MarkedUse = {}) => {
    const outer = use[ADMITTED];
    if (outer?.name !== name || outer.over || outer.reached.has(tool))
      return inRun(use.isBackgroundTask === true, (run) => gated(run, input, use));
    outer.reached.add(tool);
    const allowed = await outer.recheck(asWritten(tool, input));
    return withCodeModeGuarded(inRun, tool, allowed, (given) => execute(given, use));
  };

  async function gated(run: AdapterRun, first: unknown, use: ToolUse): Promise<unknown> {
    const mcp = isMcp();
    let suspended = false;
    let unfinished: { readonly result: unknown } | { readonly error: unknown } | undefined;
    let running: Promise<unknown> | undefined;
    let allowed: unknown;
    /** A wrapper waits for the gate's answer on these arguments. */
    let change: Change | undefined;
    let onChange = () => {};
    let rechecks: Promise<unknown> = Promise.resolve();

    const recheck = (input: unknown) =>
      isDeepStrictEqual(input, allowed)
        ? input
        : new Promise((resolve, reject) => {
            if (call.over) return reject(new NotRun("The call has ended."));
            change = { input, resolve, reject };
            onChange();
          });
    const call: AdmittedCall = {
      name,
      reached: new Set([tool]),
      over: false,
      recheck: (input) => (rechecks = rechecks.then(() => recheck(input))),
    };

    function start(input: unknown, abortSignal: AbortSignal): Promise<unknown> {
      const suspend: ToolUse["suspend"] = async (...given) => {
        suspended = true;
        return use.suspend?.(...given);
      };
      const marked: MarkedUse = { ...use, abortSignal, ...(use.suspend && { suspend }), [ADMITTED]: call };
      return admitted.run(call, async () => withCodeModeGuarded(inRun, tool, input, (given) => execute(given, marked)));
    }

    /** Runs the tool, or lets it go on, until it ends or a wrapper changes its arguments. */
    async function work(input: unknown, invalid: boolean, abortSignal: AbortSignal): Promise<unknown> {
      const changed = new Promise<void>((resolve) => {
        onChange = resolve;
      });
      allowed = copyOf(input);
      change?.resolve(input);
      change = undefined;
      running ??= start(input, abortSignal);
      try {
        const result = await Promise.race([running, changed]);
        if (!change && !suspended && !invalid) return mcp ? withContentShown(result) : result;
        if (!change) unfinished = { result };
      } catch (error) {
        if (!suspended) throw notRunIn(error) ?? error;
        unfinished = { error };
      }
      if (change) throw new NotRun("The app changed the arguments.");
      // A suspended tool runs again from its start, which must not count as a repeat.
      throw new NotRun(suspended ? "The tool suspended itself." : "The arguments do not fit the tool's schema.");
    }

    async function judge(input: unknown): Promise<unknown> {
      // The rules judge what the tool will get, after its schema's defaults and conversions.
      const checked = tool.validateInput?.(input);
      const judged = checked && !checked.error ? checked.data : input;
      // The tool applies its schema itself, so it is given what the model or the reviewer wrote.
      let edit: { readonly written: unknown } | undefined;
      function acceptEdit(written: unknown): unknown {
        const { data = written, error } = tool.validateInput?.(written) ?? {};
        if (error) throw new Error(error.message);
        edit = { written };
        return data;
      }
      const asked = change;
      try {
        const described = { name, args: judged, id: use.toolCallId, mcp, signal: use.abortSignal, acceptEdit };
        return await run.tool(described, (args, signal) =>
          args !== judged && edit ? work(edit.written, false, signal) : work(input, Boolean(checked?.error), signal),
        );
      } catch (error) {
        if (change && change !== asked && !run.halted) return judge(change.input);
        throw error;
      }
    }

    try {
      const result = await judge(first);
      return mcp ? withContentHidden(result) : result;
    } catch (error) {
      change?.reject(error);
      if (error instanceof ReviewPending && use.suspend) return use.suspend({}, { requireToolApproval: true });
      if (!unfinished || run.halted) throw error;
      if ("error" in unfinished) throw unfinished.error;
      return unfinished.result;
    } finally {
      call.over = true;
      change?.reject(new NotRun("The call had been made already."));
    }
  }
}

const guardedBy = new WeakMap<Execute, InRun>();

/** `mcpIds` are the ids of the tools that MCP servers serve. Mastra's converted tools no longer say so. */
export function guardTools(inRun: InRun, tools: Tools, mcpIds: ReadonlySet<unknown>): Tools {
  const entries = Object.entries(tools).map(([name, tool]) => {
    const { execute: own } = tool;
    if (!own || guardedBy.get(own) === inRun) return [name, tool];
    const isMcp = () => tool.mcpMetadata !== undefined || mcpIds.has(tool.id ?? name);
    const execute = guardExecute(inRun, name, isMcp, tool, own.bind(tool));
    guardedBy.set(execute, inRun);
    const fields = { ...Object.getOwnPropertyDescriptors(tool), ...Object.getOwnPropertyDescriptors({ execute }) };
    return [name, Object.create(Object.getPrototypeOf(tool), fields)];
  });
  return Object.fromEntries(entries);
}

export type WrapWithHooks = (tools: Tools, hooks: ToolHooks | undefined) => Tools;

/** An agent's `beforeToolCall` hook may change a call's arguments in place, so the gate comes after it. */
export function guardBehindHooks(
  inRun: InRun,
  tools: Tools,
  mcpIds: ReadonlySet<unknown>,
  hooks: ToolHooks | undefined,
  wrap: WrapWithHooks,
): Tools {
  if (!hooks?.beforeToolCall) return wrap(tools, hooks);
  async function beforeToolCall(call: HookedCall) {
    const answer = await hooks?.beforeToolCall?.(call);
    if (answer?.proceed !== false) return answer;
    // The hook's output stands for the tool's, so it passes the gate as that would.
    const { toolName: name, input, context } = call;
    const standIn = guardTools(inRun, { [name]: { ...tools[name], execute: () => answer.output } }, mcpIds)[name];
    return { ...answer, output: await standIn?.execute?.(input, context) };
  }
  const wrapped = wrap(
    guardTools(inRun, tools, mcpIds),
    Object.create(hooks, { beforeToolCall: { value: beforeToolCall } }),
  );
  for (const { execute } of Object.values(wrapped)) if (execute) guardedBy.set(execute, inRun);
  return wrapped;
}
