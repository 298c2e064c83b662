// Every request that a ledger answers. The `Ledger` interface, a store's methods, the HTTP client and the server's routes
// all follow from these two tables. Each request is one transaction, from plain JSON to plain JSON.
import type { ZodType } from "zod";
import type { Role } from "./keys.js";
import { admit } from "./rules/admit.js";
import { dismiss, unconfirmed } from "./rules/confirmations.js";
import { heartbeat, listConnections } from "./rules/connections.js";
import { readContent } from "./rules/contents.js";
import { abandon, listEffects, resolve } from "./rules/effects.js";
import { listEvents } from "./rules/events.js";
import { grant, listGrants, revoke } from "./rules/grants.js";
import { findWords, hear } from "./rules/history.js";
import { keepNote, keptNotes } from "./rules/kept-notes.js";
import { forget, likeDecisions, listExamples } from "./rules/memory/examples.js";
import { collect, dispose, enlist } from "./rules/outbox.js";
import { assign } from "./rules/published/assign.js";
import { listAssignments, listBindings } from "./rules/published/bindings.js";
import { listPolicies, listPolicyVersions, mandate, publish } from "./rules/published/catalogue.js";
import { declare, listPredicates } from "./rules/published/predicates.js";
import { recheck } from "./rules/recheck.js";
import { prune } from "./rules/retention/prune.js";
import { decide, listReviews } from "./rules/reviews/decide.js";
import { rejudgeReviews } from "./rules/reviews/deploys.js";
import { recordRollback } from "./rules/rollbacks.js";
import { find, listRecords, listRuns } from "./rules/run-lists.js";
import { endRun, note, openRun, pulse, standing, trip } from "./rules/runs.js";
import { settle } from "./rules/settle.js";
import { addSpans } from "./rules/spans.js";
import { latch, listLatches, reset } from "./rules/stopping.js";
import { timeline } from "./rules/timeline.js";
import { topology } from "./rules/topology.js";
import { listTotals, topup } from "./rules/total-lists.js";
import type { Access, Transaction, Work } from "./rules/transaction.js";
import { verify } from "./rules/verify.js";
import type * as shapes from "./shapes/index.js";

/** Only a process that serves the ledger loads zod. It passes the shapes in. */
type Shape<T> = (all: typeof shapes) => ZodType<T>;

export interface AgentRow<Request, Answer> {
  /** Its signature is the request's. */
  rule(tx: Transaction, request: Request): Work<Answer>;
  readonly access: Access;
  /** Its answer depends on which runs are alive, so dead ones are marked as lost first. */
  readonly sweeps?: true;
  /** Reviews whose time has run out are marked as expired first, which raises their events. */
  readonly expires?: true;
  /** Its caller goes ahead without it, so it gives up on a lock that has been held for a second. */
  readonly briefly?: true;
  /** It writes, and sending it twice does no harm. */
  readonly idempotent?: true;
  /** The least operator's role that may ask it over HTTP. */
  readonly role?: Exclude<Role, "agent">;
  /** What may be sent over HTTP. The server adds `by`, from the key. */
  readonly input: Shape<Omit<NoInfer<Request>, "by">>;
}

export interface OperatorRow<Request, Answer> extends AgentRow<Request, Answer> {
  readonly role: Exclude<Role, "agent">;
  /** This and `output` are for the OpenAPI document. */
  readonly summary: string;
  readonly output: Shape<unknown>;
  /** It can only hold agents back, so it goes ahead even with a field that the server does not know. */
  readonly tightens?: true;
}

const agent = <Request, Answer>(row: AgentRow<Request, Answer>) => row;

/** Unless its row says otherwise, a query is a viewer's, and a command is an operator's and runs alone. */
type Row<Request, Answer> = Omit<OperatorRow<Request, Answer>, "role" | "access">;
type Overrides = Partial<Pick<OperatorRow<never, never>, "role" | "access">>;

function query<Request, Answer>(row: Row<Request, Answer>): OperatorRow<Request, Answer> {
  return { role: "viewer", access: "read", ...row };
}

