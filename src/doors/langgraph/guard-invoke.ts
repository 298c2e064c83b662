// Guards a tool from outside, around its public `invoke`, where the arguments are not parsed yet.
import type { Config, Interceptor, ToolUse } from "./internals/interceptor.js";

export const GUARDED_TOOL = Symbol.for("killcord.guardedTool");

export const isGuardedTool = (tool: object): boolean => GUARDED_TOOL in tool;

/** `@langchain/mcp-adapters` gives each of its tools the key `annotations`, even when the server sent none. */
export function isMcpTool(tool: object): boolean {
  const { metadata, responseFormat } = tool as { metadata?: object; responseFormat?: string };
  return responseFormat === "content_and_artifact" && Object.hasOwn(metadata ?? {}, "annotations");
}

/** On what `asTool()` returns, these go around `invoke`. A plain Runnable's go through it. */
export const AROUND_INVOKE = ["batch", "stream", "_streamIterator", "transform", "streamEvents"];

interface StandardSchema {
  "~standard"?: { validate(value: unknown): Promise<{ value?: unknown; issues?: unknown }> };
}

export interface InvokeCall {
  readonly tool: { readonly name: string; readonly schema?: unknown };
  readonly input: unknown;
  readonly config: Config;
  readonly message: ToolUse["message"];
  /** `asTool()` parses a model's calls only, and takes bare arguments as they are. */
  readonly parses: "calls" | "all";
}

/** The arguments as the tool's schema gives them. Without a schema that can be asked, they stay as they are. */
export async function parseWith({ schema }: { readonly schema?: unknown }, args: unknown): Promise<unknown> {
  const standard = (schema as StandardSchema | undefined)?.["~standard"];
  if (!standard) return args;
  // A tool of one string takes it bare, though its schema describes `{ input }`.
  const { value, issues } = await standard.validate(typeof args === "string" ? { input: args } : args);
  if (issues) throw new UnfitArguments();
  return value;
}

class UnfitArguments extends Error {}

export async function guardInvoke(
  interceptor: Pick<Interceptor, "tool">,
  { tool, input, config, message, parses }: InvokeCall,
  invoke: (input: unknown, config: Config) => Promise<unknown>,
): Promise<unknown> {
  const given = input as { type?: unknown; id?: string; args?: unknown } | undefined;
  const call = given?.type === "tool_call" ? given : undefined;
  let args = call ? call.args : input;
  let unfit = false;
  const parse = (given: unknown) => parseWith(tool, given);
  try {
    if (call || parses === "all") args = await parse(args);
  } catch (error) {
    // What does not parse is judged as given.
    if (!(error instanceof UnfitArguments)) throw error;
    unfit = true;
  }
  const use: ToolUse = {
    name: tool.name,
    mcp: isMcpTool(tool),
    args,
    id: call?.id,
    paired: false,
    unfit,
    parse,
    config,
    message,
  };
  return interceptor.tool(use, (inner) => {
    if (!use.edit) return invoke(input, inner);
    return invoke(call ? { ...call, args: use.edit.args } : use.edit.args, withEditedCall(inner, use));
  });
}

/** A tool may read its call from its config too. */
export function withEditedCall(config: Config & { toolCall?: object }, { edit }: ToolUse): Config {
  const edited = edit && config.toolCall && { ...config, toolCall: { ...config.toolCall, args: edit.args } };
  return edited ?? config;
}
