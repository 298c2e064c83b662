// What an agent may send. A client is trusted about its verdicts and amounts, but no amount can lower a total.

import { z } from "zod";
import type { Cause } from "../../decision.js";
import { type LoopSettings, THRESHOLDS } from "../../loops/settings.js";
import type { Sketch } from "../../loops/sketch.js";
import { INEXACT } from "../../prices/cost.js";
import {
  cause,
  count,
  details,
  flag,
  labelsOf,
  level,
  measure,
  name,
  plain,
  scope,
  sentence,
  status,
  usage,
} from "./fields.js";
import { recall } from "./published.js";
import { content, serial } from "./traces.js";

const amount = z.number().min(0).max(1e300);

const per = z.enum(["run", "thread", "agent", "all"]);
const window = z.union([z.number().positive(), z.enum(["day", "month"])]);
// Not `operator`: only an operator's own request may say so.
export const agentGrounds = z.object({
  cause: cause.exclude(["operator"]) as z.ZodType<Cause>,
  rule: plain(2000).optional(),
  reason: sentence,
});

const budget = z.object({
  id: plain(2000),
  base: plain(2000).optional(),
  family: plain(2000).optional(),
  measure,
  limit: amount,
  tools: z.array(name).max(1000).optional(),
  sum: sentence.optional(),
  per,
  by: sentence.optional(),
  when: sentence.optional(),
  window: window.optional(),
  then: z.enum(["deny", "review", "revoke", "pause", "stop", "kill"]),
  warn: z.number().min(0).max(1).optional(),
  flag: flag,
});

const thresholds = z.object(
  Object.fromEntries(Object.keys(THRESHOLDS).map((key) => [key, z.union([amount, z.literal(false)])])),
);
// An agent of an earlier release knows fewer thresholds.
const loops = thresholds.partial().extend({
  judge: z.object({ provider: name, model: name }).optional(),
  then: level,
  ignore: z.array(name).max(1000),
  tools: z.record(name, thresholds.partial()),
}) as unknown as z.ZodType<LoopSettings>;
const signs = z.object({
  trait: plain(100).optional(),
  seconds: z.number().min(0).max(86_400).optional(),
  files: plain(100).optional(),
});
const part = z.string().max(1000);
const sketch = z.tuple([z.enum(["calls", "talk", "states"]), plain(1000), part], z.union([part, signs]));

export const charge = z.object({
  budget: count,
  group: plain(256),
  /** Ignored for `time`, which the ledger measures itself. */
  amount,
  /** Makes `amount` an estimate, which the ledger may lower this far when less is left. */
  floor: amount.optional(),
  /** What the estimate is likely to need at most. It is then given only a part of what is left, but no less than this. */
  enough: amount.optional(),
  /** Why the amount or the group cannot be known. */
  invalid: sentence.optional(),
  /** For `time`: when the run's process could not run, which is not charged. */
  sleeps: z
    .array(z.object({ ms: amount, ago: amount }))
    .max(1000)
    .optional(),
});
const charges = z.array(charge).max(10_000);
const json = z.string().refine(isJson, "must be JSON");

export const settlement = z.object({
  /** The action's `seq`, the `call` that it was claimed with, or 0 for a step that was no action. */
  action: z.union([count, plain(512)]),
  name: plain(512),
  status,
  ms: z.number().optional(),
  usage: usage.optional(),
  usd: count.optional(),
  /** An effect's result. */
  result: json.optional(),
  /** In a replay, loop detection goes by this time, in milliseconds since 1970. */
  recordedTime: amount.optional(),
  sketch: (sketch as unknown as z.ZodType<Sketch>).optional(),
  estimated: flag,
  inexact: z.enum(INEXACT).optional(),
  captured: content.optional(),
  /** An earlier try had no answer, and may have arrived. */
  again: flag,
  /** The call was cut off and its tool has yet to answer, so `not-run` may still follow this `unknown`. */
  provisional: flag,
});
/** `path` is the node's path, where that is more than its name. */
const nodePlace = { node: plain(512).optional(), path: plain(512).optional() };

/** What an action's record says of it. */
const action = z.object({
  name: plain(512),
  ...nodePlace,
  fingerprint: name,
  /** The id of the step that it is part of. */
  parent: name.optional(),
  attempt: count.optional(),
  captured: content.optional(),
});

/** A node that has begun with only a look at the latches, and has no record yet. */
export const deferredNode = z.object({
  /** Stands for its record's number in this request's `parent` and `action` fields. */
  id: name,
  /** No node was admitted between the run's record of this number and this node. */
  after: count,
  /** How many milliseconds ago it began. */
  ago: count,
  ...action.shape,
});

/** What is sent along with a request, to save a transaction each. */
export const backlog = {
  settled: z.array(settlement).max(1000).optional(),
  deferred: deferredNode.optional(),
  /** The run defers what it can, and needs a `BacklogAnswer`. */
  defers: flag,
};

/** A node that the run is in, or that it `left` so many milliseconds ago. */
export const nodeVisit = z.object({ ...nodePlace, left: count });
const visits = z.array(nodeVisit).max(500).optional();