function command<Request, Answer>(row: Row<Request, Answer> & Overrides): OperatorRow<Request, Answer> {
  return { role: "operator", access: "operator", ...row };
}

/** What an agent may ask. Over HTTP each must be about its own `run`, unless `http/confinement.ts` has another check. */
export const AGENT_REQUESTS = {
  /** Throws `Denied` if a cap on children forbids the run. */
  openRun: agent({ rule: openRun, access: "agent", input: (s) => s.opening }),
  admit: agent({ rule: admit, access: "agent", input: (s) => s.claim }),
  /** Whether a call that was admitted under `stamp` may still start: no latch, grant or published policy has come between. */
  recheck: agent({
    rule: recheck,
    access: "read",
    input: ({ z, name, scope, count }) =>
      z.object({ run: name, scope, name, stamp: name.optional(), policy: name.optional(), seen: count.optional() }),
  }),
  settle: agent({ rule: settle, access: "agent", input: (s) => s.settlement.extend({ run: s.name, ...s.backlog }) }),
  /** The user's messages that hold `phrase`, or else all of them. All are fingerprints. */
  findWords: agent({
    rule: findWords,
    access: "read",
    input: ({ z, name }) => z.object({ run: name, phrase: name.optional() }),
  }),
  /** Keeps the user's words. A `fresh` message also clears the loop window. */
  hear: agent({ rule: hear, access: "agent", input: (s) => s.userWords }),
  /** Voids the open reviews that the run's policy has `denied`, and gives the calls of those that come `after`. */
  rejudgeReviews: agent({
    rule: rejudgeReviews,
    access: "agent",
    idempotent: true,
    input: ({ z, name, count }) => z.object({ run: name, denied: z.array(name).max(200), after: count }),
  }),
  /** Keeps a nudge or a warning that was added to a model's request, for later runs in the same conversation. */
  keepNote: agent({
    rule: keepNote,
    access: "agent",
    idempotent: true,
    input: ({ z, name }) => z.object({ run: name, conversation: name, place: name, text: z.string().max(200_000) }),
  }),
  /** Each as its place and its text. */
  keptNotes: agent({
    rule: keptNotes,
    access: "read",
    input: ({ z, name }) => z.object({ run: name, conversation: name }),
  }),
  /** The runs' heartbeats. */
  pulse: agent({
    rule: pulse,
    access: "agent",
    input: ({ z, pulse }) => z.object({ pulses: z.array(pulse).max(500) }),
  }),
  /** The runs' latches, and whether they wait. */
  standing: agent({
    rule: standing,
    access: "read",
    role: "viewer",
    input: ({ z, name }) => z.object({ runs: z.array(name).max(500) }),
  }),
  /** Latches a run for a cause of its own, such as a timeout. */
  trip: agent({
    rule: trip,
    access: "agent",
    input: ({ z, name, level, agentGrounds }) => z.object({ run: name, level, grounds: agentGrounds }),
  }),
  /** Adds a record to the run's chain. With `merge`, the details also join the run's own. */
  note: agent({
    rule: note,
    access: "agent",
    input: ({ z, name, details }) => z.object({ run: name, name, details, merge: z.boolean().optional() }),
  }),
  endRun: agent({ rule: endRun, access: "agent", input: (s) => s.ending }),
  /** Marks the thread's effects that ran from any checkpoint but those `kept` as abandoned, and lists them. */
  abandon: agent({
    rule: abandon,
    access: "operator",
    sweeps: true,
    role: "operator",
    input: ({ z, name }) =>
      z.object({ thread: name, agent: name.optional(), kept: z.array(name), by: name.optional() }),
  }),
  /** Oldest first. Without `after`, only the newest, so that a reader learns where to start. */
  events: agent({
    rule: listEvents,
    access: "read",
    role: "viewer",
    input: ({ z, name, count }) => z.object({ after: count, agent: name, limit: count }).partial(),
  }),
  /** Lists the run's predicates in the catalogue, under its agent. */
  declare: agent({ rule: declare, access: "agent", input: (s) => s.declareRequest }),
  /** An event that is there already is passed over. `sent` is now, by the sender's clock. */
  addSpans: agent({ rule: addSpans, access: "agent", idempotent: true, input: (s) => s.spans }),
  heartbeat: agent({ rule: heartbeat, access: "agent", idempotent: true, input: (s) => s.heartbeat }),
  /** From now, and for a day, the outbox keeps a message for the sink about each of its topics. */
  enlist: agent({
    rule: enlist,
    access: "agent",
    idempotent: true,
    input: ({ z, sink, topic }) => sink.extend({ on: z.array(topic).max(20) }),
  }),
  /** Takes the messages that are due, oldest first. No other sender gets them for a while, and then they fall due again. */
  collect: agent({
    rule: collect,
    expires: true,
    access: "agent",
    idempotent: true,
    input: ({ z, sink }) => sink.extend({ limit: z.int().min(0).max(100) }),
  }),
  /** Drops the messages, or with `retry` makes them due again after so many milliseconds. */
  dispose: agent({
    rule: dispose,
    access: "agent",
    idempotent: true,
    input: ({ z, sink, name }) =>
      sink.extend({ ids: z.array(name).max(100), retry: z.number().min(0).max(86_400_000).optional() }),
  }),
};

