import type { StateSnapshot } from "@langchain/langgraph";
import { InputError } from "../../errors.js";
import { conversationOf } from "../../formats/langchain/messages.js";
import { checkOptions, checkThread } from "../../killcord/check-options.js";
import type { Killcord } from "../../killcord.js";
import type { Effect } from "../../ledger/entities.js";
import type { Ledger } from "../../ledger/ledger.js";
import { operatorName } from "../../operations/operator.js";
import { refuseIfRunning } from "../conversation/running-thread.js";
import { type Graph, sourceOf } from "./guard.js";
import { type Pregel, pregelOf } from "./internals/pregel.js";
import { Source } from "./options.js";
import { unanswered } from "./unanswered-calls.js";

export interface RewindOptions {
  /** The id of the checkpoint to go back to. */
  readonly to?: string;
  /** Go back to the newest checkpoint of which this is true. */
  readonly safe?: (state: StateSnapshot["values"], checkpoint: StateSnapshot) => boolean | Promise<boolean>;
  /** Whose ledger to use. The default is the guarded graph's own, or else the user's. */
  readonly cord?: Killcord;
}

export interface Rewound {
  readonly thread: string;
  /** The checkpoint that it went back to. */
  readonly to: string;
  /** The copy of it that is now the thread's newest. */
  readonly head: string;
  /** The nodes that will run when the thread is resumed. */
  readonly next: readonly string[];
  /** What happened after that checkpoint, and stays done. */
  readonly effects: readonly Effect[];
}

/** What a rewind needs of a graph. */
export type Checkpoints = Pick<Pregel, "getStateHistory" | "updateState"> & {
  readonly checkpointer?: object | boolean;
};

const idOf = (config: StateSnapshot["config"] | undefined): string | undefined => config?.configurable?.checkpoint_id;

/**
 * Makes a copy of an earlier checkpoint the thread's newest, and deletes none. Budgets, grants and latches stay as they
 * are. With neither `to` nor `safe`, it goes to the newest earlier checkpoint that has no tool call waiting.
 */
export async function rewind(graph: Graph, thread: string, options: RewindOptions = {}): Promise<Rewound> {
  const pregel = pregelOf(graph, "rewind()");
  checkOptions("rewind()", options, ["to", "safe", "cord"]);
  const source = options.cord ? new Source({ cord: options.cord }, "rewind()") : sourceOf(pregel);
  const gate = (await source?.open())?.gate;
  if (gate) return rewindOn(gate.ledger, gate.policy.agent, pregel, thread, options);
  const ledger = await (await import("../../ledger/open.js")).openLedger();
  try {
    return await rewindOn(ledger, undefined, pregel, thread, options);
  } finally {
    await ledger.close();
  }
}

export async function rewindOn(
  ledger: Ledger,
  agent: string | undefined,
  graph: Checkpoints,
  thread: string,
  options: RewindOptions,
): Promise<Rewound> {
  // Asked for no thread, a checkpointer lists every one, and the newest conversation of anyone's would be rewound.
  if (checkThread("rewind", thread) === undefined) throw new InputError("rewind needs the thread's id.");
  if (options.to !== undefined && options.safe)
    throw new InputError("Name a checkpoint or give a condition, not both.");
  if (typeof graph.checkpointer !== "object") {
    throw new InputError("This graph has no checkpointer, so there is nothing to go back to. Compile it with one.");
  }
  await refuseIfRunning(ledger, thread, agent);

  const history = new Map<string | undefined, StateSnapshot>();
  for await (const snapshot of graph.getStateHistory({ configurable: { thread_id: thread, checkpoint_ns: "" } })) {
    history.set(idOf(snapshot.config), snapshot);
  }
  const [head] = history.values();
  if (!head)
    throw new InputError(`The graph's checkpointer has no thread ${thread}. Is it the one that the agent used?`);
  const ancestryOf = (from: StateSnapshot) => {
    const chain = new Set<StateSnapshot>();
    for (let at: StateSnapshot | undefined = from; at && !chain.has(at); at = history.get(idOf(at.parentConfig)))
      chain.add(at);
    return [...chain];
  };

  const target = options.to === undefined ? await newestSafe(ancestryOf(head), options.safe) : history.get(options.to);
  if (!target) {
    const what =
      options.to === undefined ? (options.safe ? "for which the condition holds" : "to go back to") : options.to;
    const ids = ancestryOf(head)
      .slice(0, 10)
      .map(({ config, next }) => `  ${idOf(config)}  next: ${next.join(", ") || "none"}`);
    throw new InputError(
      `Thread ${thread} has no checkpoint ${what}. Nothing was changed. Its newest are:\n${ids.join("\n")}`,
    );
  }

  // The ledger comes first: if the copy then fails, some calls need a review that they could have done without.
  const kept = ancestryOf(target)
    .slice(1)
    .flatMap(({ config }) => idOf(config) ?? []);
  const effects = await ledger.abandon({ thread, agent, kept, by: operatorName() });
  // `__copy__` makes a sibling of the target, with the same nodes to run next.
  const copy = await graph.updateState(target.config, null, "__copy__");
  return { thread, to: idOf(target.config) ?? "", head: idOf(copy) ?? "", next: target.next, effects };
}

async function newestSafe(chain: StateSnapshot[], safe: RewindOptions["safe"]): Promise<StateSnapshot | undefined> {
  if (!safe) return chain.slice(1).find(({ values }) => unanswered(conversationOf(values)).length === 0);
  for (const snapshot of chain) {
    // A thread's first checkpoint holds only the input, and has no state yet to ask about.
    const blank = !snapshot.parentConfig && snapshot.metadata?.source === "input";
    if (!blank && (await safe(snapshot.values, snapshot))) return snapshot;
  }
  return undefined;
}
