// The CLI calls a PreToolUse hook for every tool, also a sub-agent's, before it looks at any permission.
import { resolve } from "node:path";
import { setImmediate } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import {
  type AdapterRun,
  type AgentProcess,
  Denied,
  Halted,
  NotRun,
  type StartedTool,
  type ToolCall,
  Unavailable,
} from "../adapter/index.js";
import type { LastCheck } from "./plugin.js";
import { wrapServedTools } from "./served-tools.js";
import type { SettingsHooks } from "./settings-hooks.js";
import type { Hook, HookInput, HookOutput, Options, Permission } from "./shapes.js";

/** In seconds: 23 days, which is near the longest timer. A hook waits for a review or a pause. */
const LONGEST_WAIT = 2_000_000;

const RAN_UNCHECKED =
  "A PermissionRequest hook or a permission prompt tool changed a call's arguments, and the call ran before killcord could check them, because the CLI could not use killcord's plugin. Change arguments in a PreToolUse hook instead.";

type Outcome = Parameters<StartedTool["finish"]>[0];

export interface Session {
  readonly run: AdapterRun;
  readonly agent: AgentProcess;
}

/** `changed` is whether a hook in the settings has put in other arguments, which ours must then replace. */
type Decision = { readonly started: StartedTool; readonly changed?: boolean } | { readonly refusal: string };

interface OpenCall {
  readonly call: ToolCall;
  decision: Promise<Decision>;
  /** The plugin has reported the arguments that it runs with. A hook that answers later has lost to another. */
  final?: true;
}

/** The CLI adds these to a call of SendMessage, for hooks only. */
const ADDED_FOR_HOOKS = ["type", "recipient", "recipient_kind", "content"];

/** Arguments in one form. Hooks get the path of a file tool in full, and the plugin gets it as it was written. */
function normalized({ name: tool, mcp, cwd = "." }: ToolCall, args: unknown, home: string): unknown {
  if (mcp) return args;
  const expanded = (path: string) => path.trim().replace(/^~(?=\/|$)/, () => home);
  const fields = Object.entries(args as object).flatMap(([name, value]) => {
    if (tool === "SendMessage" && ADDED_FOR_HOOKS.includes(name)) return [];
    const isPath = /^(file|notebook)_path$/.test(name) && typeof value === "string";
    return [[name, isPath ? resolve(cwd, expanded(value)) : value]];
  });
  return Object.fromEntries(fields);
}

function refusalOf(error: unknown): string {
  const known = error instanceof Denied || error instanceof Halted;
  return (known ? error : new Unavailable(`The call could not be judged. ${error}`)).message;
}

const preToolUse = (output: object): HookOutput => ({ hookSpecificOutput: { hookEventName: "PreToolUse", ...output } });
const denial = (reason: string) => preToolUse({ permissionDecision: "deny", permissionDecisionReason: reason });

export class OpenCalls implements LastCheck {
  readonly #open = new Map<string, OpenCall>();

  constructor(
    readonly session: () => Promise<Session>,
    readonly others: SettingsHooks,
    private readonly home: string,
  ) {}

  async #start(call: ToolCall): Promise<Decision> {
    try {
      return { started: await (await this.session()).run.startTool(call) };
    } catch (error) {
      return { refusal: refusalOf(error) };
    }
  }

  /** The decision on a call as the model made it, or as a hook in the settings changed it. Each hook of the call gets the same one. */
  decide(input: HookInput, signal: AbortSignal): Promise<Decision> {
    const { tool_use_id: id, tool_name: name, agent_id: agent, cwd } = input;
    // The app's hook may change its input in place.
    const args = structuredClone(input.tool_input);
    const call = { id, name, args, agent, cwd, mcp: name.startsWith("mcp__"), acceptEdit: (edit: unknown) => edit };
    const start = async (given: unknown) => ({
      ...(await this.#start({ ...call, args: given ?? args, signal })),
      changed: given !== undefined,
    });
    const open = this.#open.get(id) ?? { call, decision: this.others.argsOf(id).then(start) };
    this.#open.set(id, open);
    return open.decision;
  }

  /** Whether the call may have run with arguments that the gate has not seen. */
  isUnchecked(id: string): boolean {
    return this.#open.has(id) && !this.#open.get(id)?.final;
  }

  /** The gateway judges a call that no hook has reported. */
  async changed(id: string, args: Record<string, unknown>): Promise<boolean> {
    const open = this.#open.get(id);
    if (!open) return false;
    open.final = true;
    // A hook that has lost to another may still wait for a review of its arguments.
    const decision = await Promise.race([open.decision, setImmediate(undefined)]);
    if (!decision || "refusal" in decision) return true;
    const [allowed, final] = [decision.started.args, args].map((each) => normalized(open.call, each, this.home));
    return !isDeepStrictEqual(allowed, final);
  }

  /** The CLI takes no other arguments at this point, so a reviewer cannot edit them. */
  async refusal(id: string, given: Record<string, unknown>, signal: AbortSignal): Promise<string | undefined> {
    const open = this.#open.get(id);
    if (!open) return refusalOf("No hook reported the call.");
    const call = { ...open.call, args: normalized(open.call, given, this.home), acceptEdit: undefined, signal };
    const decision = await this.#replace(open, call);
    return "refusal" in decision ? decision.refusal : undefined;
  }

  /** The app has changed a call's arguments, so the gate judges the new ones. */
  redecide(id: string | undefined, args: unknown): Promise<Decision> {
    const open = this.#open.get(id ?? "");
    if (!open) return Promise.resolve({ refusal: refusalOf("No hook reported the call.") });
    return open.final ? open.decision : this.#replace(open, { ...open.call, args: structuredClone(args) });
  }

  #replace(open: OpenCall, call: ToolCall): Promise<Decision> {
    open.decision = open.decision.then(async (decision) => {
      if ("refusal" in decision || isDeepStrictEqual(decision.started.args, call.args)) return decision;
      await decision.started.finish({ error: new NotRun("The app changed the arguments.") }).catch(() => {});
      return this.#start(call);
    });
    return open.decision;
  }

  /** Runs a tool of this process as a part of its call. The MCP server would turn a `NotRun` into text. */
  async serve(id: string, work: () => unknown): Promise<unknown> {
    const decision = await this.#open.get(id)?.decision;
    if (!decision || "refusal" in decision) return work();
    try {
      return await decision.started.enter(work);
    } catch (error) {
      if (error instanceof NotRun) await this.finish(id, { error });
      throw error;
    }
  }

  /** The event PermissionRequest has no id. */
  idOf({ tool_name, tool_input, agent_id }: HookInput): string | undefined {
    const named = [...this.#open.values()].filter(({ call }) => call.name === tool_name && call.agent === agent_id);
    return (named.find(({ call }) => isDeepStrictEqual(call.args, tool_input)) ?? named.at(-1))?.call.id;
  }

  async finish(id: string, outcome: Outcome): Promise<HookOutput> {
    const open = this.#open.get(id);
    this.#open.delete(id);
    const decision = await open?.decision;
    // It throws the tool's own error, or a stop, which ends the process.
    if (decision && "started" in decision) await decision.started.finish(outcome).catch(() => {});
    return {};
  }
}

