import { setTimeout as sleep } from "node:timers/promises";
import { InputError } from "../errors.js";
import type { LedgerEvent, LedgerRecord, Selector } from "../ledger/entities.js";
import { isLabelTarget, labelTargets } from "../ledger/label-targets.js";
import type { Ledger } from "../ledger/ledger.js";
import { MAX_LISTED, splitTarget } from "./target.js";

const USUAL_LIMIT = 1000;
const HIGHEST_LIMIT = 1_000_000;
const POLL_MS = 200;

export interface LogQuery extends Partial<Selector> {
  readonly since?: number;
  readonly tool?: string;
  readonly refused?: boolean;
  /** How many of the last records to read. */
  readonly limit?: number;
}

/** An event among the records. Its id starts with `e`, since the two are numbered apart. */
export type LoggedEvent = Omit<LedgerEvent, "id"> & { readonly kind: "event"; readonly id: string };
export type LogEntry = LedgerRecord | LoggedEvent;

/** Reads one target's records in order, with the stops, resets and other events that affect it. */
export class Log {
  /** Whether older records were left out for the limit's sake. */
  truncated = false;
  readonly #ledger: Ledger;
  readonly #query: LogQuery;
  /** The targets above the records read so far: an act on one of them belongs in this log. */
  readonly #above = new Set<string>(["all"]);
  #record = 0;
  #event = 0;

  constructor(ledger: Ledger, query: LogQuery) {
    const { limit = USUAL_LIMIT } = query;
    if (!Number.isInteger(limit) || limit < 1 || limit > HIGHEST_LIMIT) {
      throw new InputError(`The limit must be a whole number from 1 to ${HIGHEST_LIMIT}.`);
    }
    this.#ledger = ledger;
    this.#query = query;
  }

  /** The last entries so far, oldest first. */
  async past(): Promise<LogEntry[]> {
    const { limit = USUAL_LIMIT } = this.#query;
    let records: LedgerRecord[] = [];
    while (records.length <= limit) {
      const wanted = Math.min(MAX_LISTED, limit + 1 - records.length);
      const page = await this.#records({ before: records[0]?.id, limit: wanted });
      records = page.concat(records);
      if (page.length < wanted) break;
    }
    this.truncated = records.length > limit;
    records = records.slice(-limit);
    const [newest] = await this.#ledger.events({});
    this.#event = Math.max(0, (newest?.id ?? 0) - MAX_LISTED);
    const entries = await this.#withEvents(records);
    const first = records[0]?.at ?? 0;
    const isOnTarget = (entry: LoggedEvent) => [undefined, "all", entry.target].includes(this.#query.target);
    return entries.filter(
      (entry) => entry.kind !== "event" || entry.at >= first || (!this.truncated && isOnTarget(entry)),
    );
  }

  /** What comes after `past`, until `signal` aborts. */
  async *follow(signal: AbortSignal): AsyncGenerator<LogEntry[]> {
    while (!signal.aborted) {
      const [newest] = await this.#ledger.records({ limit: 1 });
      const records = await this.#records({ after: this.#record, limit: MAX_LISTED });
      const entries = await this.#withEvents(records);
      if (entries.length > 0) yield entries;
      if (records.length === MAX_LISTED) continue;
      // What the filter passed over need not be searched again.
      this.#record = Math.max(this.#record, newest?.id ?? 0);
      await sleep(POLL_MS);
    }
  }

  #records(page: { after?: number; before?: number; limit: number }): Promise<LedgerRecord[]> {
    const { target, agent, since, tool, refused } = this.#query;
    return this.#ledger.records({ target, agent, since, name: tool, refused, ...page });
  }

  async #withEvents(records: LedgerRecord[]): Promise<LogEntry[]> {
    this.#record = records.at(-1)?.id ?? this.#record;
    if (this.#query.tool !== undefined || this.#query.refused) return records;
    for (const { agent, thread, run } of this.#query.target ? records : []) {
      this.#above.add(`agent:${agent}`).add(`thread:${thread}`).add(`run:${run}`);
    }
    const events = await this.#ledger.events({ after: this.#event, limit: MAX_LISTED });
    this.#event = events.at(-1)?.id ?? this.#event;
    if (events.some(({ target = "" }) => isLabelTarget(target))) await this.#addLabels();
    const entries: LogEntry[] = [];
    const due = events.filter((event) => this.#concerns(event)).reverse();
    const take = (before: number) => {
      for (let event = due.at(-1); event && event.at < before; event = due.at(-1)) {
        entries.push({ ...event, kind: "event", id: `e${event.id}` });
        due.pop();
      }
    };
    for (const record of records) {
      take(record.at);
      entries.push(record);
    }
    take(Infinity);
    return entries;
  }

  /** Records do not carry their run's labels. */
  async #addLabels(): Promise<void> {
    const { target = "all", agent } = this.#query;
    for (const run of target === "all" ? [] : await this.#ledger.runs({ target, agent, limit: MAX_LISTED })) {
      for (const label of labelTargets(run.labels)) this.#above.add(label);
    }
  }

  #concerns(event: LedgerEvent): boolean {
    const { target = "all", agent, since = 0 } = this.#query;
    // A loop's finding and a review's opening are in the records already.
    if (event.at < since || event.type === "loop" || event.type === "review") return false;
    const { kind, name } = splitTarget(target);
    if (kind === "all") return true;
    const owner = kind === "agent" ? name : agent;
    if (owner !== undefined && event.agent !== undefined && event.agent !== owner) return false;
    const eventTarget = event.target ?? (event.run ? `run:${event.run}` : `agent:${event.agent}`);
    const isOwn = kind !== "label" && event[kind] === name;
    return isOwn || eventTarget === target || this.#above.has(eventTarget);
  }
}
