import type { ClientRequest } from "node:http";
import type { Latch } from "../entities.js";
import type { Endpoint } from "./endpoint.js";
import { KEEP_ALIVE, PREFIX, SIGNALS } from "./protocol.js";

/** While the stream is down, listeners are called this often instead, and it is tried again. */
const RETRY = 1000;
/** A run that ends sooner, as a hook's does, never opens the stream. */
const CONNECT_DELAY = 25;

const LONGEST_SILENCE = 2.5 * KEEP_ALIVE;
const MAX_SIGNAL_LENGTH = 64 * 1024;

/** A signal that cannot be read still says that something changed. */
function latchIn(json: string): Latch | undefined {
  try {
    return (JSON.parse(json) as { latch?: Latch }).latch;
  } catch {
    return undefined;
  }
}

/** Follows a server's signals. It keeps no process alive. */
export class Signals {
  readonly #listeners = new Set<(latch?: Latch) => void>();
  #stream: ClientRequest | undefined;
  #timer: NodeJS.Timeout | undefined;
  #heardAt = 0;

  constructor(private readonly endpoint: Endpoint) {}

  subscribe(listener: (latch?: Latch) => void): () => void {
    this.#listeners.add(listener);
    if (!this.#stream) this.#timer ??= setTimeout(() => this.#connect(), CONNECT_DELAY).unref();
    return () => {
      this.#listeners.delete(listener);
      if (this.#listeners.size === 0) this.close();
    };
  }

  /** Timers may stand still while a serverless function is frozen, so this goes by the wall clock. */
  reconnectIfSilent(): void {
    const stale = this.#stream;
    if (!stale || Date.now() - this.#heardAt < LONGEST_SILENCE) return;
    this.#connect();
    stale.destroy();
  }

  #notify(latch?: Latch): void {
    for (const listener of [...this.#listeners]) listener(latch);
  }

  #connect(): void {
    this.#timer = undefined;
    this.#heardAt = Date.now();
    const stream = this.endpoint.begin("GET", PREFIX + SIGNALS, (response) => {
      if (response.statusCode !== 200) return void stream.destroy();
      // The server begins with a signal, for what was missed. A comment, which starts with a colon, only shows life.
      let unfinished = "";
      response.setEncoding("utf8").on("error", () => {});
      response.on("data", (text: string) => {
        this.#heardAt = Date.now();
        const lines = (unfinished + text).split("\n");
        unfinished = (lines.pop() as string).slice(0, MAX_SIGNAL_LENGTH);
        for (const line of lines) if (line.startsWith("data:")) this.#notify(latchIn(line.slice("data:".length)));
      });
    });
    this.#stream = stream;
    stream.on("socket", (socket) => socket.unref()).on("error", () => {});
    stream.setTimeout(LONGEST_SILENCE, () => stream.destroy());
    stream.on("close", () => {
      if (this.#stream !== stream) return;
      this.#stream = undefined;
      this.#timer = setTimeout(() => this.#connect(), RETRY * (0.5 + Math.random())).unref();
      this.#notify();
    });
    stream.end();
  }

  close(): void {
    this.#listeners.clear();
    clearTimeout(this.#timer);
    const stream = this.#stream;
    this.#stream = this.#timer = undefined;
    stream?.destroy();
  }
}
