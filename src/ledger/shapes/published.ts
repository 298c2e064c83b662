// Published policies, and what decision memory is asked.

import { z } from "zod";
import { LONGEST_TEXT } from "../../policy/published/draft.js";
import { count, name, plain, scope } from "./fields.js";

export const policyText = z.string().max(LONGEST_TEXT);
export const agents = z
  .string()
  .max(512)
  .regex(/^(all|agent:[^\0]+)$/, "must be all or agent:NAME") as z.ZodType<"all" | `agent:${string}`>;
export const publishRequest = z.object({
  name,
  /** Without it, the latest version stays. */
  text: policyText.optional(),
  /** The latest version that the author saw, or 0 for a new policy. If another has come since, nothing is stored. */
  base: count.optional(),
  /** `null` takes it out of its group. */
  group: name.nullable().optional(),
  /** The group that the author saw, or `null` for none. If it is in a third group now, nothing is stored. */
  baseGroup: name.nullable().optional(),
  /** The same, for whom it is mandatory. */
  baseMandatory: agents.nullable().optional(),
});
export const placement = z.strictObject({
  policy: name,
  version: count.optional(),
  scopes: z.array(scope).max(5).optional(),
  names: z.array(name).max(100).optional(),
});
export const assignRequest = z.object({
  agent: name.optional(),
  node: name.optional().describe("A path, such as `billing:tools`, or `*:NAME` for every node of that name."),
  policies: z.array(placement).max(100),
  without: z.array(name).max(100).optional(),
  /** The revision that the author saw, or 0 if there was none. If another has come since, nothing is stored. */
  base: count.optional(),
});

/** An action, taken apart so that the ledger can compare it with examples. Each string but `rule` is a fingerprint. */
export const recall = z.object({
  rule: plain(2000),
  /** What the rule asks. An example of a rule that has since been edited answers another question. */
  question: name,
  /** All but its amounts and its text, with the run's labels. */
  rest: name,
  text: name,
  /** The part of its text that an approval needs word for word. */
  pinned: name,
  /** Memory may approve it. */
  approve: z.boolean(),
  /** How alike its text must be to an example's. */
  similarity: z.number().min(0.5).max(1),
  amounts: z.array(z.number().min(0)).max(1000),
  /** Its text by a model: signed bytes. */
  embedding: z.object({ model: name, vector: z.base64().max(11_000) }).optional(),
});

const declared = z.object({ name, version: name, description: z.string().max(2000).optional() });
export const declareRequest = z.object({ run: name, predicates: z.array(declared).max(1000) });

const head = z.object({
  name: z.string(),
  version: count,
  digest: z.string(),
  by: z.string(),
  note: z.string().optional(),
  at: count,
});
export const policy = head.extend({ group: z.string().optional(), mandatory: agents.optional() });
export const policyVersion = head.extend({ text: z.string() });
const point = assignRequest.pick({ agent: true, node: true });
export const assignment = point.extend({
  revision: count,
  policies: z.array(placement),
  without: z.array(name),
  by: z.string(),
  at: count,
});
export const binding = z.object({
  ...placement.shape,
  version: count,
  digest: z.string(),
  from: z.enum(["mandatory", "all", "agent", "node"]),
  observe: z.boolean(),
  node: name.optional().describe("Every node of this name, unless `byPath`."),
  byPath: z.literal(true).optional(),
  exceptNodes: z.array(name).optional().describe("The names of the nodes that are exempt, at any depth."),
  exceptPaths: z.array(name).optional().describe("The paths of the nodes that are exempt, with all inside them."),
});
/** A predicate that an app has declared, and when it last did. Its code stays in the app. */
export const predicate = declared.extend({ agent: name, seen: count });
