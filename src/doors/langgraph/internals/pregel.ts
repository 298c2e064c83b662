// A compiled graph is a Pregel. Every way to run one ends in its `_streamIterator`, which drives `_runLoop`.
import type { BaseCheckpointSaver, StateSnapshot } from "@langchain/langgraph";
import { InputError } from "../../../errors.js";
import { interceptorOf } from "./context.js";
import type { Channel, Config } from "./interceptor.js";
import { patchLoops } from "./patch.js";

export interface Pregel {
  readonly nodes: Readonly<Record<string, { readonly bound?: unknown }>>;
  readonly channels: Readonly<Record<string, Channel>>;
  /** The functional API's graphs have none. */
  readonly builder?: object;
  readonly config?: Config;
  checkpointer?: BaseCheckpointSaver | boolean;
  store?: unknown;
  withConfig(config: Config): Pregel;
  invoke(input: unknown, config: Config): Promise<unknown>;
  getState(config: Config): Promise<StateSnapshot>;
  getStateHistory(config: Config): AsyncIterable<StateSnapshot>;
  updateState(config: Config, values: unknown, asNode?: string): Promise<Config>;
  _streamIterator(input: unknown, config?: Config): AsyncGenerator<unknown>;
  _runLoop(params: { loop: { status: string; channels: Pregel["channels"] }; config: Config }): Promise<void>;
}

/** What `createAgent` returns: a wrapper around a graph. */
export interface Agent {
  readonly graph: Pregel;
  readonly options?: { readonly systemPrompt?: unknown };
  withConfig(config: Config): Agent;
}

export type Stream = (input: unknown, config: Config) => AsyncGenerator<unknown>;
export type Around = (graph: Pregel, input: unknown, config: Config, stream: Stream) => AsyncGenerator<unknown>;

const GUARDED = Symbol.for("killcord.guarded");

export function isPregel(value: unknown): value is Pregel {
  const graph = value as (Partial<Pregel> & { lg_is_pregel?: boolean }) | null | undefined;
  return graph?.lg_is_pregel === true && typeof graph.nodes === "object";
}

/** The compiled graph that `value` is, or wraps. */
export function pregelOf(value: unknown, what: string): Pregel {
  const graph = isPregel(value) ? value : (value as Partial<Agent> | null | undefined)?.graph;
  if (isPregel(graph)) return graph;
  const uncompiled = typeof (value as { compile?: unknown } | null | undefined)?.compile === "function";
  const fix = uncompiled
    ? "Call .compile() on it first."
    : "Give it what compile(), createAgent() or entrypoint() returns.";
  throw new InputError(`${what} needs a compiled LangGraph graph that runs in this process. ${fix}`);
}

export const isGuarded = (graph: Pregel): boolean => GUARDED in graph;

export function unsupported(detail: string): InputError {
  return new InputError(
    `killcord cannot guard this version of LangGraph: ${detail}. Install the versions in killcord's ` +
      "peerDependencies, or wrap the tools with guardTools(), which needs none of LangGraph's internals.",
  );
}

/** A copy of the graph or agent whose every invocation runs through `around`, as do those of its own copies. */
export function wrapGraph(original: Pregel | Agent, around: Around): Pregel | Agent {
  const source = isPregel(original) ? original : original.graph;
  for (const name of ["withConfig", "_streamIterator", "_runLoop"] as const) {
    if (typeof source[name] !== "function") throw unsupported(`its graphs have no method ${name}`);
  }
  const Base = source.constructor as new () => Pregel;
  class Guarded extends Base {
    override _streamIterator(input: unknown, config: Config = {}) {
      return around(this, input, config, (input, config) => super._streamIterator(input, config));
    }

    override async _runLoop(params: Parameters<Pregel["_runLoop"]>[0]) {
      const interceptor = interceptorOf(params.config);
      if (!interceptor) throw unsupported("a graph began to run without passing the guard");
      patchLoops(Object.getPrototypeOf(params.loop));
      interceptor.onLoopStart?.(params.loop);
      await super._runLoop(params);
      interceptor.onLoopEnd(params.loop.status === "done");
    }
  }
  // Traces and serialisation name a graph after its class.
  Object.defineProperty(Guarded, "name", { value: Base.name });
  Object.defineProperty(Guarded.prototype, GUARDED, { value: true });
  if (isPregel(original)) return Object.setPrototypeOf(original.withConfig({}), Guarded.prototype);

  // An agent's `withConfig` compiles a new graph from its first options, without what was set on it since.
  const rebuild = original.withConfig;
  function copy(agent: Agent, config: Config): Agent {
    const next = rebuild.call(agent, config);
    Object.setPrototypeOf(next.graph, Guarded.prototype);
    Object.assign(next.graph, { checkpointer: agent.graph.checkpointer, store: agent.graph.store });
    return Object.defineProperty(next, "withConfig", { value: (config: Config) => copy(next, config) });
  }
  return copy(original, {});
}

/** The tools that the graph's tool nodes hold, its subgraphs' too. A tool in a closure cannot be seen. */
export function toolsIn(graph: Pregel): { name: string }[] {
  const tools = new Set<{ name: string }>();
  const seen = new Set<unknown>();
  (function visit(value: unknown): void {
    if (typeof value !== "object" || value === null || seen.has(value)) return;
    seen.add(value);
    const holder = value as Record<string, unknown>;
    if (isPregel(value)) Object.values(value.nodes).forEach(visit);
    if (Array.isArray(value)) value.forEach(visit);
    // A provider's own tool is plain data with no `invoke`: the provider runs it.
    if (Array.isArray(holder.tools)) for (const tool of holder.tools) if (tool?.invoke) tools.add(tool);
    [holder.bound, holder.runnable, holder.steps, holder.fallbacks].forEach(visit);
  })(graph);
  return [...tools];
}