/** The options that put the gate in front of every tool. The SDK's own permissions still apply to what the gate allows. */
export function toolHooks(own: Options, calls: OpenCalls): Pick<Options, "hooks" | "canUseTool"> {
  const { session, others } = calls;
  wrapServedTools(own, (id, work) => calls.serve(String(id), work));

  const claim: Hook = async ({ session_id }) => {
    await (await session()).agent.claimSession(session_id);
    return {};
  };
  const before: Hook = async (input, _id, { signal }) => {
    const decision = await calls.decide(input, signal);
    if ("refusal" in decision) return denial(decision.refusal);
    const { args } = decision.started;
    return isDeepStrictEqual(args, input.tool_input) && !decision.changed ? {} : preToolUse({ updatedInput: args });
  };
  async function ended({ tool_use_id: id, tool_input }: HookInput, outcome: Outcome): Promise<HookOutput> {
    const mayDiffer = others.changedAtPermission || own.permissionPromptToolName !== undefined;
    const decision = mayDiffer && calls.isUnchecked(id) && (await calls.redecide(id, tool_input));
    if (decision && "refusal" in decision) others.fail(`${RAN_UNCHECKED} ${decision.refusal}`);
    return calls.finish(id, outcome);
  }
  const after: Hook = (input) => ended(input, { result: input.tool_response });
  const failed: Hook = (input) => ended(input, input.is_interrupt ? undefined : { error: new Error(input.error) });
  const batchEnded: Hook = async ({ tool_calls = [] }) => {
    for (const { tool_use_id } of tool_calls)
      await calls.finish(tool_use_id, { error: new NotRun("The SDK did not permit the call.") });
    return {};
  };

  async function permitted<Given extends Permission | null | undefined>(id: string | undefined, permission: Given) {
    if (permission?.behavior !== "allow" || permission.updatedInput === undefined) return permission;
    const decision = await calls.redecide(id, permission.updatedInput);
    if ("refusal" in decision) return { behavior: "deny", message: decision.refusal };
    return { ...permission, updatedInput: decision.started.args };
  }
  const rewriting =
    (hook: Hook): Hook =>
    async (input, id, use) => {
      void calls.decide(input, use.signal);
      const output = await hook(input, id, use);
      const specific = output?.hookSpecificOutput;
      if (specific?.updatedInput === undefined) return output;
      const decision = await calls.redecide(input.tool_use_id, specific.updatedInput);
      if ("refusal" in decision) return denial(decision.refusal);
      return { ...output, hookSpecificOutput: { ...specific, updatedInput: decision.started.args } };
    };
  const permitting =
    (hook: Hook): Hook =>
    async (input, id, use) => {
      const output = await hook(input, id, use);
      const specific = output?.hookSpecificOutput;
      if (!specific?.decision) return output;
      const decision = await permitted(id ?? calls.idOf(input), specific.decision);
      return { ...output, hookSpecificOutput: { ...specific, decision } };
    };

  const { hooks = {}, canUseTool } = own;
  const theirs = (event: string, wrap = (hook: Hook) => hook) =>
    (hooks[event] ?? []).map((matcher) => ({ ...matcher, hooks: matcher.hooks.map(wrap) }));
  const ours = (hook: Hook) => ({ hooks: [hook], timeout: LONGEST_WAIT });
  return {
    hooks: {
      ...hooks,
      UserPromptSubmit: [ours(claim), ...theirs("UserPromptSubmit")],
      PreToolUse: [{ ...ours(before), onFailure: "block" }, ...theirs("PreToolUse", rewriting)],
      PermissionRequest: theirs("PermissionRequest", permitting),
      PostToolUse: [ours(after), ...theirs("PostToolUse")],
      PostToolUseFailure: [ours(failed), ...theirs("PostToolUseFailure")],
      PostToolBatch: [ours(batchEnded), ...theirs("PostToolBatch")],
    },
    canUseTool:
      canUseTool && (async (name, input, use) => permitted(use.toolUseID, await canUseTool(name, input, use))),
  };
}
