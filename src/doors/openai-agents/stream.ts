// Follows a streamed run. Its reader sees the end only once the run's end is recorded, since a serverless function
// may be frozen right after that.
import { Readable } from "node:stream";
import type { Invocation } from "../sdk/invocation.js";
import type { StreamedResult } from "./shapes.js";

type End = (failure?: { readonly error: unknown }) => Promise<void>;

function endingAfter(end: End, stream: ReadableStream): ReadableStream {
  const reader = stream.getReader();
  async function pull(controller: ReadableStreamDefaultController): Promise<void> {
    const { done, value } = await reader.read().catch(async (error) => {
      await end({ error });
      throw error;
    });
    if (!done) return controller.enqueue(value);
    await end();
    controller.close();
  }
  return new ReadableStream({ pull, cancel: (reason) => reader.cancel(reason) }, { highWaterMark: 0 });
}

export function followStream(invocation: Invocation, result: StreamedResult): void {
  const { run } = invocation;
  // The SDK closes a stream quietly when its signal aborts, so a stop is raised in it first.
  invocation.onAbort(() => run.stoppedBy && result._raiseError?.(run.stoppedBy));

  const end: End = (failure) => {
    if (!failure) invocation.paused = Boolean(result.interruptions?.length);
    return invocation.end(
      failure ?? (result.cancelled ? { error: new Error("The stream was cancelled.") } : undefined),
    );
  };
  const completed = result.completed.then(
    () => end(),
    async (error) => {
      await end({ error });
      throw error;
    },
  );
  completed.catch(() => {});

  const [events, text] = [result.toStream.bind(result), result.toTextStream.bind(result)];
  let held: ReadableStream | undefined;
  const toStream = () => (held ??= endingAfter(end, events()));
  function toTextStream(options?: { readonly compatibleWithNodeStreams?: boolean }) {
    const stream = endingAfter(end, text());
    return options?.compatibleWithNodeStreams ? Readable.fromWeb(stream as never) : stream;
  }
  Object.defineProperties(result, {
    completed: { value: completed, configurable: true },
    toStream: { value: toStream, configurable: true },
    toTextStream: { value: toTextStream, configurable: true },
    [Symbol.asyncIterator]: { value: () => toStream()[Symbol.asyncIterator](), configurable: true },
  });
}
