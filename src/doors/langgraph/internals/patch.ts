// The prototypes that killcord patches. Outside a guarded invocation each patch calls straight through.
import type { LLMResult } from "@langchain/core/outputs";
import type { Prompt } from "../../../formats/langchain/messages.js";
import { watchLastChained } from "../../last-chained.js";
import { outputLimitOf, withOutputLimit } from "../../output-limit.js";
import { AROUND_INVOKE, guardInvoke, isMcpTool, parseWith, withEditedCall } from "../guard-invoke.js";
import { interceptorOf, toolInterceptorOf, unintercepted, withGraphConfig } from "./context.js";
import type { Core } from "./core-copies.js";
import type { Config, Interceptor, ModelOptions, ModelUse, ToolUse } from "./interceptor.js";
import { expectingTool } from "./unpatched-tools.js";
import { answeringWith, askWithoutCallbacks } from "./withheld-answer.js";

type Call = (...args: unknown[]) => unknown;

interface Tool {
  name: string;
  schema: unknown;
  responseFormat?: string;
  func?: unknown;
  _call(args: unknown, manager: unknown, config: Config): unknown;
}

interface Model {
  model?: unknown;
  modelName?: unknown;
  disableStreaming?: boolean;
  defaultOptions?: ModelOptions;
  _llmType(): string;
  getLsParams?(options: unknown): { ls_model_name?: string; ls_provider?: string; ls_max_tokens?: number };
  _streamResponseChunks: Call;
  _streamChatModelEvents: Call;
}

/** What `asTool()` binds: a step that parses a model's call, and then the runnable. */
interface Sequence {
  first?: { config?: { runName?: unknown }; bound: { func(call: unknown): Promise<unknown> } };
}

const PARSE_STEP = ":parse_input";

const patched = new WeakSet<object>();

function patch<Self>(
  prototype: object,
  name: string,
  around: (self: Self, args: unknown[], original: Call) => unknown,
) {
  const original: unknown = Reflect.get(prototype, name);
  if (typeof original !== "function") throw new Error(`${prototype.constructor.name} has no method ${name}`);
  Reflect.set(prototype, name, function (this: Self, ...args: unknown[]) {
    return around(this, args, original as Call);
  });
}

/** `target` with one method replaced. The others still run on `target` itself, where its private fields are. */
function replacing<T extends object>(target: T, name: string, method: unknown): T {
  return new Proxy(target, {
    get(_, key) {
      if (key === name) return method;
      const value: unknown = Reflect.get(target, key);
      return typeof value === "function" && key in Object.getPrototypeOf(target) && key !== "constructor"
        ? value.bind(target)
        : value;
    },
  });
}

/** A tool that is a generator does its work while it is read, so its call ends only when it is drained. */
async function drain(result: unknown, manager: unknown, signal: AbortSignal | undefined): Promise<unknown> {
  const generator = result as AsyncGenerator<unknown> | undefined;
  if (typeof generator?.[Symbol.asyncIterator] !== "function" || typeof generator.next !== "function") return result;
  try {
    for (;;) {
      signal?.throwIfAborted();
      const { done, value } = await generator.next();
      if (done) return value;
      await (manager as { handleToolEvent(chunk: unknown): Promise<void> } | undefined)?.handleToolEvent(value);
    }
  } finally {
    await generator.return?.(undefined);
  }
}

/** The tool that a sequence is the body of. `withConfig()` wraps one in a second, which has no name. */
function toolBehind({ first }: Sequence): Pick<Tool, "name" | "schema"> | undefined {
  const step = first?.config?.runName;
  if (!first || typeof step !== "string" || !step.endsWith(PARSE_STEP) || step === `undefined${PARSE_STEP}`) return;
  const validate = (args: unknown) =>
    first.bound.func({ type: "tool_call", args }).then(
      (value) => ({ value }),
      (issue) => ({ issues: [issue] }),
    );
  return { name: step.slice(0, -PARSE_STEP.length), schema: { "~standard": { validate } } };
}