/** A run's heartbeat. */
export const pulse = z.object({
  run: name,
  /** Its `time` budgets. */
  charges,
  visits,
  /** The number of the last action that `visits` takes into account. Absent if the run is not sure of it. */
  seen: count.optional(),
  ...backlog,
});

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

export const opening = z.object({
  /** An id that is already there joins that run, as each call of a hook joins its session's. */
  id: name,
  agent: name,
  thread: name.optional(),
  parent: name.optional(),
  door: name,
  labels: labelsOf(z.string().max(512)),
  terms: z.object({
    policy: name,
    observe: z.boolean(),
    budgets: z.array(budget).max(1000),
    children: z.object({ depth: count.optional(), fanout: count.optional() }),
    loops: loops.optional(),
    reviewExpires: count,
    /** The same, for a review that suspends its run. */
    durableReviewExpires: count.optional(),
    /** The version of each rule that can ask for a review, by its id. */
    reviewRules: z.record(plain(2000), name).optional(),
    /** The digest of the run's graph. */
    topology: name.optional(),
    /** Record how like the steps before it each step is. */
    measures: z.boolean().optional(),
  }),
  process: z.object({ host: plain(512), space: plain(512), pid: z.int().min(1), started: plain(512) }).optional(),
  /** The path of the parent's node that starts it. */
  path: nodePlace.path,
  /** The run is lost after this long without a heartbeat, unless its process is seen to be alive. */
  lease: count,
  details,
  readsUser: z.boolean(),
  /** It is the first run under this policy in its process. */
  first: flag,
  /** How many of the user's messages to answer with. The default is all. */
  newestWords: count.optional(),
});

const objection = agentGrounds.extend({ kind: z.enum(["deny", "review", "halt"]) });

/** What the published policies say of an action. `policy` is a place in `ActivePolicies.policies`. */
export const publishedVerdicts = z.object({
  stamp: name,
  objections: z.array(objection.extend({ policy: count })).max(2500),
  /** A mandatory policy makes the action an effect. */
  effect: flag,
});

export const claim = action.extend({
  run: name,
  /** The version of the policy that gave the verdict. */
  policy: name,
  scope,
  asTool: flag,
  visits,
  /** The door's own id for the call, when another process will settle it. */
  call: plain(512).optional(),
  /** What loop detection knows of a call before it runs. */
  marks: plain(1000).optional(),
  verdict: z.discriminatedUnion("kind", [
    z.object({ kind: z.literal("allow"), rule: plain(2000).optional() }),
    objection,
  ]),
  published: publishedVerdicts.optional(),
  /** The claim is for the release of an action's result. It is charged nothing, and needs no grant. */
  on: z.literal("result").optional(),
  /** Something in that result was masked. */
  masked: flag,
  /** The verdict rests on a check that may answer otherwise each time, so an earlier review of the action holds. */
  wavering: flag,
  /** How many called tools the rules knew of, if they asked. The verdict is stale once there are more. */
  called: count.optional(),
  charges,
  effect: z.object({ fingerprint: name, per, window: window.optional(), checkpoint: name.optional() }).optional(),
  /** The arguments, for a reviewer. Sent only once a review is known to be needed. */
  content: json.optional(),
  provider: plain(512).optional(),
  programs: z.array(plain(64)).max(10).optional(),
  /** Sent with the content, when the rule that asks for the review has a memory. */
  recall: recall.optional(),
  /** The thread has had a review, which may be of this call. */
  reviewed: flag,
  /** A review would suspend the run, and keep no process waiting. */
  durable: flag,
  /** The framework's checkpoint that a reviewed action runs from. */
  checkpoint: name.optional(),
  /** The door can run the call with other arguments. */
  editable: flag,
  /** The review in which a person wrote these arguments. */
  edit: name.optional(),
  /** The review that this action has been waiting for. */
  awaited: name.optional(),
  /** The newest of the run's records that the gate has been told of. A ledger that lacks it was put back from a copy. */
  seen: count.optional(),
  /** The same model call, as a run below this one had it admitted. What the two share is charged once. */
  takes: z.object({ run: name, action: count }).optional(),
  /** The caller will wait no longer: refuse instead of answering `wait`. */
  impatient: z.boolean().optional(),
  ...backlog,
});

export const userWords = z.object({
  run: name,
  said: z.array(plain(20_000_000)).max(100_000),
  fresh: z.boolean(),
  recordedTime: amount.optional(),
  message: z
    .object({ text: plain(100), kind: z.enum(["rejection", "question", "other"]), answer: plain(100).optional() })
    .optional(),
  input: name.optional(),
  /** The thread has had a review. */
  reviewed: flag,
});

export const ending = pulse.extend({
  lastSpan: serial.optional(),
  /** The thread has had a review. */
  reviewed: flag,
  state: z.enum(["completed", "failed", "paused", "blocked", "halted"]),
  grounds: agentGrounds.extend({ cause }).optional(),
});
