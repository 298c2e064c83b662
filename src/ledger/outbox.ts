// What waits to be sent to alerts' receivers and to exporters. The ledger knows a sink only by a digest.
import type { Topic } from "../policy/sinks.js";
import type { LedgerEvent, RunEntry } from "./entities.js";

export type Notice = Omit<LedgerEvent, "id" | "at" | "type" | "reason"> &
  Partial<Pick<RunEntry, "state" | "steps" | "refused" | "tokens" | "usd">> & {
    readonly type: Topic;
    readonly reason?: string;
  };

export interface Letter {
  /** The same at every try. */
  readonly id: string;
  readonly at: number;
  /** How many times it has been taken before. */
  readonly tries: number;
  readonly notice: Notice;
}

/** Without an `agent`, which only a process with the database itself can leave out, each is about all agents. */
export interface OutboxRequests {
  /** From now, and for a day, a letter is kept for the sink about each of its topics. */
  enlist(request: { agent?: string; sink: string; on: readonly Topic[] }): null;
  /**
   * Takes the letters that are due, oldest first. No other sender gets them for a while.
   * `waiting` counts the rest, and `due` says whether any of those could be taken.
   */
  collect(request: { agent?: string; sink: string; limit: number }): {
    letters: Letter[];
    waiting: number;
    due: boolean;
  };
  /** Drops the letters, or with `retry` makes them due again after so many milliseconds. */
  dispose(request: { agent?: string; sink: string; ids: readonly string[]; retry?: number }): null;
}
