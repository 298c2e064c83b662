// Which invocation a call belongs to, and where in the graph it is made.
import { AsyncLocalStorage } from "node:async_hooks";
import { currentRun, type Run } from "../../../gate/run.js";
import type { Config, Interceptor } from "./interceptor.js";
import { expectingTool, unpatchedToolHandler } from "./unpatched-tools.js";

/** LangGraph hands the root's signal down under this key to every task and subgraph, which obey no other. */
const SIGNALS = "__pregel_abort_signals";
const CORE_STORAGE = Symbol.for("ls:tracing_async_local_storage");
const CORE_CONFIG = Symbol.for("lc:child_config");

interface CoreStorage {
  getStore(): { extra?: { [CORE_CONFIG]?: Config } } | undefined;
  run<T>(store: unknown, fn: () => T): T;
}

const interceptors = new WeakMap<AbortSignal | Run, Interceptor>();

/** Every copy of @langchain/core keeps the current config in this one AsyncLocalStorage. */
const coreStorage = () => (globalThis as { [CORE_STORAGE]?: CoreStorage })[CORE_STORAGE];

export const ambientConfig = (): Config | undefined => coreStorage()?.getStore()?.extra?.[CORE_CONFIG];

/** Runs `fn` under `config` alone: none of the user's callbacks or traces see it. */
export function withAmbientConfig<T>(config: Config, fn: () => T): T {
  const storage = coreStorage();
  return storage ? storage.run({ tracingEnabled: false, extra: { [CORE_CONFIG]: config } }, fn) : fn();
}

/** The signal that a graph started with this config would obey. */
export function outerSignal(config: Config | undefined): AbortSignal | undefined {
  return (config?.configurable?.[SIGNALS] as { externalAbortSignal?: AbortSignal } | undefined)?.externalAbortSignal;
}

/** `config`, with `handler` once among the callbacks that it would have had. */
export function withHandler(config: Config, handler: object): Config {
  const callbacks = config.callbacks ?? ambientConfig()?.callbacks ?? [];
  const handlers: readonly object[] = Array.isArray(callbacks) ? callbacks : callbacks.inheritableHandlers;
  if (handlers.includes(handler)) return config;
  if (Array.isArray(callbacks)) return { ...config, callbacks: [...callbacks, handler] };
  return { ...config, callbacks: callbacks.copy([handler as never], true) };
}

/** The config with which a graph obeys `signal`, and all that it runs meets `interceptor`. */
export function intercepted(config: Config, signal: AbortSignal, interceptor: Interceptor, run?: Run): Config {
  interceptors.set(signal, interceptor);
  if (run) interceptors.set(run, interceptor);
  const signals = { ...(config.configurable?.[SIGNALS] as object | undefined), externalAbortSignal: signal };
  const handler = run && unpatchedToolHandler();
  const watched = handler ? withHandler(config, handler) : config;
  return { ...watched, signal, configurable: { ...config.configurable, [SIGNALS]: signals } };
}

/** The config is asked first: a queue that several runs share may call back in the wrong one's async context. */
export function interceptorOf(config: Config | undefined): Interceptor | undefined {
  const key = outerSignal(config) ?? outerSignal(ambientConfig());
  const known = key && interceptors.get(key);
  if (known) return known;
  const run = currentRun();
  return run && interceptors.get(run);
}

export const mergeConfigs = (base: Config | undefined, given: Config | undefined): Config => ({
  ...base,
  ...given,
  metadata: { ...base?.metadata, ...given?.metadata },
  configurable: { ...base?.configurable, ...given?.configurable },
});

/** `config`, with the graph's part filled in if the caller passed none or replaced it. */
export const withGraphConfig = (config: Config | undefined): Config =>
  config && outerSignal(config) ? config : mergeConfigs(ambientConfig(), config);

const admitted = new AsyncLocalStorage<{ tool?: object }>();

/** Runs `invoke`, in which the first call of `tool` has been admitted already. */
export const unintercepted = <T>(tool: object, invoke: () => T): T =>
  admitted.run({ tool }, () => expectingTool(invoke));

const binds = (outer: object | undefined, inner: object): boolean =>
  outer !== undefined && (outer === inner || binds((outer as { bound?: object }).bound, inner));

/** The interceptor for a call of `tool`, unless that call has just been admitted, for it or for a binding around it. */
export function toolInterceptorOf(tool: object, config: Config | undefined): Interceptor | undefined {
  const pass = admitted.getStore();
  if (!pass || !binds(pass.tool, tool)) return interceptorOf(config);
  pass.tool = undefined;
  return undefined;
}
