// The stdio transport: a message on each line.
import type { Writable } from "node:stream";
import { MOST_MESSAGE_BYTES } from "./message.js";

export const TOO_LONG = Symbol("a line over the limit");

const NEWLINE = 10;

/** The lines that are not blank. One over the limit is reported at once, and the rest of it is dropped. */
export async function* linesOf(input: AsyncIterable<Buffer>): AsyncGenerator<string | typeof TOO_LONG> {
  let parts: Buffer[] | undefined = [];
  let bytes = 0;
  const take = () => {
    const line = Buffer.concat(parts ?? [])
      .toString()
      .trim();
    parts = [];
    bytes = 0;
    return line;
  };
  for await (const chunk of input) {
    for (let from = 0; from < chunk.length; ) {
      const found = chunk.indexOf(NEWLINE, from);
      const to = found < 0 ? chunk.length : found;
      parts?.push(chunk.subarray(from, to));
      bytes += to - from;
      if (parts && bytes > MOST_MESSAGE_BYTES) {
        parts = undefined;
        yield TOO_LONG;
      }
      const line = found >= 0 && take();
      if (line) yield line;
      from = to + 1;
    }
  }
  const last = take();
  if (last) yield last;
}

/**
 * Resolves once the line is written or the stream has failed, so a slow reader slows its writer. JSON has line breaks
 * only between its tokens, and some readers end a line at a lone carriage return.
 */
export function writeLine(output: Writable, text: string): Promise<void> {
  return new Promise((resolve) => output.write(`${text.replace(/[\r\n]/g, " ")}\n`, () => resolve()));
}
