// A stop or a review leaves tool calls without results, and model APIs refuse a history like that.

import type { CheckpointTuple } from "@langchain/langgraph";
import {
  contentOf,
  conversationKey,
  conversationOf,
  isCommand,
  readMessage,
  readMessages,
} from "../../formats/langchain/messages.js";
import type { ToolCall } from "../../formats/message.js";
import { NOT_STARTED, OUTCOME_UNKNOWN } from "../../gate/last-answer.js";
import { asText } from "../as-text.js";
import type { Config } from "./internals/interceptor.js";
import type { Pregel } from "./internals/pregel.js";
import type { StoredThread } from "./internals/stored-thread.js";
import { memosIn } from "./internals/task-config.js";
import type { SeenCall, StepCalls } from "./step-calls.js";

const WITHHELD = "killcord: the call ran, but its result was not released.";
const PAUSED = "killcord: not finished. This call was waiting for an answer when the conversation went on.";

/** A task's memo, or what a whole run says of the checkpoint. */
interface Memo {
  readonly task?: string;
  readonly calls: readonly SeenCall[];
  /** The run that made the checkpoint says that no other call began. */
  readonly complete?: boolean;
  /** A run that goes on from the checkpoint says so first. Until it has `ended`, any call may have begun. */
  readonly resumed?: string;
  readonly ended?: string;
}

/** The calls of the last assistant message that have no result. */
export function unanswered(conversation: readonly unknown[]): ToolCall[] {
  const answered = new Set<string | undefined>();
  for (let index = conversation.length - 1; index >= 0; index--) {
    const message = readMessage(conversation[index]);
    if (message?.role !== "tool") return (message?.calls ?? []).filter(({ id }) => id && !answered.has(id));
    answered.add(message.results[0]?.id);
  }
  return [];
}

/** `accounted` says that `begun` lacks no call that began. */
export function resultFor(call: ToolCall, begun: readonly SeenCall[], accounted: boolean): object {
  const own = begun.filter(({ id }) => id === call.id);
  const ended = own.find(({ state, held }) => state !== "cut" && !held);
  const paused = own.some((it) => it.paused) && !own.some((it) => it.paused === false);
  const open = !accounted ? OUTCOME_UNKNOWN : own.length === 0 ? NOT_STARTED : paused ? PAUSED : OUTCOME_UNKNOWN;
  const missing = own.some(({ held }) => held) ? WITHHELD : open;
  return {
    role: "tool",
    tool_call_id: call.id,
    name: call.name,
    status: ended?.state === "done" ? "success" : "error",
    content: ended ? asText(contentOf(ended.result, ended.paired)) : missing,
  };
}

/** A channel that stores only its changes has no list here, and may have such calls too. */
function mayHaveOpenCalls({ checkpoint }: CheckpointTuple, key = conversationKey(checkpoint.channel_values)): boolean {
  const stored = checkpoint.channel_values[key ?? "messages"];
  return Array.isArray(stored) ? unanswered(stored).length > 0 : (key ?? "messages") in checkpoint.channel_versions;
}

/** Call it before `run` goes on from `start` without new input. Its process may die in the middle of a call. */
export async function noteResume(thread: StoredThread, start: CheckpointTuple, run: string): Promise<void> {
  if (!mayHaveOpenCalls(start)) return;
  // With no memo at all, the run before this one died, and will never say that it has ended.
  const resumed = memosIn(start.pendingWrites ?? []).length > 0 ? run : "a lost run";
  await thread.saveMemo(start, { calls: [], resumed } satisfies Memo);
}

/** Call it when `run`, which began at `start`, has ended before its graph did. */
export async function noteEnd(thread: StoredThread, start: CheckpointTuple | undefined, run: string, calls: StepCalls) {
  const head = await thread.checkpoint();
  if (!head || !mayHaveOpenCalls(head)) return;
  const made = head.checkpoint.id !== start?.checkpoint.id && head.checkpoint.ts >= calls.since;
  const complete = made && head.metadata?.source === "loop" && calls.complete;
  await thread.saveMemo(head, { calls: calls.list, complete, ended: run } satisfies Memo);
}

/** New input for a thread, with one result put in front of it for each call that `head` left unanswered. */
export async function answerOpenCalls(
  graph: Pregel,
  input: unknown,
  config: Config,
  head: CheckpointTuple | undefined,
) {
  const key = isCommand(input) ? undefined : conversationKey(input);
  if (key === undefined || !head || !mayHaveOpenCalls(head, key)) return input;

  // With the checkpoint named, the state leaves out what finished tasks wrote, as new input does.
  const { values, tasks } = await graph.getState({
    configurable: { ...config.configurable, ...head.config.configurable },
  });
  const given = conversationOf(input);
  const supplied = new Set(readMessages(given).map(({ results }) => results[0]?.id));
  const open = unanswered(conversationOf({ [key]: values?.[key] })).filter(({ id }) => !supplied.has(id));
  if (open.length === 0) return input;

  const writes = head.pendingWrites ?? [];
  const memos = memosIn(writes) as Memo[];
  const written = writes.filter(([, channel]) => channel === key).flatMap(([, , value]) => value);
  const reported = ({ id }: { id: string }) =>
    memos.some(({ task }) => task === id) || writes.some(([task, channel]) => task === id && channel === key);
  const lost = memos.some(({ resumed }) => resumed && !memos.some(({ ended }) => ended === resumed));
  const accounted = !lost && (memos.some(({ complete }) => complete) || tasks.every(reported));
  const begun = memos.flatMap(({ calls }) => calls);
  const results = open.map(
    (call) =>
      written.find((message) => readMessage(message)?.results[0]?.id === call.id) ?? resultFor(call, begun, accounted),
  );
  return { ...(input as object), [key]: [...results, ...given] };
}
