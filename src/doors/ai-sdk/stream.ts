// Follows the stream of `streamText`, since nothing else says when that call is over.
import type { Invocation } from "../sdk/invocation.js";
import type { GuardedRun } from "./guarded-run.js";
import { answerInStream } from "./open-calls.js";
import type { Part } from "./shapes.js";

/** A stream stands still when its reader goes away, and is never told. After this long its run is ended. */
const LONGEST_UNREAD = 10 * 60_000;

type Transform = (given: { stopStream(): void }) => { readable: ReadableStream; writable: WritableStream };

/** The app's `own` transforms, behind ours. One that stops the stream writes its last part where ours cannot see it. */
export function withEndWatcher(started: Promise<GuardedRun>, own: readonly Transform[]): Transform[] {
  let stopped = false;
  const watched =
    (transform: Transform): Transform =>
    (given) =>
      transform({
        ...given,
        stopStream() {
          // Our transform may still hold a part, on which theirs stops again, and version 7 throws at a second stop.
          if (stopped) return;
          stopped = true;
          given.stopStream();
        },
      });
  return [endWatcher(started, () => stopped), ...own.map(watched)];
}

/** Version 7 makes a new transform for each retry, so the end of one is not the run's. */
function endWatcher(started: Promise<GuardedRun>, stopped: () => boolean): Transform {
  let unread: NodeJS.Timeout | undefined;
  let failure: { error: unknown } | undefined;
  let reported = false;

  const running = started.then(
    ({ invocation }) => invocation,
    () => undefined,
  );

  async function end(invocation: Invocation | undefined, why: typeof failure): Promise<void> {
    clearTimeout(unread);
    await invocation?.end(why);
  }

  function awaitReader(invocation: Invocation | undefined): void {
    clearTimeout(unread);
    unread = setTimeout(() => end(invocation, { error: new Error("Nobody read the stream.") }), LONGEST_UNREAD).unref();
  }

  void running.then((invocation) => {
    const signal = invocation?.run.signal;
    const cut = () => end(invocation, { error: signal?.reason });
    if (signal?.aborted) void cut();
    signal?.addEventListener("abort", cut);
  });

  return () => {
    const { readable, writable } = new TransformStream<Part, Part>();
    const reader = readable.getReader();
    const withAnswer = answerInStream();
    started.then((guardedRun) => Object.assign(guardedRun, { streams: true })).catch(() => {});
    async function pull(controller: ReadableStreamDefaultController<Part>): Promise<void> {
      clearTimeout(unread);
      const invocation = await running;
      const { done, value } = await reader.read().catch(async (error) => {
        await end(invocation, { error });
        throw error;
      });
      if (value?.type === "error") failure = { error: value.error };
      else if (value?.type === "start-step") failure = undefined;
      const last = value?.type === "finish" || value?.type === "abort";
      if (last || (done && (failure || stopped()))) await end(invocation, failure);
      else if (!invocation?.run.ended) awaitReader(invocation);
      // An abort alone would look like a short answer.
      const halted = invocation?.answered ? undefined : invocation?.run.stoppedBy;
      reported ||= halted !== undefined && value?.error === halted;
      if (last && halted && !reported) controller.enqueue({ type: "error", error: halted });
      if (done) controller.close();
      else if (invocation?.onHalt === undefined) controller.enqueue(value);
      else for (const part of await withAnswer(invocation, value).catch(() => [value])) controller.enqueue(part);
    }
    async function cancel(reason: unknown): Promise<void> {
      await end(await running, { error: reason });
      await reader.cancel(reason);
    }
    return { writable, readable: new ReadableStream<Part>({ pull, cancel }, { highWaterMark: 0 }) };
  };
}
