// The spans of one run: the steps that do not pass the gate. Nothing here throws or decides.

import type { OutcomeStatus } from "../ledger/entities.js";
import type { SpanBody, SpanKind, SpanSequence } from "../ledger/traces.js";
import type { Evaluation } from "../policy/async-checks.js";
import { captureFieldsOf, type Field } from "../policy/capture.js";
import type { Usage } from "../prices/price.js";
import { BoundedMap } from "../text/bounded-map.js";
import { clipped } from "../text/clipped.js";
import { newId } from "../text/new-id.js";
import type { Capture } from "./capture.js";
import type { SpanSender } from "./span-sender.js";

/** Past this many open spans the oldest is forgotten, and never ends. */
const MAX_OPEN = 10_000;

export interface SpanStart {
  readonly kind: Exclude<SpanKind, "rule">;
  readonly name: string;
  readonly input?: unknown;
  /** The id of the step that it is part of: a span's, or `String(ticket.id)`. */
  readonly parent?: string;
  readonly node?: string;
  /** For a door that reports late, and so names and times its own spans. An id is never digits alone. */
  readonly id?: string;
  readonly at?: number;
}

export interface SpanOutcome {
  readonly status: OutcomeStatus;
  /** What it returned, or the message of what it threw. */
  readonly output?: unknown;
  readonly usage?: Usage;
}

const isAmount = (value: unknown): value is number => typeof value === "number" && value >= 0 && value <= 1e15;
const rounded = (ms: number): number => Math.round(ms * 1000) / 1000;

/** Usage that is not whole numbers is unknown. */
function reported(usage: Usage | undefined): Usage | undefined {
  const counts = Object.entries(usage ?? {}).filter(
    ([name, count]) => name.endsWith("Tokens") && isAmount(count) && Number.isInteger(count),
  );
  const known: Partial<Usage> = Object.fromEntries(counts);
  return known.inputTokens === undefined || known.outputTokens === undefined ? undefined : (known as Usage);
}

export class Trace {
  readonly #open = new BoundedMap<string, { readonly field: Field; readonly began: number }>(MAX_OPEN);
  readonly #source = newId();
  #sent = 0;
  #finished = false;

  constructor(
    private readonly run: string,
    private readonly capture: Capture,
    private readonly sender: () => SpanSender,
  ) {}

  /** Returns the span's id. */
  begin({ kind, name, input, parent, node, id: given, at }: SpanStart): string {
    const id = given && /\D/.test(given) ? clipped(given) : `${this.#source.slice(0, 8)}-${this.#sent + 1}`;
    const [inward, outward] = captureFieldsOf(kind);
    this.#open.set(id, { field: outward, began: performance.now() });
    const location = { parent: parent ? clipped(parent) : undefined, node: node && clipped(node) };
    this.#post(
      { type: "begin", id, kind, name: clipped(name), ...location, captured: this.capture(inward, input) },
      at,
    );
    return id;
  }

  /** Only a span's first end counts. */
  end(given: string, { status, output, usage }: SpanOutcome): void {
    const id = clipped(given);
    const span = this.#open.get(id);
    if (!span) return;
    this.#open.delete(id);
    const ms = rounded(performance.now() - span.began);
    this.#post({ type: "end", id, status, ms, usage: reported(usage), captured: this.capture(span.field, output) });
  }

  /** The rules that were evaluated for the action whose id is `parent`. */
  rules(parent: string | undefined, evaluations: readonly Evaluation[] = []): void {
    for (const { rule, outcome: result, ms } of evaluations) {
      this.#post({ type: "rule", name: clipped(rule), parent, result, ms: ms && rounded(ms) }, Date.now() - (ms ?? 0));
    }
  }

  /** Ends what is still open when the run does. Returns its last event, if it has had any. */
  finish(): SpanSequence | undefined {
    for (const id of [...this.#open.keys()]) this.end(id, { status: "unknown" });
    this.#finished = true;
    return this.#sent === 0 ? undefined : { source: this.#source, n: this.#sent };
  }

  /** Tries to deliver its spans now. */
  async deliver(): Promise<void> {
    if (this.#sent > 0)
      await this.sender()
        .drain()
        .catch(() => {});
  }

  #post(body: SpanBody, at?: number): void {
    if (this.#finished) return;
    const serial = { run: this.run, source: this.#source, n: ++this.#sent };
    this.sender().post({ ...body, ...serial, at: isAmount(at) ? at : Date.now() });
  }
}
