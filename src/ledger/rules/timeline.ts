// A run's timeline: its records and its spans, read as one list of steps.
import { InputError } from "../../errors.js";
import type { RecordBody } from "../entities.js";
import type { Comparison, ContentRef, StepContent, StepEnd, TimelinePage, TimelineStep } from "../traces.js";
import { contentOfRef, keptContents, recordContent, spanContent } from "./contents.js";
import { limitOf } from "./listing.js";
import type { Stored } from "./records.js";
import { type EntryRow, entryOf } from "./run-lists.js";
import { noSuchRun } from "./run-row.js";
import { gapsIn, type StoredSpan } from "./spans.js";
import { all, one, type Transaction, type Work } from "./transaction.js";

/** Each value can be 64 KiB, so a page that carries values is short. */
const MAX_WITH_CONTENT = 200;
const DISABLED: StepContent = { mark: "disabled" };

interface Row {
  /** A record's `seq`, or a span event's `place`. */
  readonly place: number;
  readonly at: number;
  readonly body: string;
}

class Page {
  readonly steps = new Map<string, TimelineStep>();
  readonly ends: StepEnd[] = [];
  readonly comparisons: Comparison[] = [];
  /** The content still to be looked for, by id. */
  readonly wanted = new Map<string, { stub: ContentRef; shown: { id?: string } }>();

  #content(id: string, stub: ContentRef | undefined): StepContent {
    if (stub?.digest === undefined) return stub ?? DISABLED;
    const shown = { mark: stub.mark, id };
    this.wanted.set(id, { stub, shown });
    return shown;
  }

  #end(end: StepEnd): void {
    const step = this.steps.get(end.id);
    if (step) Object.assign(step, end);
    else this.ends.push(end);
  }

  addRecord({ place, at, body: json }: Row): void {
    const body = JSON.parse(json) as Stored<RecordBody>;
    if (body.kind === "action") {
      const { scope, name, parent, node, attempt, decision, observed, cause, rule, reason, review, amounts } = body;
      const id = String(place);
      const input = this.#content(recordContent(place), body.captured);
      const kind = scope === "rag" ? "retriever" : scope;
      const { on, masked, provider, path, asTool, programs } = body;
      const passed = decision === "allow" || observed;
      const status = !passed ? "not-run" : on ? "ok" : undefined;
      // biome-ignore format: one literal is several times faster than spreads, and a page has thousands
      this.steps.set(id, {
        id, kind, name, at, parent, node, attempt, decision, observed, cause, rule, reason, review, amounts, input, status,
        on, masked, provider, path, asTool, programs,
      });
    } else if (body.kind === "outcome") {
      const { action, name, step, similarity, finding } = body;
      if (step !== undefined && (finding || similarity !== undefined)) {
        this.comparisons.push({ id: action === 0 ? undefined : String(action), name, step, similarity, finding });
      }
      if (action === 0) return;
      const { status, ms, usd, taken } = body;
      const estimated = body.estimated || body.inexact === "estimated" || undefined;
      const unpriced = body.inexact === "unpriced" || undefined;
      const usage = body.estimated ? undefined : body.usage;
      const output = this.#content(recordContent(place), body.captured);
      this.#end({ id: String(body.action), status, ms, usage, usd, estimated, unpriced, taken, output });
    }
  }

  addSpan({ place, at, body: json }: Row): void {
    const body = JSON.parse(json) as StoredSpan;
    if (body.type === "begin") {
      const { id, kind, name, parent, node } = body;
      this.steps.set(id, { id, kind, name, at, parent, node, input: this.#content(spanContent(place), body.captured) });
    } else if (body.type === "end") {
      const { id, status, ms, usage } = body;
      this.#end({ id, status, ms, usage, output: this.#content(spanContent(place), body.captured) });
    } else if (body.type === "rule") {
      const { name, parent, result, ms } = body;
      const id = `rule-${place}`;
      this.steps.set(id, {
        id,
        kind: "rule",
        name,
        at,
        parent,
        result,
        ms,
        status: result === "failed" ? "error" : "ok",
      });
    }
  }
}

function positionOf(cursor = "0.0"): [seq: number, place: number] {
  const [, seq, place] = /^(\d{1,15})\.(\d{1,15})$/.exec(cursor) ?? [];
  if (seq === undefined) throw new InputError("`after` must be the `cursor` of an earlier page of this timeline.");
  return [Number(seq), Number(place)];
}

/** The first `limit` of both lists by time, so that a page covers one stretch of the run. Each list keeps its order. */
function firstOf(records: readonly Row[], spans: readonly Row[], limit: number): [Row[], Row[]] {
  let [r, s] = [0, 0];
  while (r + s < Math.min(limit, records.length + spans.length)) {
    if ((records[r]?.at ?? Infinity) <= (spans[s]?.at ?? Infinity)) r++;
    else s++;
  }
  return [records.slice(0, r), spans.slice(0, s)];
}

export function* timeline(
  _: Transaction,
  request: { run: string; after?: string; limit?: number; content?: boolean },
): Work<TimelinePage> {
  const { run: id, content = false } = request;
  const [seq, place] = positionOf(request.after);
  const limit = Math.max(1, Math.min(limitOf(request), content ? MAX_WITH_CONTENT : Infinity));
  const row = yield* one<EntryRow>("SELECT * FROM runs WHERE id = ?", id);
  if (!row) throw noSuchRun(id);
  const laterRecords = yield* all<Row>(
    "SELECT seq AS place, at, body FROM records WHERE run = ? AND seq > ? ORDER BY seq LIMIT ?",
    ...[id, seq, limit + 1],
  );
  const laterSpans = yield* all<Row>(
    "SELECT place, at, body FROM spans WHERE run = ? AND place > ? ORDER BY place LIMIT ?",
    ...[id, place, limit + 1],
  );
  const [records, spans] = firstOf(laterRecords, laterSpans, limit);
  const more = laterRecords.length + laterSpans.length > limit;

  const page = new Page();
  for (const record of records) page.addRecord(record);
  for (const span of spans) page.addSpan(span);
  const kept = yield* keptContents(id, [...page.wanted.keys()], content);
  for (const [key, { stub, shown }] of page.wanted) {
    Object.assign(shown, contentOfRef(stub, kept.get(key)));
    if (!kept.has(key)) delete shown.id;
  }
  return {
    run: entryOf(row),
    steps: [...page.steps.values()].sort((a, b) => a.at - b.at),
    ends: page.ends,
    comparisons: page.comparisons,
    gaps: more ? [] : yield* gapsIn(id, row.started),
    cursor: `${records.at(-1)?.place ?? seq}.${spans.at(-1)?.place ?? place}`,
    more,
  };
}
