// The serving side of one exchange: read a bounded body, check its shape, write JSON or a stream of signals.

import type { IncomingMessage, ServerResponse } from "node:http";
import type { z } from "zod";
import { InputError } from "../../errors.js";
import { readBody } from "../../text/body.js";
import { decodeText } from "../../text/decode.js";
import { parseJson, stringifyJson } from "../../text/json.js";
import { jsonLimitExceeded } from "../../text/json-limits.js";
import type { Ledger } from "../ledger.js";
import { problemOf } from "./input-errors.js";
import { KEEP_ALIVE, MAX_BODY_BYTES, Refused } from "./protocol.js";

export async function readJson(request: IncomingMessage, largest = MAX_BODY_BYTES): Promise<unknown> {
  const body = Number(request.headers["content-length"]) > largest ? undefined : await readBody(request, largest);
  if (!body) {
    // A client that cannot finish sending may never read the answer.
    request.resume();
    throw new Refused(413, `A request may hold at most ${largest} bytes.`);
  }
  const text = decodeText(body) || "{}";
  const excess = jsonLimitExceeded(text);
  if (excess) throw new InputError(`The request's body ${excess}.`);
  try {
    return parseJson(text);
  } catch {
    throw new InputError("The request's body is not JSON.");
  }
}

export function checked<T>(shape: z.ZodType<T>, body: unknown): T {
  const { data, error } = shape.safeParse(body, { error: problemOf });
  const [issue] = error?.issues ?? [];
  if (!issue) return data as T;
  const place = issue.path.length > 0 ? `The field "${issue.path.join(".")}"` : "The request";
  throw new InputError(`${place} ${issue.message}.`);
}

/** The request's receipt, kept apart from those of other senders. */
export function receiptOf(body: unknown, sender: string): { receipt?: string } {
  const { receipt } = body as { receipt?: unknown };
  if (receipt === undefined) return {};
  if (typeof receipt !== "string" || !/^[\w-]{1,64}$/.test(receipt)) {
    throw new InputError("A receipt is 1 to 64 letters, digits or dashes, such as a UUID.");
  }
  return { receipt: `${sender} ${receipt}` };
}

export function writeJson(response: ServerResponse, status: number, body: unknown): void {
  const json = stringifyJson(body);
  // The rest of a body that was refused is not worth reading.
  const closing = status === 413 || status === 401 ? { connection: "close" } : {};
  response.writeHead(status, {
    "content-type": "application/json",
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
    "content-length": Buffer.byteLength(json),
    ...closing,
  });
  response.end(json);
}

export const EVENT_STREAM_HEADERS = {
  "content-type": "text/event-stream",
  "cache-control": "no-store",
  "x-accel-buffering": "no",
};

export function streamSignals(ledger: Ledger, response: ServerResponse): void {
  response.writeHead(200, EVENT_STREAM_HEADERS);
  // Signals carry nothing, so one that is still unread stands for any number more.
  const write = (text: string): unknown => response.writableNeedDrain || response.write(text);
  const signal = (): unknown => write("data: {}\n\n");
  const unsubscribe = ledger.subscribe(signal);
  const timer = setInterval(() => write(":\n\n"), KEEP_ALIVE).unref();
  response.on("close", () => {
    unsubscribe();
    clearInterval(timer);
  });
  signal();
}
