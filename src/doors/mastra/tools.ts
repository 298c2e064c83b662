import { type AdapterRun, NotRun, ReviewPending } from "../adapter/index.js";
import type { Tool, Tools, ToolUse } from "./shapes.js";

/** A processor may wrap a guarded tool, and its wrapper is then guarded too. The call passes the gate once. */
const ADMITTED = Symbol("admitted");

/** Calls `work` in the run that a tool call belongs to. */
export type InRun = (background: boolean, work: (run: AdapterRun) => Promise<unknown>) => Promise<unknown>;

type MarkedUse = ToolUse & { readonly [ADMITTED]?: string };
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

function guardExecute(inRun: InRun, name: string, mcp: boolean, tool: Tool, execute: Execute): Execute {
  return async (input, use: MarkedUse = {}) =>
    use[ADMITTED] === name
      ? execute(input, use)
      : inRun(use.isBackgroundTask === true, (run) => gated(run, input, use));

  async function gated(run: AdapterRun, input: unknown, use: ToolUse): Promise<unknown> {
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
    let suspended = false;
    let unfinished: { readonly result: unknown } | { readonly error: unknown } | undefined;

    async function work(args: unknown, abortSignal: AbortSignal): Promise<unknown> {
      const suspend: ToolUse["suspend"] = async (...given) => {
        suspended = true;
        return use.suspend?.(...given);
      };
      const marked: MarkedUse = { ...use, abortSignal, ...(use.suspend && { suspend }), [ADMITTED]: name };
      const edited = args === judged ? undefined : edit;
      const invalid = !edited && checked?.error;
      try {
        const result = await execute(edited ? edited.written : input, marked);
        if (!suspended && !invalid) return mcp ? withContentShown(result) : result;
        unfinished = { result };
      } catch (error) {
        if (!suspended) throw notRunIn(error) ?? error;
        unfinished = { error };
      }
      // A suspended tool runs again from its start, which must not count as a repeat.
      throw new NotRun(suspended ? "The tool suspended itself." : "The arguments do not fit the tool's schema.");
    }

    try {
      const call = { name, args: judged, id: use.toolCallId, mcp, signal: use.abortSignal, acceptEdit };
      const result = await run.tool(call, work);
      return mcp ? withContentHidden(result) : result;
    } catch (error) {
      if (error instanceof ReviewPending && use.suspend) return use.suspend({}, { requireToolApproval: true });
      if (!unfinished || run.halted) throw error;
      if ("error" in unfinished) throw unfinished.error;
      return unfinished.result;
    }
  }
}

const guardedBy = new WeakMap<Execute, InRun>();

/** `mcpIds` are the ids of the tools that MCP servers serve. Mastra's converted tools no longer say so. */
export function guardTools(inRun: InRun, tools: Tools, mcpIds: ReadonlySet<unknown>): Tools {
  const entries = Object.entries(tools).map(([name, tool]) => {
    const { execute: own } = tool;
    if (!own || guardedBy.get(own) === inRun) return [name, tool];
    const mcp = tool.mcpMetadata !== undefined || mcpIds.has(tool.id ?? name);
    const execute = guardExecute(inRun, name, mcp, tool, own.bind(tool));
    guardedBy.set(execute, inRun);
    const fields = { ...Object.getOwnPropertyDescriptors(tool), ...Object.getOwnPropertyDescriptors({ execute }) };
    return [name, Object.create(Object.getPrototypeOf(tool), fields)];
  });
  return Object.fromEntries(entries);
}
