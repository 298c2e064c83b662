// The checkpoints of the thread that a root graph is invoked on.
import { randomUUID } from "node:crypto";
import type { BaseCheckpointSaver, CheckpointTuple } from "@langchain/langgraph";
import type { Config } from "./interceptor.js";
import type { Pregel } from "./pregel.js";
import { MEMO } from "./task-config.js";

export class StoredThread {
  private constructor(
    private readonly saver: BaseCheckpointSaver,
    readonly id: string,
  ) {}

  /** Undefined for a graph with no checkpointer, and for a subgraph. */
  static of(graph: Pregel, config: Config): StoredThread | undefined {
    const { thread_id, checkpoint_ns, __pregel_checkpointer } = config.configurable ?? {};
    const saver =
      graph.checkpointer !== false && ((__pregel_checkpointer as Pregel["checkpointer"]) ?? graph.checkpointer);
    if (thread_id === undefined || checkpoint_ns || typeof saver !== "object" || !saver) return undefined;
    return new StoredThread(saver, thread_id as string);
  }

  /** The checkpoint with this id, or else the newest. */
  checkpoint(checkpoint_id?: unknown): Promise<CheckpointTuple | undefined> {
    return this.saver.getTuple({ configurable: { thread_id: this.id, checkpoint_id } });
  }

  /** Newest first. */
  checkpoints(): AsyncIterable<CheckpointTuple> {
    return this.saver.list({ configurable: { thread_id: this.id, checkpoint_ns: "" } });
  }

  saveMemo({ config }: CheckpointTuple, memo: unknown): Promise<void> {
    return this.saver.putWrites(config, [[MEMO, memo]], randomUUID());
  }
}
