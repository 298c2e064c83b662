// The caller's own trace, in the form of the W3C's `traceparent` header.

/** Where every copy of @opentelemetry/api keeps what was registered, and the key of the active span in a context. */
const API = Symbol.for("opentelemetry.js.api.1");
const SPAN = Symbol.for("OpenTelemetry Context Key SPAN");

interface Registered {
  readonly context?: { active(): { getValue(key: symbol): unknown } };
}

interface Span {
  spanContext(): { readonly traceId: string; readonly spanId: string; readonly traceFlags: number };
}

export interface TraceContext {
  readonly traceId: string;
  readonly spanId: string;
  readonly sampled: boolean;
}

export function parseTraceparent(text: unknown): TraceContext | undefined {
  const [, traceId, spanId, flags] =
    /^00-(?!0{32})([\da-f]{32})-(?!0{16})([\da-f]{16})-([\da-f]{2})$/.exec(String(text)) ?? [];
  return traceId && spanId && flags ? { traceId, spanId, sampled: (Number.parseInt(flags, 16) & 1) === 1 } : undefined;
}

/** That of the span which is active in the app's OpenTelemetry, or else `inherited` if it is one. */
export function callersTraceparent(inherited: string | undefined): string | undefined {
  const span = (globalThis as { [API]?: Registered })[API]?.context?.active().getValue(SPAN) as Span | undefined;
  const active = span?.spanContext();
  const text = active ? `00-${active.traceId}-${active.spanId}-0${active.traceFlags & 1}` : inherited;
  return text && parseTraceparent(text) ? text : undefined;
}
