// Who may make each of the ledger's requests about decision memory.
import { z } from "zod";
import type { MemoryRequests } from "../ledger/memory.js";
import type { OperatorRow } from "./operator-requests.js";
import { count, name, reason } from "./shapes.js";

const text = z.string();
const decided = z.object({
  id: text,
  approved: z.boolean(),
  args: z.unknown(),
  by: text,
  note: text.optional(),
  at: count,
});
const example = decided.extend({ agent: text, node: text.optional(), scope: text, name: text, rule: text });

export const MEMORY_TABLE: { readonly [K in keyof MemoryRequests]: OperatorRow<K> } = {
  likeDecisions: {
    role: "viewer",
    summary: "What people decided before under a review's rule, the most alike first",
    input: z.object({ review: name, limit: count.optional() }),
    output: z.array(
      decided.extend({ likeness: z.enum(["same", "alike", "other"]), similarity: z.number().optional() }),
    ),
  },
  examples: {
    role: "viewer",
    summary: "The examples in decision memory, newest first. `before` is the last id of the page before",
    input: z.object({ agent: name, rule: name, id: name, before: name, limit: count }).partial(),
    output: z.array(example),
  },
  forget: {
    role: "operator",
    summary: "Delete an example from decision memory",
    input: z.object({ id: name, reason }),
    output: example,
  },
};