function patchTools(core: Core): void {
  const message = (fields: ConstructorParameters<Core["ToolMessage"]>[0] & object) => new core.ToolMessage(fields);
  // `tool()` wraps the app's function in one that awaits it, rejects at an abort, and drops whatever it throws later.
  // Every tool that this copy makes has the same wrapper, however a bundler has rewritten it.
  const sample: Pick<Tool, "func"> = core.tool(() => "", { name: "sample", schema: { type: "object" } });
  const dropsLateError = ({ func }: Tool): boolean => String(func) === String(sample.func);

  // `call` parses the arguments and hands them to `_call`, which every tool defines for itself.
  patch<Tool>(core.StructuredTool.prototype, "call", (tool, args, original) => {
    const interceptor = toolInterceptorOf(tool, args[1] as Config | undefined);
    if (!interceptor) return expectingTool(() => original.apply(tool, args));
    const gated = (parsed: unknown, manager: unknown, config: Config & { toolCall?: { id?: string } }) => {
      const given = args[0] as { type?: unknown; id?: string } | undefined;
      const id = (given?.type === "tool_call" && given.id) || config.toolCall?.id;
      const paired = tool.responseFormat === "content_and_artifact";
      const use: ToolUse = {
        name: tool.name,
        mcp: isMcpTool(tool),
        args: parsed,
        id,
        paired,
        parse: (edit) => parseWith(tool as { schema?: unknown }, edit),
        config: withGraphConfig(config),
        message,
      };
      return interceptor.tool(use, async (inner) => {
        const call = () => tool._call(use.edit?.args ?? parsed, manager, withEditedCall(inner, use));
        const result = use.onLateError && dropsLateError(tool) ? watchLastChained(call, use.onLateError) : call();
        return drain(await result, manager, inner.signal);
      });
    };
    return expectingTool(() => original.apply(replacing(tool, "_call", gated), args));
  });

  const like = core.RunnableToolLike.prototype;
  patch<Tool>(like, "invoke", (tool, [input, config], original) => {
    if (tool.name === undefined) return original.call(tool, input, config);
    const interceptor = toolInterceptorOf(tool, config as Config | undefined);
    const invoke = async (own: unknown, inner: unknown) => unintercepted(tool, () => original.call(tool, own, inner));
    if (!interceptor) return invoke(input, config);
    return guardInvoke(
      interceptor,
      { tool, input, config: withGraphConfig(config as Config), message, parses: "calls" },
      invoke,
    );
  });
  for (const name of AROUND_INVOKE) {
    const plain = Reflect.get(core.Runnable.prototype, name) as Call;
    patch<Tool>(like, name, (tool, args, original) =>
      (interceptorOf(args[1] as Config | undefined) ? plain : original).apply(tool, args),
    );
  }

  // `withRetry()` and `withListeners()` drop what `asTool()` returned and keep its sequence, perhaps before any patch.
  const sequences = core.RunnableSequence.prototype;
  patch<Sequence>(sequences, "invoke", (sequence, args, original) => {
    const [input, config] = args as [unknown, Config?];
    const tool = toolBehind(sequence);
    const interceptor = tool && toolInterceptorOf(sequence, config);
    if (!interceptor) return original.apply(sequence, args);
    const invoke = async (own: unknown, inner: Config) => original.call(sequence, own, inner);
    return guardInvoke(interceptor, { tool, input, config: withGraphConfig(config), message, parses: "calls" }, invoke);
  });
  for (const name of ["batch", "_streamIterator"]) {
    const plain = Reflect.get(core.Runnable.prototype, name) as Call;
    patch<Sequence>(sequences, name, (sequence, args, original) =>
      (toolBehind(sequence) && interceptorOf(args[1] as Config | undefined) ? plain : original).apply(sequence, args),
    );
  }
}

