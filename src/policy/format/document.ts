import { DEFAULT_LOOPS, type LoopSettings } from "../../loops/settings.js";
import type { Price } from "../../prices/price.js";
import type { ChildLimits, Policy } from "../policy.js";
import { budgets, type WrittenBudget } from "./budgets.js";
import { type Rule, rules } from "./rules.js";
import { choice, duration, text } from "./scalars.js";
import { children, type Effect, effects, loops, prices } from "./settings.js";
import { described, mistake, record, type Schema, type Shape, wrongValue } from "./shape.js";
import { alerts, langfuse, otel } from "./sinks.js";
import { capture, NO_CAPTURE, spans } from "./tracing.js";

/** A policy that has been read and checked, with its defaults filled in. It is plain JSON. */
export interface Document {
  /** The policy's version: a digest of all the rest. */
  readonly digest: string;
  readonly agent: string;
  readonly mode: Policy["mode"];
  readonly ledger: Policy["ledger"];
  readonly rules: readonly Rule[];
  readonly budgets: readonly WrittenBudget[];
  readonly effects: readonly Effect[];
  readonly loops: LoopSettings | false;
  readonly children: ChildLimits;
  readonly reviewExpires: number;
  readonly durableReviewExpires: number;
  readonly prices: Readonly<Record<string, Price>>;
  readonly capture: Policy["capture"];
  readonly spans: Policy["spans"];
  readonly sinks: Policy["sinks"];
}

const REVIEW_EXPIRES = 10 * 60_000;
const DURABLE_REVIEW_EXPIRES = 24 * 3_600_000;

const version: Shape<1> = {
  read(value, path) {
    if (value === 1 || value === "1") return 1;
    throw wrongValue(
      path,
      value,
      "1",
      "It is the format's version, not the policy's. A later one needs a newer killcord.",
    );
  },
  schema: () => ({ enum: [1, "1"] }),
};

const reviews = record(
  {
    expires: described(
      "How long a review stays open. The default is 24h for a run that is suspended meanwhile, and 10m for a call that waits.",
      duration("a duration such as 30m"),
    ),
  },
  { noun: "the review settings", example: "reviews: { expires: 30m }", hints: { timeout: 'Did you mean "expires"?' } },
);

const underRules = 'It belongs under "rules", in an item that starts with "- ".';
const underBudgets = 'It belongs under "budgets", in an item that starts with "- ".';

const FORMAT = record(
  {
    $schema: described("Where an editor finds this schema.", text),
    version: described("The version of the format.", version),
    agent: described("The application's name. The default is the name of the policy's folder.", text),
    mode: described(
      "With observe, killcord records what it would refuse, and lets it run. An operator's stop still works.",
      choice(["enforce", "observe"]),
    ),
    ledger: described("With server, the agent refuses to start without KILLCORD_URL.", choice(["auto", "server"])),
    rules: described("What may run. A tool or MCP call that no allow or review rule matches is denied.", rules),
    budgets: described("Limits on what many calls add up to.", budgets),
    effects: described("Tool calls that must not happen twice.", effects),
    reviews: described("How reviews work.", reviews),
    loops: described("Loop detection, which is on by default.", loops),
    children: described("Caps on runs that are started inside a run.", children),
    prices: described("Prices that add to, or replace, the built-in ones, by a model's name or a glob.", prices),
    capture: described("The content to keep in the log: none (the default), all, or these fields.", capture),
    spans: described(
      "Extra spans for the trace: chain for chain calls, and rule for each rule that is evaluated.",
      spans,
    ),
    alerts: described("Where to send alerts about stops, reviews and other events.", alerts),
    otel: described("Send each run to OpenTelemetry as spans.", otel),
    langfuse: described("Score loops and stops in Langfuse.", langfuse),
  },
  {
    noun: "a policy",
    example: "rules: [{ allow: search_tickets }]",
    hints: {
      name: 'Did you mean "agent"?',
      limits: 'Did you mean "budgets"?',
      ...Object.fromEntries(["allow", "deny", "halt", "when"].map((key) => [key, underRules])),
      ...Object.fromEntries(["calls", "steps", "tokens", "usd", "time", "limit"].map((key) => [key, underBudgets])),
    },
  },
);

export function digestOf(meaning: object): string {
  // An expression counts by its tree alone, so that its spacing does not.
  const json = JSON.stringify(meaning, (_, value) => {
    const part = value?.tree?.op ? value.tree : value;
    return typeof part?.op === "string" ? { ...part, text: undefined } : part;
  });
  return process.getBuiltinModule("node:crypto").createHash("sha256").update(json).digest("hex").slice(0, 16);
}

/** Throws `ShapeError`. `agent` stands in if the policy names none. */
export function readDocument(value: unknown, agent: string): Document {
  if (value === null) throw mistake([], "The policy is empty. Write one with: killcord init");
  const given = FORMAT.read(value, []);
  const meaning = {
    agent: given.agent ?? agent,
    mode: given.mode ?? "enforce",
    ledger: given.ledger ?? "auto",
    rules: given.rules ?? [],
    budgets: given.budgets ?? [],
    effects: given.effects ?? [],
    loops: given.loops ?? DEFAULT_LOOPS,
    children: given.children ?? {},
    reviewExpires: given.reviews?.expires ?? REVIEW_EXPIRES,
    prices: given.prices ?? {},
    capture: given.capture ?? NO_CAPTURE,
    spans: given.spans ?? [],
    sinks: [given.alerts, given.otel, given.langfuse].flatMap((sinks) => sinks ?? []),
  };
  const durableReviewExpires = given.reviews?.expires ?? DURABLE_REVIEW_EXPIRES;
  return { digest: digestOf(meaning), ...meaning, durableReviewExpires };
}

/** What `schema.json` holds. */
export function policySchema(): Schema {
  return { $schema: "http://json-schema.org/draft-07/schema#", title: "killcord policy", ...FORMAT.schema() };
}
