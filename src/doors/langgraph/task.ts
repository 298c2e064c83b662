// One run of one node. When it is interrupted LangGraph runs it again from its start, so the task remembers, beside
// the checkpoint, which of its tool calls had finished.
import { setImmediate as breathe } from "node:timers/promises";
import { messageOf } from "../../errors.js";
import { isCommand } from "./messages.js";
import type { Config, ToolUse } from "./seam/interceptor.js";
import {
  canInterrupt,
  controlFlowOf,
  discardAnswer,
  interruptTask,
  isResumed,
  memosIn,
  pendingWrites,
  saveMemo,
  taskId,
  watchingNumbers,
} from "./seam/task.js";
import type { Reply } from "./steps.js";

/** A tool call whose body began. One that is neither `done` nor `threw` may or may not have had its effect. */
export interface Begun {
  readonly key: string;
  readonly id?: string;
  readonly paired: boolean;
  state: "cut" | "done" | "threw";
  result?: unknown;
  /** It must run again, for LangGraph to find its place in the node's other subgraphs and interrupts. */
  numbered?: boolean;
}

export interface Memo {
  readonly task: string;
  readonly calls: readonly Begun[];
}

export const reviewRequest = (ids: string[]) => ({ type: "action_required", review_ids: ids });

function isReviewRequest(value: unknown): boolean {
  const request = value as Partial<ReturnType<typeof reviewRequest>> | null | undefined;
  return request?.type === "action_required" && Array.isArray(request.review_ids);
}

function keyOf({ id, name, args }: ToolUse): string {
  try {
    return JSON.stringify([id, name, args]);
  } catch {
    return JSON.stringify([id, name]);
  }
}

export class Task {
  readonly config: Config;
  /** The node's last model reply that called no tool. */
  reply: Reply | undefined;
  /** Parallel calls add to the one list, so that a single interrupt names all their reviews. */
  readonly #reviews: string[] = [];
  readonly #running = new Set<Promise<unknown>>();
  readonly #begun: Begun[] = [];
  #finished: Begun[] = [];
  #over: { error: unknown } | undefined;

  constructor(config: Config) {
    this.config = config;
  }

  /** Reads what an earlier run of this task left behind. */
  async resume(): Promise<void> {
    if (!isResumed(this.config)) return;
    const writes = await pendingWrites(this.config);
    discardAnswer(this.config, writes, isReviewRequest);
    const memos = (memosIn(writes) as Memo[]).filter((memo) => memo.task === taskId(this.config));
    this.#finished = memos.flatMap((memo) => memo.calls).filter((call) => call.state !== "cut" && !call.numbered);
  }

  hold(review: string, config: Config): never {
    if (!this.#reviews.includes(review)) this.#reviews.push(review);
    return interruptTask({ ...this.config, configurable: config.configurable }, reviewRequest(this.#reviews));
  }

  /** Answers a call that finished before from memory. Any other goes to `pass`, which runs `go` if it is admitted. */
  async call(
    use: ToolUse,
    config: Config,
    go: (config: Config) => Promise<unknown>,
    pass: (body: () => Promise<unknown>) => Promise<unknown>,
    adopt: (config: Config) => void,
  ): Promise<unknown> {
    // As with any refusal, code that tries again at once must not freeze the process.
    if (this.#over) throw await breathe(this.#over.error);
    if (!canInterrupt(this.config)) return pass(() => go(config));
    const begun: Begun = { key: keyOf(use), id: use.id, paired: use.paired, state: "cut" };
    const earlier = this.#finished.findIndex(({ key }) => key === begun.key);
    if (earlier >= 0) return replay(this.#finished.splice(earlier, 1)[0]);

    const watched = watchingNumbers(config, () => {
      begun.numbered = true;
    });
    adopt(watched);
    const running = pass(async () => {
      this.#begun.push(begun);
      try {
        begun.result = await go(watched);
        begun.state = "done";
        return begun.result;
      } catch (error) {
        if (!config.signal?.aborted && !controlFlowOf(error))
          Object.assign(begun, { state: "threw", result: messageOf(error) });
        throw error;
      }
    });
    this.#running.add(running);
    return running.finally(() => this.#running.delete(running));
  }

  /** Lets the calls in flight finish, refuses later ones with `error`, and stores what is known of each. */
  async suspend(error: unknown): Promise<void> {
    while (this.#running.size > 0) await Promise.allSettled(this.#running);
    this.#over = { error };
    await saveMemo(this.config, { task: taskId(this.config), calls: this.#begun } satisfies Memo);
  }
}

async function replay(call: Begun | undefined): Promise<unknown> {
  if (call?.state === "threw") throw new Error(String(call.result));
  // A checkpointer gives a Command back as plain data.
  if (!isCommand(call?.result)) return call?.result;
  const { Command } = await import("@langchain/langgraph");
  return new Command(call.result as object);
}