function patchModels(core: Core): void {
  const userMessage = (text: string) => new core.HumanMessage(text);

  const asked = (model: Model, given: LLMResult | undefined, limit: number | undefined): Model =>
    given ? answeringWith(core, model, given) : limit ? withOutputLimit(model, limit) : model;

  function useOf(model: Model, prompts: unknown, options: unknown, config: unknown): ModelUse {
    const stated = model.getLsParams?.(options);
    const name = [stated?.ls_model_name, model.model, model.modelName].find((name) => typeof name === "string");
    const { maxTokens, leastTokens } = outputLimitOf(model);
    const known = outputLimitOf(options ?? {}).maxTokens ?? maxTokens;
    const statedMost = Number(stated?.ls_max_tokens) > 0 ? Number(stated?.ls_max_tokens) : undefined;
    return {
      name: name ?? model._llmType(),
      provider: stated?.ls_provider,
      maxTokens: known ?? statedMost,
      // A limit that the model states and does not keep in a known place cannot be lowered.
      leastTokens: statedMost && !known ? undefined : leastTokens,
      prompts: prompts as Prompt[],
      options: options as ModelOptions,
      tools: (options as ModelOptions | undefined)?.tools ?? model.defaultOptions?.tools,
      config: withGraphConfig(config as Config | undefined),
      userMessage,
      withoutCallbacks: (extended, inner, _given, limit) =>
        askWithoutCallbacks(core, asked(model, undefined, limit), extended, inner),
    };
  }

  function streaming(model: Model, name: keyof Model, interceptor: Interceptor, config: unknown): Model {
    return replacing(model, name, (prompt: unknown, options: unknown, manager: unknown) =>
      interceptor.modelStream(useOf(model, [prompt], options, config), ([extended], inner, given, limit) => {
        const source = asked(model, given, limit);
        return (source[name] as Call)(extended, inner, manager) as AsyncGenerator<unknown>;
      }),
    );
  }

  for (const base of [core.BaseChatModel.prototype, core.BaseLLM.prototype]) {
    // Below `generate`, so that an answer from the model's cache costs nothing.
    patch<Model>(base, "_generateUncached", (model, args, original) => {
      const [prompts, options, config, ...rest] = args;
      const interceptor = interceptorOf(config as Config | undefined);
      if (!interceptor) return original.apply(model, args);
      return interceptor.model(
        useOf(model, prompts, options, config),
        (extended, inner, given, limit) =>
          original.call(asked(model, given, limit), extended, inner, config, ...rest) as Promise<LLMResult>,
      );
    });
    patch<Model>(base, "_streamIterator", (model, args, original) => {
      // A model that cannot stream falls back on `invoke`, and is met there.
      const streams = model._streamResponseChunks !== base._streamResponseChunks;
      const interceptor = streams && interceptorOf(args[1] as Config | undefined);
      return original.apply(
        interceptor ? streaming(model, "_streamResponseChunks", interceptor, args[1]) : model,
        args,
      );
    });
  }
  patch<Model>(core.BaseChatModel.prototype, "streamEvents", (model, args, original) => {
    const config = args[1] as (Config & { version?: string }) | undefined;
    const interceptor = config?.version !== "v1" && config?.version !== "v2" && interceptorOf(config);
    return original.apply(interceptor ? streaming(model, "_streamChatModelEvents", interceptor, config) : model, args);
  });
}

export function patchCore(core: Core): void {
  if (patched.has(core.Runnable)) return;
  patched.add(core.Runnable);
  patchTools(core);
  patchModels(core);
  patch<{ getName(): string }>(core.BaseRetriever.prototype, "invoke", (retriever, args, original) => {
    const config = args[1] as Config | undefined;
    const interceptor = interceptorOf(config);
    if (!interceptor) return original.apply(retriever, args);
    return interceptor.retriever(retriever.getName(), args[0], withGraphConfig(config), async () =>
      original.apply(retriever, args),
    );
  });
}

/** Patches `PregelNode.prototype`, whose `getNode` gives each task the runnable that it will invoke. */
export function patchNodes(prototype: object): void {
  if (patched.has(prototype)) return;
  patched.add(prototype);
  patch<object>(prototype, "getNode", (node, args, original) => {
    const task = original.apply(node, args) as { invoke(state: unknown, config: Config): Promise<unknown> } | undefined;
    if (!task) return task;
    return replacing(task, "invoke", (state: unknown, config: Config) => {
      const interceptor = config.metadata?.langgraph_node !== "__start__" && interceptorOf(config);
      return interceptor
        ? interceptor.node(state, config, () => task.invoke(state, config))
        : task.invoke(state, config);
    });
  });
}

/** A task that has writes is taken to have run. */
interface CacheHit {
  readonly task: {
    readonly name: string;
    readonly input: unknown;
    readonly config: Config;
    readonly writes: unknown[];
  };
}

/** Patches `PregelLoop.prototype`, which answers a node with a `cachePolicy` without invoking it. */
export function patchLoops(prototype: object): void {
  if (patched.has(prototype)) return;
  patch<{ nodes: object }>(prototype, "_matchCachedWrites", async (loop, args, original) => {
    const admitted: CacheHit[] = [];
    for (const hit of (await original.apply(loop, args)) as CacheHit[]) {
      const { name, input, config, writes } = hit.task;
      // The functional API's `task()` is no node.
      const interceptor = Object.hasOwn(loop.nodes, name) && interceptorOf(config);
      const cached = writes.splice(0);
      if (interceptor && !(await interceptor.cachedNode(input, config))) continue;
      writes.push(...cached);
      admitted.push(hit);
    }
    return admitted;
  });
  patched.add(prototype);
}
