// What LangGraph keeps in the config of a task: one run of one node.
import { randomUUID } from "node:crypto";
import type { BaseCheckpointSaver } from "@langchain/langgraph";
import { withAmbientConfig } from "./context.js";
import type { Config } from "./interceptor.js";

const SCRATCHPAD = "__pregel_scratchpad";
/** No graph has a channel of this name, so LangGraph stores these writes and applies none. */
export const MEMO = "__killcord__";

interface Scratchpad {
  resume: unknown[];
  nullResume?: unknown;
}

interface TaskKeys {
  thread_id?: string;
  checkpoint_ns?: string;
  checkpoint_map?: Record<string, string>;
  __pregel_task_id?: string;
  __pregel_checkpointer?: BaseCheckpointSaver;
  __pregel_resuming?: boolean;
  [SCRATCHPAD]?: Scratchpad;
}

export type PendingWrite = readonly [task: string, channel: string, value: unknown];

const keysOf = (config: Config): TaskKeys => config.configurable ?? {};

/** An object that all configs of one task share. */
export const taskKey = (config: Config): object | undefined => keysOf(config)[SCRATCHPAD];
export const taskId = (config: Config): string => keysOf(config).__pregel_task_id ?? "";
export const nodeOf = (config: Config) => config.metadata?.langgraph_node as string | undefined;
/** The names in the task's address, such as `billing:tools`. The address numbers a node's later subgraphs. */
export const pathOf = (config: Config): string | undefined =>
  keysOf(config)
    .checkpoint_ns?.match(/[^|:]+(?=:)/g)
    ?.join(":") ?? nodeOf(config);
export const rootCheckpoint = (config: Config): string | undefined => keysOf(config).checkpoint_map?.[""];
export const canInterrupt = (config: Config): boolean => Boolean(keysOf(config).__pregel_checkpointer);
export const isResumed = (config: Config): boolean => canInterrupt(config) && keysOf(config).__pregel_resuming === true;

/** The root graph's first node on a new thread: nothing has run before it. */
export function isOpening(config: Config): boolean {
  return config.metadata?.langgraph_step === 1 && !keysOf(config).checkpoint_ns?.includes("|");
}

/** The task's place among those that `Send` fanned out, or else 0. */
export function sendIndexOf(config: Config): number {
  const path = config.metadata?.langgraph_path;
  return Array.isArray(path) && path[0] === "__pregel_push" && typeof path[1] === "number" ? path[1] : 0;
}

/** The prebuilt agents use `Send` to give each call of one reply a task. */
export const isOneCall = (state: unknown): boolean => typeof state === "object" && !!state && "lg_tool_call" in state;

export const addressOf = (config: Config): string => keysOf(config).checkpoint_ns ?? "";

/** In a subgraph: the address of the task that started it, and how many subgraphs that task had started before. */
export function originOf(config: Config): { address: string; nth: number } {
  const namespace = namespaceOf(config);
  const numbered = /\|(\d+)$/.exec(namespace);
  return { address: namespace.slice(0, numbered?.index), nth: Number(numbered?.[1] ?? 0) };
}

/** What the caller answered to the task's own interrupts. */
export const answersTo = (config: Config): readonly unknown[] => keysOf(config)[SCRATCHPAD]?.resume ?? [];

/** The namespace of the graph that the task belongs to: empty for the root, and new for each run of a subgraph. */
export function namespaceOf(config: Config): string {
  const { checkpoint_ns = "" } = keysOf(config);
  return checkpoint_ns.slice(0, Math.max(0, checkpoint_ns.lastIndexOf("|")));
}

/** Tells one run of a graph from another. LangGraph makes a `control` for each invocation of a root graph. */
export function graphRunOf(config: Config): { invocation: object; subgraph: string } {
  return { invocation: (config as { control?: object }).control ?? config, subgraph: namespaceOf(config) };
}

function checkpointOf(config: Config): Config {
  const { thread_id, checkpoint_map } = keysOf(config);
  const namespace = namespaceOf(config);
  return { configurable: { thread_id, checkpoint_ns: namespace, checkpoint_id: checkpoint_map?.[namespace] } };
}

/** Stores `memo` beside the checkpoint that the task runs from. A write never replaces one under the same id. */
export async function saveMemo(config: Config, memo: unknown): Promise<void> {
  await keysOf(config).__pregel_checkpointer?.putWrites(checkpointOf(config), [[MEMO, memo]], randomUUID());
}

export async function pendingWrites(config: Config): Promise<readonly PendingWrite[]> {
  return (await keysOf(config).__pregel_checkpointer?.getTuple(checkpointOf(config)))?.pendingWrites ?? [];
}

export function memosIn(writes: readonly PendingWrite[]): unknown[] {
  return writes.filter(([, channel]) => channel === MEMO).map(([, , value]) => value);
}

/**
 * Throws the resume value away if `ours` holds for the interrupt that it answers. LangGraph matches answers to
 * interrupts by their order, so it would otherwise answer the next question that the node itself asks.
 */
export function discardAnswer(
  config: Config,
  writes: readonly PendingWrite[],
  ours: (value: unknown) => boolean,
): void {
  const written = (channel: string) =>
    writes.filter((write) => write[0] === taskId(config) && write[1] === channel).flatMap((write) => write[2]);
  const asked = written("__interrupt__") as { value?: unknown }[];
  const scratchpad = keysOf(config)[SCRATCHPAD];
  if (!scratchpad || asked.length === 0 || !asked.every(({ value }) => ours(value))) return;
  scratchpad.resume = written("__resume__");
  scratchpad.nullResume = undefined;
}

/** Calls LangGraph's `interrupt` on a blank scratchpad, so that it always throws and takes no resume value. */
export function interruptTask(config: Config, value: unknown): never {
  const { interrupt } = config as { interrupt?: (value: unknown) => unknown };
  const configurable = { ...config.configurable, [SCRATCHPAD]: { interruptCounter: -1, resume: [] } };
  withAmbientConfig({ configurable }, () => interrupt?.(value));
  throw new Error("killcord could not interrupt the graph for a review, so the action did not run.");
}

/**
 * A config that reports when its holder starts a subgraph or task, or calls `interrupt`. LangGraph numbers those by
 * their order in the node, so a call that took a number cannot be skipped when the node runs again.
 */
export function watchingCounters(config: Config, taken: () => void): Config {
  const scratchpad = keysOf(config)[SCRATCHPAD];
  if (!scratchpad) return config;
  const set = (target: Scratchpad, key: string | symbol, value: unknown) => {
    taken();
    return Reflect.set(target, key, value);
  };
  return { ...config, configurable: { ...config.configurable, [SCRATCHPAD]: new Proxy(scratchpad, { set }) } };
}

/** An interrupt, a drain or a command for the parent graph: LangGraph's control flow, and no failure. */
export function controlFlowOf(error: unknown): "pause" | "handoff" | undefined {
  const { is_bubble_up, name } = (error ?? {}) as { is_bubble_up?: boolean; name?: string };
  if (is_bubble_up !== true) return undefined;
  return name === "ParentCommand" ? "handoff" : "pause";
}
