import { InputError, messageOf } from "../errors.js";
import type { Run } from "../gate/run.js";
import type { Usage } from "../prices/price.js";
import type { SpanStart } from "../traces/trace.js";

export type SpanKind = "model" | "tool" | "retriever" | "chain";

const KINDS: readonly SpanKind[] = ["model", "tool", "retriever", "chain"];

/** What a span's function is handed. */
export interface SpanCall {
  /** Aborts when the run is stopped. */
  readonly signal: AbortSignal;
  /** Reports the provider's count, for the trace. The last report holds. With none, the usage is unknown. */
  used(usage: Usage): void;
}

export async function span<T>(run: Run, start: SpanStart, fn: (call: SpanCall) => T | Promise<T>): Promise<T> {
  if (!KINDS.includes(start.kind)) throw new InputError(`run.span needs a kind first: ${KINDS.join(", ")}.`);
  if (typeof start.name !== "string" || start.name === "") throw new InputError("run.span needs a name second.");
  if (typeof fn !== "function")
    throw new InputError("run.span needs a function last: run.span(kind, name, input, fn).");
  if (run.halted) throw run.halted;
  const id = run.trace.begin({ ...start, parent: run.step });
  let usage: Usage | undefined;
  const used = (counted: Usage): void => {
    usage = counted;
  };
  try {
    const output = await run.enter(() => fn({ signal: run.signal, used }), id);
    run.trace.end(id, { status: "ok", output, usage });
    return output;
  } catch (error) {
    run.trace.end(id, { status: run.halted ? "unknown" : "error", output: messageOf(error), usage });
    throw error;
  }
}
