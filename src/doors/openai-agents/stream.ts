// Follows a streamed run. Its reader sees the end only once the run's end is recorded, since a serverless function
// may be frozen right after that.
import { Readable } from "node:stream";
import type { Invocation } from "../sdk/invocation.js";
import { resumeForAnswer } from "./last-answer.js";
import type { State, StreamedResult } from "./shapes.js";

type End = (failure?: { readonly error: unknown }) => Promise<void>;

/** `rest` gives the stream that follows `stream`, if there is one. */
function endingAfter(
  end: End,
  stream: ReadableStream,
  rest: () => Promise<ReadableStream | undefined>,
): ReadableStream {
  const first = stream.getReader();
  let reader = first;
  async function read() {
    const part = await reader.read();
    const next = part.done && reader === first ? await rest() : undefined;
    if (!next) return part;
    reader = next.getReader();
    return reader.read();
  }
  async function pull(controller: ReadableStreamDefaultController): Promise<void> {
    const { done, value } = await read().catch(async (error) => {
      await end({ error });
      throw error;
    });
    if (!done) return controller.enqueue(value);
    await end();
    controller.close();
  }
  return new ReadableStream({ pull, cancel: (reason) => reader.cancel(reason) }, { highWaterMark: 0 });
}

export function followStream(
  invocation: Invocation,
  result: StreamedResult,
  resume: (state: State) => Promise<StreamedResult>,
): void {
  const { run } = invocation;
  // What the SDK's handler answers at `maxTurns` is no text in the stream, so the answer gets a turn of its own.
  const liftLimit = (): void => {
    if (run.stoppedBy && invocation.onHalt !== undefined) result.state._maxTurns = null;
  };
  liftLimit();
  run.signal.addEventListener("abort", liftLimit);
  // The SDK closes a stream quietly when its signal aborts, so a stop is raised in it first.
  invocation.onAbort(() => run.stoppedBy && result._raiseError?.(run.stoppedBy));

  const end: End = (failure) => {
    if (!failure) invocation.paused = Boolean(result.interruptions?.length);
    return invocation.end(
      failure ?? (result.cancelled ? { error: new Error("The stream was cancelled.") } : undefined),
    );
  };
  // A resume goes on in the same state, from which `result` reads its output and its history.
  const resumed = result.completed.then(() => resumeForAnswer(invocation, result, resume));
  const completed = resumed
    .then((rest) => rest?.completed)
    .then(
      () => end(),
      async (error) => {
        await end({ error });
        throw error;
      },
    );
  completed.catch(() => {});

  const [events, text] = [result.toStream.bind(result), result.toTextStream.bind(result)];
  let held: ReadableStream | undefined;
  const toStream = () => (held ??= endingAfter(end, events(), async () => (await resumed)?.toStream()));
  function toTextStream(options?: { readonly compatibleWithNodeStreams?: boolean }) {
    const stream = endingAfter(end, text(), async () => (await resumed)?.toTextStream());
    return options?.compatibleWithNodeStreams ? Readable.fromWeb(stream as never) : stream;
  }
  Object.defineProperties(result, {
    completed: { value: completed, configurable: true },
    toStream: { value: toStream, configurable: true },
    toTextStream: { value: toTextStream, configurable: true },
    [Symbol.asyncIterator]: { value: () => toStream()[Symbol.asyncIterator](), configurable: true },
  });
}