/** What an operator may ask. An agent's key is refused, unless `server/agent-access.ts` narrows the request for it. */
export const OPERATOR_REQUESTS = {
  /** Returns the latches set, or that would be, and the live runs that they reach. */
  latch: command({
    summary: "Pause, stop or kill a target. An agent may stop itself",
    rule: latch,
    tightens: true,
    input: ({ z, selector, reason, level, order }) =>
      selector.extend({ level, reason, dryRun: z.boolean().optional(), order: order.optional() }),
    output: (s) => s.latched,
  }),
  /** Returns the latches cleared. */
  reset: command({
    summary: "Lift a pause or a stop",
    rule: reset,
    input: ({ selector, reason }) => selector.extend({ reason }),
    output: (s) => s.latch.array(),
  }),
  /** Supervised commands come first, and there are at most 10,000. */
  unconfirmed: query({
    summary: "The runs that have not confirmed a stop, and supervised commands that are silent or left a survivor",
    rule: unconfirmed,
    input: (s) => s.selector.partial(),
    output: (s) => s.stoppedRun.array(),
  }),
  /** Returns them. It lifts no latch. */
  dismiss: command({
    summary: "Take a target's runs off the list of those that have not confirmed a stop",
    rule: dismiss,
    input: ({ selector, reason }) => selector.extend({ reason }),
    output: (s) => s.stoppedRun.array(),
  }),
  topup: command({
    summary: "Raise one total's limit, in its measure's unit",
    rule: topup,
    input: ({ z, shortText, reason }) =>
      z.object({ total: shortText, amount: z.number().positive().max(Number.MAX_SAFE_INTEGER), reason }),
    output: (s) => s.total.array(),
  }),
  revoke: command({
    summary: "Take tools or models away from an agent, or from the runs with a label. An agent may give up its own",
    rule: revoke,
    tightens: true,
    input: ({ grantee, reason, tools }) => grantee.extend({ tools, reason }),
    output: (s) => s.grant.array(),
  }),
  grant: command({
    summary: "Give an agent or a label tools or models back, or for `expires` milliseconds",
    rule: grant,
    input: ({ grantee, count, reason, tools }) => grantee.extend({ tools, expires: count.optional(), reason }),
    output: (s) => s.grant.array(),
  }),
  resolve: command({
    summary: "Say whether an effect with an unknown outcome ran",
    rule: resolve,
    sweeps: true,
    input: ({ z, name, reason }) => z.object({ id: name, ran: z.boolean(), reason }),
    output: (s) => s.effect,
  }),
  decide: command({
    summary: "Approve or reject a review",
    rule: decide,
    input: ({ z, name, reason }) =>
      z.object({
        ...{ id: name, approve: z.boolean(), reason },
        args: z.unknown().optional().describe("All the arguments to run the call with, in the place of its own."),
        decidedBy: name.optional().describe("The person who decided, if that is not the holder of the token."),
      }),
    output: (s) => s.review,
  }),
  recordRollback: command({
    summary: "Put on the record that a run's files are being rolled back. An agent may say so of its own runs",
    rule: recordRollback,
    briefly: true,
    access: "agent",
    input: ({ z, name, reason }) =>
      z.object({ run: name, undo: z.boolean().optional(), withKill: z.boolean().optional(), reason }),
    output: ({ z }) => z.null(),
  }),
  /** A run as the target means the run and all below it. `id` means that run alone. */
  runs: query({
    summary: "Runs, newest first",
    rule: listRuns,
    sweeps: true,
    input: ({ z, listing, shortText, cause, runState }) =>
      listing
        .extend({ id: shortText, state: runState, cause, since: z.int(), until: z.int(), before: shortText })
        .extend({ activeSince: z.int(), parent: shortText, byEnd: z.boolean(), trees: z.boolean() })
        .partial(),
    output: (s) => s.run.array(),
  }),
  /** Those after the id `after`, or else the last ones, up to the id `before`. */
  records: query({
    summary: "Records, oldest first",
    rule: listRecords,
    input: ({ z, listing, shortText, count }) =>
      listing.extend({ since: z.int(), name: shortText, refused: z.boolean(), after: count, before: count }).partial(),
    output: (s) => s.record.array(),
  }),
  /** Latches on runs that have ended hold nothing, and are left out. */
  latches: query({
    summary: "The pauses and stops on a target, and on what contains it or is inside it",
    rule: listLatches,
    sweeps: true,
    input: (s) => s.listing,
    output: (s) => s.latch.array(),
  }),
  /** `group` is a value of `by`, as the user knows it. */
  totals: query({
    summary: "Budgets' totals",
    rule: listTotals,
    sweeps: true,
    input: ({ z, listing }) => listing.extend({ budget: z.string().max(2000), group: z.string().max(2000) }).partial(),
    output: (s) => s.total.array(),
  }),
  grants: query({
    summary: "Grants",
    rule: listGrants,
    input: (s) => s.listing,
    output: (s) => s.grant.array(),
  }),
  /** Here and in `reviews` and `examples`, `id` may be the start of one. */
  effects: query({
    summary: "Effects, newest first",
    rule: listEffects,
    sweeps: true,
    input: ({ listing, shortText, effectState }) =>
      listing.extend({ id: shortText, state: effectState, before: shortText }).partial(),
    output: (s) => s.effect.array(),
  }),
  reviews: query({
    summary: "Reviews, newest first",
    rule: listReviews,
    expires: true,
    input: ({ listing, shortText, reviewState }) =>
      listing.extend({ id: shortText, state: reviewState, before: shortText }).partial(),
    output: (s) => s.review.array(),
  }),
  find: query({
    summary: "The agents and threads of a name, and the runs whose id starts with it",
    rule: find,
    input: ({ z, shortText }) => z.object({ name: shortText }),
    output: (s) => s.selector.array(),
  }),
  prune: command({
    summary:
      "One step of removing what is older than these many milliseconds. Ask again from `next` until there is none",
    role: "admin",
    rule: prune,
    access: "agent",
    sweeps: true,
    input: ({ z, count, reason, pruneCursor }) =>
      z.object({ content: count, runs: count, from: pruneCursor, reason }).partial(),
    output: (s) => s.pruned,
  }),
  verify: query({
    summary: "One step of checking the chains of a target's records. Ask again from `next` until there is none",
    rule: verify,
    input: ({ selector, verifyCursor }) => selector.extend({ from: verifyCursor }).partial(),
    output: (s) => s.verification,
  }),
  /** Under the same rule, node and agent: 5 unless told. */
  likeDecisions: query({
    summary: "What people decided before under a review's rule, the most alike first",
    rule: likeDecisions,
    input: ({ z, name, count }) => z.object({ review: name, limit: count.optional() }),
    output: (s) => s.likeDecision.array(),
  }),
  examples: query({
    summary: "The examples in decision memory, newest first. `before` is the last id of the page before",
    rule: listExamples,
    input: ({ z, name, count }) =>
      z.object({ agent: name, rule: name, id: name, before: name, limit: count }).partial(),
    output: (s) => s.example.array(),
  }),
  forget: command({
    summary: "Delete an example from decision memory",
    rule: forget,
    input: ({ z, name, reason }) => z.object({ id: name, reason }),
    output: (s) => s.example,
  }),
  /** Nothing is stored if the text is the latest's. */
  publish: command({
    summary: "Store a new version of a policy that is not mandatory. 409 if `base` is no longer the latest",
    rule: publish,
    input: ({ reason, publishRequest }) => publishRequest.extend({ reason }),
    output: (s) => s.policy,
  }),
  /** `null` is for nobody. */
  mandate: command({
    summary: "As publish, for any policy, and say whom it is mandatory for",
    role: "admin",
    rule: mandate,
    input: ({ reason, publishRequest, agents }) => publishRequest.extend({ mandatory: agents.nullable(), reason }),
    output: (s) => s.policy,
  }),
  assign: command({
    summary: "Replace what is assigned to all agents, an agent or a node. 409 if `base` is no longer the revision",
    rule: assign,
    input: ({ reason, assignRequest }) => assignRequest.extend({ reason }),
    output: (s) => s.assignment,
  }),
  policies: query({
    summary: "The catalogue of published policies",
    rule: listPolicies,
    input: ({ z, name }) => z.object({ name: name.optional() }),
    output: (s) => s.policy.array(),
  }),
  /** From below the version `before`: 20 unless told, and never over 100. */
  policyVersions: query({
    summary: "A policy's versions with their text, newest first",
    rule: listPolicyVersions,
    input: ({ z, name, count }) =>
      z.object({ name, version: count.optional(), before: count.optional(), limit: count.optional() }),
    output: (s) => s.policyVersion.array(),
  }),
  assignments: query({
    summary: "Assignments as they were made: all of them, or those that bear on one agent",
    rule: listAssignments,
    input: (s) => s.ofAgent,
    output: (s) => s.assignment.array(),
  }),
  /** Without an agent, what holds for one with no assignment of its own. */
  bindings: query({
    summary: "The published policies that hold for an agent, in order, mandatory ones first",
    rule: listBindings,
    input: (s) => s.ofAgent,
    output: (s) => s.binding.array(),
  }),
  predicates: query({
    summary: "The predicates that apps have declared",
    rule: listPredicates,
    input: (s) => s.ofAgent,
    output: (s) => s.predicate.array(),
  }),
  /** `limit` counts records and span events, of which a step has two. */
  timeline: query({
    summary: "A page of a run's timeline",
    rule: timeline,
    sweeps: true,
    input: ({ name, timelineQuery }) => timelineQuery.extend({ run: name }),
    output: (s) => s.timelinePage,
  }),
  content: query({
    summary: "A captured value of a run",
    rule: readContent,
    input: ({ z, name }) => z.object({ run: name, id: name }),
    output: (s) => s.content,
  }),
  /** The graph of `run` with that run's counts, or else the agent's, by default its newest, with its newest runs'. */
  topology: query({
    summary: "An agent's graph, with counts for each node",
    rule: topology,
    sweeps: true,
    input: ({ z, name }) => z.object({ agent: name, digest: name.optional(), run: name.optional() }),
    output: (s) => s.topologyView.nullable(),
  }),
  connections: query({
    summary: "The processes that have sent a heartbeat in the last day",
    rule: listConnections,
    input: ({ z, name, count }) => z.object({ agent: name.optional(), limit: count.optional() }),
    output: (s) => s.connection.array(),
  }),
};

/** A request that changes the ledger carries a receipt over HTTP, which makes it safe to send again. */
export const needsReceipt = ({ access, idempotent }: { access: Access; idempotent?: true }): boolean =>
  access !== "read" && !idempotent;
