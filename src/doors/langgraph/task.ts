// One run of one node. When it is interrupted LangGraph runs it again from its start, so the task remembers, beside
// the checkpoint, which of its tool calls had finished, and the answers that rules held back.

import { randomUUID } from "node:crypto";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { LLMResult } from "@langchain/core/outputs";
import { messageOf } from "../../errors.js";
import { isCommand, readMessages } from "../../formats/langchain/messages.js";
import { digest } from "../../text/fingerprint.js";
import { parseJson, stringifyJson } from "../../text/json.js";
import type { Reply } from "../conversation/node-steps.js";
import type { Config, ModelUse, ToolUse } from "./internals/interceptor.js";
import {
  canInterrupt,
  controlFlowOf,
  discardAnswer,
  interruptTask,
  memosIn,
  pendingWrites,
  saveMemo,
  taskId,
  watchingCounters,
} from "./internals/task-config.js";
import type { ToolResult } from "./tool.js";

/** What ended but has yet to be released is `held`. A later memo of the same `serial` tells what became of it. */
interface Withheld {
  serial?: string;
  held?: boolean;
}

/** A tool call whose body began. One that is neither `done` nor `threw` may or may not have had its effect. */
export interface StartedCall extends Withheld {
  readonly key: string;
  readonly id?: string;
  readonly paired: boolean;
  state: "cut" | "done" | "threw";
  result?: unknown;
  /** It must run again, for LangGraph to find its place in the node's other subgraphs and interrupts. */
  numbered?: boolean;
  /** It ran with a reviewer's edit: the arguments as JSON, and what the model is told. */
  edit?: { readonly args: string; readonly note: string };
}

/** A model's answer, kept so that the one which is released is the one which was reviewed. */
export interface Answer extends Withheld {
  readonly model: string;
  readonly prompt: string;
  /** How many model calls the node had begun before it. */
  readonly place: number;
  readonly result: LLMResult;
}

export interface Memo {
  readonly task: string;
  readonly calls: readonly StartedCall[];
  readonly answers?: readonly Answer[];
}

/** How a task's tool call is admitted, and how what came of it is released. */
export interface ToolSteps {
  perform(
    body: (withheld: boolean) => Promise<unknown>,
    release: (ended: ToolResult, error?: unknown) => Promise<unknown>,
  ): Promise<unknown>;
  release(ended: ToolResult, mayInterrupt: boolean, error?: unknown): Promise<unknown>;
  /** Keeps a note for the model's next prompt. */
  tell(note: string): void;
}

/** One of each, as the last run of the task left it. */
function newest<T extends Withheld>(all: readonly T[]): T[] {
  const last = (it: T) =>
    all.find(({ serial, held }) => serial === it.serial && !held) ?? all.find(({ serial }) => serial === it.serial);
  return all.filter((it) => it.serial === undefined || last(it) === it);
}

function promptOf({ prompts }: ModelUse): string {
  const read = prompts.map((prompt) => (typeof prompt === "string" ? prompt : readMessages(prompt)));
  return digest(stringifyJson(read));
}

export const reviewRequest = (ids: string[]) => ({ type: "action_required", review_ids: ids });

function isReviewRequest(value: unknown): boolean {
  const request = value as Partial<ReturnType<typeof reviewRequest>> | null | undefined;
  return request?.type === "action_required" && Array.isArray(request.review_ids);
}

function keyOf({ id, name, args }: ToolUse): string {
  try {
    return stringifyJson([id, name, args]);
  } catch {
    return stringifyJson([id, name]);
  }
}

export class Task {
  /** The node's path in the guarded graph. */
  path: string | undefined;
  /** The node's last model reply that called no tool. */
  reply: Reply | undefined;
  /** How many model calls it has begun. */
  asked = 0;
  /** Parallel calls add to the one list, so that a single interrupt names all their reviews. */
  readonly #reviews: string[] = [];
  readonly #running = new Set<Promise<unknown>>();
  readonly #begun: StartedCall[] = [];
  readonly #answers: Answer[] = [];
  #finished: StartedCall[] = [];
  #answered: Answer[] = [];
  #suspended: { error: unknown } | undefined;

  constructor(readonly config: Config) {}

