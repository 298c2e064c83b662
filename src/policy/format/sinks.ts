// A policy's alerts and exporters. No message here shows a value, which may be a secret.
import { ALERT_TOPICS, type AlertSink, type LangfuseSink, type OtelSink, type Sink, variableIn } from "../sinks.js";
import { choice, onOrOff, orOff, orOn } from "./scalars.js";
import { branch, described, list, mistake, oneOrMore, record, refined, type Shape, wrongValue } from "./shape.js";

const USUAL_TOPICS = ["stop", "pause", "warn", "review", "expire", "void", "revoke"] as const;
const MAX_ALERTS = 20;

const VARIABLE = "\\$([A-Za-z_]\\w*|\\{[A-Za-z_]\\w*\\})";

function setting(wanted: string, pattern: string): Shape<string> {
  const whole = `^(${VARIABLE}|${pattern})$`;
  return {
    read(value, path) {
      if (typeof value === "string" && new RegExp(whole).test(value)) return value;
      throw mistake(path, `This must be ${wanted}, or an environment variable's name, such as $NAME.`);
    },
    schema: () => ({ type: "string", pattern: whole }),
  };
}

const url = refined(setting("an http or https address", "https?://\\S+"), (text, path) => {
  if (variableIn(text) || (URL.canParse(text) && !/\$(\{|[A-Z_]{2})/.test(text))) return text;
  throw mistake(path, "This is no valid address. A variable must hold all of it, as in: url: $SLACK_URL");
});
const secret = setting("text", "[^$].*");

const alert = refined(
  record(
    {
      url: described("Where to post it. $NAME reads an environment variable.", url),
      on: described(`The events to send. The default is ${USUAL_TOPICS.join(", ")}.`, oneOrMore(choice(ALERT_TOPICS))),
      format: described(
        "The default is json, or the one for Slack's or ntfy's host.",
        choice(["json", "slack", "text"]),
      ),
      secret: described("A secret to sign each request with, in the Standard Webhooks format.", secret),
    },
    { noun: "an alert", example: "- { url: $SLACK_URL, on: [stop, review] }", hints: { events: 'Did you mean "on"?' } },
  ),
  ({ url, on = USUAL_TOPICS, format, secret }, path): AlertSink => {
    if (!url) throw mistake(path, "An alert needs a url. Add one, as in: url: $SLACK_URL");
    return { kind: "alert", url, on, format, secret };
  },
  () => ({ required: ["url"] }),
);

const bareAlert = refined(url, (url): AlertSink => ({ kind: "alert", url, on: USUAL_TOPICS }));

/** Shapes would quote a text that stands where a list or a set of keys should. */
function unquoted<T>(shape: Shape<T>, example: string): Shape<T> {
  return {
    read(value, path) {
      if (typeof value === "string" && /[/$]/.test(value)) throw mistake(path, `Write it like this: ${example}`);
      return shape.read(value, path);
    },
    schema: shape.schema,
  };
}

export const alerts: Shape<Sink[]> = refined(
  unquoted(list(branch((value) => typeof value === "string", bareAlert, alert)), "alerts: [{ url: $SLACK_URL }]"),
  (given, path) => {
    if (given.length > MAX_ALERTS) throw wrongValue(path, given.length, `a list of at most ${MAX_ALERTS}`);
    return given;
  },
  () => ({ maxItems: MAX_ALERTS }),
);

function exporter<Settings extends object>(example: string, settings: Shape<Settings>) {
  return refined(unquoted(orOff(orOn(settings)), example), (given): Partial<Settings>[] =>
    given === false ? [] : [given === true ? {} : given],
  );
}

const OTEL = "otel: true, or otel: { url: $OTLP_URL }";

export const otel: Shape<Sink[]> = refined(
  exporter(
    OTEL,
    record(
      {
        url: described("An OTLP/HTTP traces endpoint. The default is what the OTEL_* variables say.", url),
        headers: described("Headers for it, as name=value,name=value.", secret),
      },
      { noun: "the OpenTelemetry settings", example: OTEL },
    ),
  ),
  (given) => given.map((settings): OtelSink => ({ kind: "otel", ...settings })),
);

const LANGFUSE = "langfuse: true, or langfuse: { url: $LANGFUSE_URL, checks: true }";

export const langfuse: Shape<Sink[]> = refined(
  exporter(
    LANGFUSE,
    record(
      {
        url: described("Its address. The default is LANGFUSE_BASE_URL, or else Langfuse's cloud.", url),
        checks: described("Also score each step that loop detection compares.", onOrOff),
      },
      { noun: "the Langfuse settings", example: LANGFUSE },
    ),
  ),
  (given) => given.map((settings): LangfuseSink => ({ kind: "langfuse", ...settings })),
);
