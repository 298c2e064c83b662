// An agent has private fields and calls its own methods, and Mastra makes and copies agents by itself. So the gate is put
// into the methods of the class. They act only for a guarded agent, and for any agent that a guarded one calls.
import { type Adapter, type GuardOptions as AdapterOptions, createAdapter, InputError } from "../adapter/index.js";
import { AgentCall, inside } from "./agent-call.js";
import type { Agent, Call, Output, Setting, ToolHooks, Tools, Workspace } from "./shapes.js";
import { guardWorkspaceHooks } from "./workspace-hooks.js";

/** A function for `thread` or `labels` is given the options of the call. */
export type GuardOptions = AdapterOptions<Call>;

type Method = (this: Agent, ...args: unknown[]) => unknown;

const CALLS = ["generate", "stream", "resumeGenerate", "resumeStream"];
/** These have loops of their own. */
const UNSUPPORTED = ["generateLegacy", "streamLegacy", "network", "resumeNetwork"];
const DURABLE =
  "killcord cannot guard an agent in another loop, such as that of a durable agent. Call generate() or stream() of a plain Agent.";

const adapters = new WeakMap<object, Adapter<Call>>();
const patched = new WeakSet<object>();

function callAbove(): AgentCall | undefined {
  const call = inside.getStore();
  return call?.over ? undefined : call;
}

const gated = (name: string, original: Method): Method =>
  async function (...args) {
    const [own, parent] = [adapters.get(this), callAbove()];
    const adapter = own ?? parent?.adapter;
    const options = (args[1] ?? {}) as Call;
    if (!adapter) return original.apply(this, args);
    const call = new AgentCall(this, adapter, own || !parent ? options : parent.call, options, parent, Boolean(own));
    const streams = /stream/i.test(name);
    const start = async (setting: Setting) => {
      let result: unknown;
      try {
        result = await original.call(
          this,
          args[0],
          call.guardedOptions(/^resume/.test(name) ? undefined : args[0], setting),
        );
      } catch (error) {
        throw (await call.end({ error }))?.halted ?? error;
      }
      if (streams) {
        // Mastra keeps each chunk, so the caller's readers miss nothing.
        const failure = (result as Output).getFullOutput().catch((error: unknown) => ({ error }));
        failure.then(({ error }) => call.end(error ? { error } : undefined)).catch(() => {});
        return result;
      }
      const run = await call.end();
      if (!run?.halted) return result;
      // A stop in the last step that `maxSteps` allows is followed by no reply.
      const [text, output] = [await run.lastAnswer(), result as { readonly finishReason?: string }];
      return output.finishReason === "stop" ? output : { ...output, text };
    };
    const defaults = await this.getDefaultOptions({ requestContext: options.requestContext });
    const setting: Setting = (option) => options[option] ?? defaults?.[option];
    // With this option Mastra calls the method again for each turn.
    if (streams && setting("untilIdle") && !options._skipBgTaskWait) return original.apply(this, args);
    return inside.run(call, start, setting);
  };

const refused = (message: string, original: Method): Method =>
  async function (...args) {
    if (!adapters.has(this) && !callAbove()) return original.apply(this, args);
    throw new InputError(message);
  };

function patch(methods: Record<string, Method>): void {
  const replace = (name: string, wrap: (name: string, original: Method) => Method): void => {
    const original = methods[name];
    if (original) methods[name] = wrap(name, original);
  };
  for (const name of CALLS) replace(name, gated);
  for (const name of UNSUPPORTED) {
    const message = `killcord cannot guard ${name}(). Use generate() or stream(), with sub-agents in "agents".`;
    replace(name, (_name, original) => refused(message, original));
  }
  replace(
    "listTools",
    (_name, original) =>
      function (...args) {
        const [call, tools] = [callAbove(), original.apply(this, args) as Tools | Promise<Tools>];
        if (call)
          Promise.resolve(tools).then(
            (found) => call.noteMcpTools(found),
            () => {},
          );
        return tools;
      },
  );
  replace(
    "convertTools",
    (_name, original) =>
      async function (...args) {
        const [call, tools] = [callAbove(), (await original.apply(this, args)) as Tools];
        const { threadId, toolsets = {} } = args[0] as { threadId?: string; toolsets?: Record<string, Tools> };
        for (const toolset of Object.values(toolsets)) call?.noteMcpTools(toolset);
        if (!call && adapters.has(this)) throw new InputError(DURABLE);
        return call ? call.guardTools(tools, call.agent === this ? threadId : undefined) : tools;
      },
  );
  replace(
    "wrapToolsWithHooks",
    (_name, original) =>
      function (tools, hooks, ...rest) {
        const wrap = (tools: unknown, hooks: unknown) => original.call(this, tools, hooks, ...rest) as Tools;
        return (
          callAbove()?.guardBehindHooks(tools as Tools, hooks as ToolHooks | undefined, wrap) ?? wrap(tools, hooks)
        );
      },
  );
  replace(
    "getWorkspace",
    (_name, original) =>
      async function (...args) {
        const workspace = (await original.apply(this, args)) as Workspace | undefined;
        if (callAbove()) guardWorkspaceHooks(workspace);
        return workspace;
      },
  );
  replace(
    "generateTitleFromUserMessage",
    (_name, original) =>
      function (...args) {
        const [call, generate] = [inside.getStore(), (given: unknown) => original.call(this, given)];
        return call ? call.title(this, args[0] as Call, generate) : generate(args[0]);
      },
  );
  // Only a durable agent asks for this, as it starts. It takes a failure of `convertTools` for an agent without tools.
  replace("__listLLMRequestProcessors", (_name, original) => refused(DURABLE, original));
  replace(
    "__fork",
    (_name, original) =>
      function (...args) {
        const [fork, adapter] = [original.apply(this, args) as Agent, adapters.get(this)];
        if (adapter) adapters.set(fork, adapter);
        return fork;
      },
  );
}

/** The prototype of Mastra's own class, from whichever copy of Mastra made the agent. */
function agentClassOf(agent: unknown): Record<string, Method> | undefined {
  if (typeof agent !== "object" || agent === null) return undefined;
  const above = agentClassOf(Object.getPrototypeOf(agent));
  const owns = [...CALLS, "convertTools"].every((name) => Object.hasOwn(agent, name));
  return above ?? (owns ? (agent as Record<string, Method>) : undefined);
}

/**
 * Puts killcord's gate in front of every model and tool of a Mastra agent, and of each agent that it calls. It returns the
 * same agent. Each call is a run. A stop throws `Halted`, or ends a stream with it.
 */
export function guard<T extends { generate(...args: never[]): unknown }>(agent: T, options: GuardOptions = {}): T {
  const methods = agentClassOf(agent);
  if (!methods) throw new InputError("guard() takes an Agent of @mastra/core, as in guard(new Agent({ … })).");
  if (adapters.has(agent)) throw new InputError("guard() was given an agent that is guarded already. Guard it once.");
  const { durable, agent: wrapped = agent } = agent as unknown as Agent;
  if (durable || wrapped !== agent) throw new InputError(DURABLE);
  adapters.set(agent, createAdapter("mastra", options));
  if (!patched.has(methods)) patch(methods);
  patched.add(methods);
  return agent;
}
