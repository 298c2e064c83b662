// Guards tools one by one, with nothing but LangChain's and LangGraph's public API.
import type { ToolMessageFields } from "@langchain/core/messages";
import { InputError } from "../../errors.js";
import type { Run } from "../../gate/run.js";
import { untilAborted } from "../../host/waits.js";
import { AROUND_INVOKE, GUARDED_TOOL, guardInvoke, isGuardedTool } from "./guard-invoke.js";
import { interceptorOf, unintercepted, withGraphConfig } from "./internals/context.js";
import type { Config, ToolUse } from "./internals/interceptor.js";
import { canInterrupt, nodeOf, pathOf, rootCheckpoint } from "./internals/task-config.js";
import type { GuardOptions } from "./options.js";
import { OwnRuns, signalOf } from "./own-run.js";
import { reviewRequest } from "./task.js";
import { performTool } from "./tool.js";

export interface Tool {
  readonly name: string;
  invoke(input: never, config?: never): unknown;
}

type Body = (config: Config) => Promise<unknown>;

/**
 * Copies of `tools` whose every call passes killcord's gate. A call inside a run belongs to that run, unless `options`
 * bring a policy, a cord or predicates. Any other call is a run of its own, on the thread that its config names.
 */
export function guardTools<const T extends readonly Tool[]>(tools: T, options: GuardOptions = {}): [...T] {
  if (!Array.isArray(tools)) throw new InputError("guardTools() takes a list of tools, such as guardTools([search]).");
  const runs = new OwnRuns(options, "guardTools()");
  const alone = (use: ToolUse, go: Body) => runs.within(use.config, (run) => performAlone(run, use, go));

  return tools.map((tool: Tool, index: number) => {
    if (typeof tool?.invoke !== "function" || typeof tool.name !== "string") {
      throw new InputError(`guardTools(): item ${index} is not a tool. A tool has a name and an invoke() method.`);
    }
    if (isGuardedTool(tool)) throw new InputError(`guardTools(): the tool "${tool.name}" is guarded already.`);
    async function invoke(input: unknown, given?: Config): Promise<unknown> {
      const { ToolMessage } = await import("@langchain/core/messages");
      const config = withGraphConfig(given);
      const interceptor = (!runs.separate && interceptorOf(config)) || { tool: alone };
      const message: ToolUse["message"] = (fields) => new ToolMessage(fields);
      return guardInvoke(interceptor, { tool, input, config, message, parses: "all" }, async (own, inner) =>
        unintercepted(tool, () => tool.invoke(own as never, inner as never)),
      );
    }
    const own = new Map<string | symbol, unknown>([
      ["invoke", invoke],
      ["call", invoke],
      [GUARDED_TOOL, true],
      ...plainMethodsOf(tool),
    ]);
    return new Proxy(tool, {
      has: (target, key) => own.has(key) || key in target,
      get: (target, key) => own.get(key) ?? Reflect.get(target, key),
    });
  }) as [...T];
}

/** The base class's own way to do each thing that could otherwise reach the tool's body without its `invoke`. */
function plainMethodsOf(tool: object): Map<string, unknown> {
  const methods = new Map<string, unknown>();
  for (let layer: object | null = tool; layer; layer = Object.getPrototypeOf(layer)) {
    for (const name of [...AROUND_INVOKE, "withConfig", "withRetry", "withListeners"]) {
      if (Object.hasOwn(layer, name)) methods.set(name, Reflect.get(layer, name));
    }
  }
  return methods;
}

async function performAlone(run: Run, use: ToolUse, go: Body): Promise<unknown> {
  const { config } = use;
  const signal = signalOf(run, config);
  const interrupt = canInterrupt(config) ? (await import("@langchain/langgraph")).interrupt : undefined;
  // When `interrupt` returns, it is with a resume value, which counts for nothing: the ledger is asked again.
  const onReview = interrupt && ((review: string) => void interrupt(reviewRequest([review])));
  const node = nodeOf(config);
  const caller = { node, path: pathOf(config), actor: node, checkpoint: rootCheckpoint(config), signal, onReview };
  const result = await performTool(run, use, caller, () => untilAborted(signal, () => go({ ...config, signal })));
  return use.edit && use.id !== undefined ? withNote(use, result, use.edit.note) : result;
}

/** This run ends with the call, so only its result can tell the model of a reviewer's edit. */
function withNote(use: ToolUse, result: unknown, note: string): unknown {
  if (typeof result === "string") return result.includes(note) ? result : `${result}\n\n${note}`;
  const { content, tool_call_id, name, status, artifact } = (result ?? {}) as ToolMessageFields;
  if (tool_call_id === undefined) return result;
  const noted = Array.isArray(content) ? [...content, { type: "text", text: note }] : `${content}\n\n${note}`;
  return use.message({ content: noted, tool_call_id, name, status, artifact } as ToolMessageFields);
}