  /** Reads what an earlier run of this task left behind, when it `isResumed`. */
  async resume(): Promise<void> {
    const writes = await pendingWrites(this.config);
    discardAnswer(this.config, writes, isReviewRequest);
    const memos = (memosIn(writes) as Memo[]).filter((memo) => memo.task === taskId(this.config));
    this.#finished = newest(memos.flatMap((memo) => memo.calls)).filter(
      (call) => call.state !== "cut" && !call.numbered,
    );
    this.#answered = newest(memos.flatMap((memo) => memo.answers ?? []));
  }

  interruptForReview(review: string, config: Config): never {
    if (!this.#reviews.includes(review)) this.#reviews.push(review);
    return interruptTask({ ...this.config, configurable: config.configurable }, reviewRequest(this.#reviews));
  }

  /** Answers a call that finished before from memory. Any other goes to `perform`, which runs `go` if it is admitted. */
  async call(
    use: ToolUse,
    config: Config,
    go: (config: Config) => Promise<unknown>,
    { perform, release, tell }: ToolSteps,
    register: (config: Config) => void,
  ): Promise<unknown> {
    // As with any refusal, code that tries again at once must not freeze the process.
    if (this.#suspended) throw await nextTurn(this.#suspended.error);
    if (!canInterrupt(this.config))
      return perform(
        () => go(config),
        (ended, error) => release(ended, false, error),
      );
    const key = keyOf(use);
    const at = this.#finished.findIndex((call) => call.key === key);
    const [earlier] = at < 0 ? [] : this.#finished.splice(at, 1);
    if (earlier?.edit) {
      use.edit = { ...earlier.edit, args: parseJson(earlier.edit.args) };
      // A note that did not fit into the result was lost with the run that was interrupted.
      if (!String(earlier.result).includes(use.edit.note)) tell(use.edit.note);
    }
    if (earlier && !earlier.held) return replay(earlier);

    const begun: StartedCall = earlier ?? { key, id: use.id, paired: use.paired, state: "cut" };
    const keep = async (work: () => Promise<unknown>, held: boolean) => {
      try {
        const result = await work();
        Object.assign(begun, { state: "done", result, held });
        return result;
      } catch (error) {
        if (!config.signal?.aborted && !controlFlowOf(error))
          Object.assign(begun, { state: "threw", result: messageOf(error), held });
        throw error;
      }
    };
    const released = (ended: ToolResult, error?: unknown) => keep(() => release(ended, !begun.numbered, error), false);
    if (earlier) {
      this.#begun.push(begun);
      const threw = begun.state === "threw";
      return this.#await(revived(begun.result).then((result) => released({ result, threw })));
    }

    const watched = watchingCounters(config, () => {
      begun.numbered = true;
    });
    register(watched);
    const body = (withheld: boolean) => {
      if (withheld) begun.serial = randomUUID();
      if (use.edit) begun.edit = { ...use.edit, args: stringifyJson(use.edit.args) };
      this.#begun.push(begun);
      return keep(() => go(watched), withheld);
    };
    return this.#await(perform(body, released));
  }

  /** The answer that an earlier run of this task got to this prompt. If that has a clock in it, it goes by its place. */
  recall(use: ModelUse, place: number): Answer | undefined {
    if (this.#answered.length === 0) return undefined;
    const prompt = promptOf(use);
    const own = this.#answered.filter(({ model }) => model === use.name);
    const found = own.find((it) => it.prompt === prompt) ?? own.find((it) => it.place === place);
    this.#answered = this.#answered.filter((it) => it !== found);
    return found;
  }

  /** Takes an answer from memory or from the model, and keeps it across the interrupt that `release` may raise. */
  answer(
    use: ModelUse,
    place: number,
    from: Answer | (() => Promise<LLMResult>),
    release: (result: LLMResult) => Promise<void>,
  ): Promise<LLMResult> {
    const work = async () => {
      const answer: Answer =
        typeof from === "function"
          ? { serial: randomUUID(), held: true, model: use.name, prompt: promptOf(use), place, result: await from() }
          : from;
      if (!answer.held) return answer.result;
      this.#answers.push(answer);
      await release(answer.result);
      answer.held = false;
      return answer.result;
    };
    return this.#await(work());
  }

  /** A task is not suspended until `running` has ended. */
  #await<T>(running: Promise<T>): Promise<T> {
    this.#running.add(running);
    return running.finally(() => this.#running.delete(running));
  }

  /** Lets the calls in flight finish, refuses later ones with `error`, and stores what is known of each. */
  async suspend(error: unknown): Promise<void> {
    while (this.#running.size > 0) await Promise.allSettled(this.#running);
    this.#suspended = { error };
    await saveMemo(this.config, {
      task: taskId(this.config),
      calls: this.#begun,
      answers: this.#answers,
    } satisfies Memo);
  }
}

function replay(call: StartedCall): Promise<unknown> {
  if (call.state === "threw") throw new Error(String(call.result));
  return revived(call.result);
}

/** A checkpointer gives a Command back as plain data. */
async function revived(result: unknown): Promise<unknown> {
  if (!isCommand(result)) return result;
  const { Command } = await import("@langchain/langgraph");
  return new Command(result as object);
}
