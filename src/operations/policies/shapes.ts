// What is asked of a draft, and what comes of it. They load zod, so only a server imports more than their types.
import { z } from "zod";
import { count, labelsOf, name, placement, scope } from "../../ledger/shapes/index.js";

const text = z.string();
const anything = z.unknown().optional();
const verdict = z.enum(["allow", "mask", "review", "deny", "halt"]);

export const sample = z.object({
  ...{ scope: scope.default("tool"), name, node: name.optional(), agent: name.optional() },
  ...{ args: anything, state: anything, result: anything.describe("Judged too, if the call is allowed.") },
  labels: labelsOf(text).optional(),
  called: z.array(name).max(1000).optional().describe("The tools called before it."),
  user: z.array(text).max(100).optional().describe("What the user has said."),
});

export const draftCheck = z.object({
  errors: z.array(z.object({ line: count, message: text })),
  warnings: z.array(text),
  digest: text.optional().describe("Absent if there are errors."),
});

export const historyQuery = z.object({
  agent: name.optional(),
  node: name.optional().describe("As an assignment names it."),
  ...placement.pick({ scopes: true, names: true }).shape,
  since: count.optional(),
});

const change = z.object({
  ...{ id: text, run: text, step: text.describe("Its id in the run's timeline.") },
  ...{ at: count, scope, name: text, args: anything },
  ...{ was: verdict, now: verdict, rule: text.optional(), reason: text.optional() },
  on: z.literal("result").optional().describe("The change is to the call's result. The call itself would still run."),
});

export const history = z.object({
  ...{ runs: count, actions: count, changed: count },
  changes: z.array(change).describe("The first 1,000."),
  complete: z.boolean().describe("False if it stopped early, at 50,000 actions or after a minute."),
  unjudged: count.describe("Actions whose rules need something that was not captured, or a check that failed."),
  reasons: z.array(z.object({ reason: text, actions: count })).describe("Why those could not be judged."),
});
