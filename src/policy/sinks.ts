// Where a policy sends news. A text that starts with `$` names an environment variable, which the sender reads.

export const ALERT_TOPICS = [
  "stop",
  "pause",
  "warn",
  "review",
  "expire",
  "void",
  "revoke",
  "loop",
  "reset",
  "end",
] as const;

/** `trace` is the end of any run, a child's too. */
export type Topic = (typeof ALERT_TOPICS)[number] | "trace";

export type AlertFormat = "json" | "slack" | "text";

export interface AlertSink {
  readonly kind: "alert";
  readonly url: string;
  readonly on: readonly Topic[];
  readonly format?: AlertFormat;
  readonly secret?: string;
}

export interface OtelSink {
  readonly kind: "otel";
  readonly url?: string;
  readonly headers?: string;
}

export interface LangfuseSink {
  readonly kind: "langfuse";
  readonly url?: string;
  /** Score every step that loop detection compared. */
  readonly checks?: boolean;
}

export type Sink = AlertSink | OtelSink | LangfuseSink;

/** The name in `$NAME` or `${NAME}`. */
export const variableIn = (text: string): string | undefined =>
  /^\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})$/.exec(text)?.slice(1).join("");

/** The first setting that is written out, and so may be a secret. */
export function literalIn(sinks: readonly Sink[]): string | undefined {
  const settings = sinks.flatMap((sink) => Object.entries(sink).filter(([key]) => /^(url|secret|headers)$/.test(key)));
  return settings.map(([, text]) => text as string | undefined).find((text) => text && !variableIn(text));
}
