// The values that requests are made of.
import { z } from "zod";
import { SCOPES } from "../../decision.js";
import type { Numeric } from "../../policy/cel/numbers.js";
import { kindOf } from "../../policy/cel/values.js";
import { ALERT_TOPICS } from "../../policy/sinks.js";
import type { Usage } from "../../prices/price.js";
import type { LabelTarget, Target } from "../entities.js";
import { isLabelTarget, LONGEST_TARGET, normalizeLabel } from "../label-targets.js";

type DeepReadonly<T> = unknown extends T ? T : T extends object ? { readonly [K in keyof T]: DeepReadonly<T[K]> } : T;

/** The type of what fits a shape. Take the shape with `import type`, so that zod is not loaded. */
export type Shaped<Shape> = DeepReadonly<z.output<Shape>>;

export const plain = (longest: number) =>
  z
    .string()
    .max(longest)
    .regex(/^[^\0]*$/, "must hold no NUL");
export const shortText = plain(512);
export const name = shortText.min(1);
export const sentence = z.string().max(20_000);
export const count = z.int().min(0).max(1e15);

/** To JSON Schema, a bigint is a number like any other. */
const anyNumber = z.custom<Numeric>((value) => kindOf(value) === "number").meta({ type: "number" });
export const labelsOf = (text: z.ZodString) => z.record(z.string(), z.union([text, anyNumber, z.boolean()]));

export const scope = z.enum(SCOPES);
export const level = z.enum(["pause", "stop", "kill"]);
export const cause = z.enum([
  ...(["rule", "grant", "budget", "effect", "review", "loop"] as const),
  ...(["children", "operator", "timeout", "stall", "memory", "unavailable"] as const),
]);
export const measure = z.enum(["calls", "steps", "tokens", "usd", "time", "sum"]);
export const status = z.enum(["ok", "error", "unknown", "not-run"]);
export const spanKind = z.enum(["model", "tool", "retriever", "chain"]);
export const usage = z.object({ inputTokens: count, outputTokens: count }).catchall(count) as z.ZodType<Usage>;
export const flag = z.literal(true).optional();
export const details = z.record(z.string(), z.unknown());
export const tools = z.array(name).max(1000);

export const nothing = z.object({});
export const reason = plain(2000).optional();
const targetText = z
  .string()
  .overwrite((text) => (isLabelTarget(text) ? normalizeLabel(text) : text))
  .max(LONGEST_TARGET);
export const target = targetText.regex(
  /^(all|(agent|thread|run):[^\0]+|label:[^=\0]+=[^\0]+)$/,
  "must be all, agent:NAME, thread:ID, run:ID or label:KEY=VALUE",
) as z.ZodType<Target>;
export const labelTarget = targetText.regex(
  /^label:[^=\0]+=[^\0]+$/,
  "must be label:KEY=VALUE",
) as z.ZodType<LabelTarget>;
/** Whose grant it is: an agent's, a label's, or with both, the label's for that agent alone. */
export const grantee = z.object({ agent: name.optional(), target: labelTarget.optional() });
export const selector = z.object({ target, agent: name.optional() });
export const listing = selector.partial().extend({ limit: count.optional() });
export const ofAgent = z.object({ agent: name.optional() });

/** An agent must name itself to the outbox: with no agent, a request would be about all of them. */
export const sink = z.object({ agent: name, sink: name });
export const topic = z.enum([...ALERT_TOPICS, "trace"]);
