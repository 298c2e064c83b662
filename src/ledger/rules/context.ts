// What a run is given when it opens, from its own terms and its ancestors'. It does not change from action to action.
import { Denied } from "../../errors.js";
import type { BudgetTerms, ChildLimits, Per } from "../../policy/policy.js";
import type { Coverage } from "../../policy/published/coverage.js";
import { joinPaths } from "../../policy/published/node-path.js";
import type { Labels } from "../../policy/subject.js";
import { digest } from "../../text/fingerprint.js";
import { newId } from "../../text/new-id.js";
import type { OpenRunRequest, Terms } from "../claims.js";
import type { Target } from "../entities.js";
import type { ActivePolicies } from "../published.js";

export const SUPERVISOR = "supervisor";
const MAX_DEPTH = 32;

export interface RunIdentity {
  readonly id: string;
  readonly agent: string;
  readonly thread: string;
  /** A hash of the agent and the thread together. */
  readonly place: string;
  readonly door: string;
  readonly observe: boolean;
  readonly children: ChildLimits;
  /** Its own and those that it inherits. */
  readonly labels?: Labels;
  /** The node that started it, by its path in the graph of its parent's agent. */
  readonly startedIn?: string;
}

/** A budget, tied to the total that it draws on. */
export interface BudgetTotal {
  readonly terms: BudgetTerms;
  /** The start of its totals' ids. The value of `by` is the rest. */
  readonly total: string;
  /** The same, for the budget that `terms.base` names. */
  readonly base?: string;
  readonly target: Target;
  /** The run that declared it, and that run's agent. */
  readonly owner: string;
  readonly agent: string;
  readonly enforced: boolean;
  /** The actions that it counts, when its published policy is assigned to only some. */
  readonly reach?: Coverage;
}

export interface Context extends RunIdentity {
  /** New each time that the run is joined on other terms, which tells another process that its copy is old. */
  readonly revision: string;
  /** Nearest first. */
  readonly ancestors: readonly RunIdentity[];
  readonly root: string;
  /** Its thread has a name of its own, so that other runs can be on it. */
  readonly named: boolean;
  readonly subagent: boolean;
  /** It has no process of its own, and lives by its lease. */
  readonly leased: boolean;
  /** The place of its loop window. */
  readonly window: string;
  /** The fingerprint of the call that was under way when the run before it died. */
  readonly fatalCall?: string;
  readonly terms: Omit<Terms, "budgets">;
  readonly budgets: readonly BudgetTotal[];
  /** The generation of the published policies that has been applied to it, and what it was before that. */
  readonly generation?: string;
  readonly local?: Context;
  readonly published?: {
    readonly inForce: ActivePolicies;
    readonly mandatesLoops: boolean;
  };
}

export const onlyObservesLoops = ({ terms, published }: Context): boolean => terms.observe && !published?.mandatesLoops;

export const WRAPPED = "wrapped:";

/** It is inside a run that gives it a thread, and shares its window with the runs that retry it. */
export const isWrapped = ({ window }: Context): boolean => window.startsWith(WRAPPED);

export const lineageOf = (context: Context): readonly RunIdentity[] => [context, ...context.ancestors];

/** A run that its own agent starts inside a node is a subgraph there, so its paths go on from that node's. */
export const baseOf = ({ agent, ancestors, startedIn }: Context): string | undefined =>
  ancestors[0]?.agent === agent ? startedIn : undefined;

/** It only observes, and nothing above it enforces. */
export const isLenient = (context: Context): boolean =>
  lineageOf(context).every((member) => member.observe) && !context.budgets.some((budgetTotal) => budgetTotal.enforced);

export const threadPlace = (agent: string, thread: string): string => digest(JSON.stringify([agent, thread]));

/** What `per` means for this run, and a string that is the same for all the runs that share it. */
export function reachOf(per: Per, run: RunIdentity): { target: Target; key: string } {
  if (per === "all") return { target: "all", key: "all" };
  if (per === "thread") return { target: `thread:${run.thread}`, key: run.place };
  const target: Target = per === "run" ? `run:${run.id}` : `agent:${run.agent}`;
  return { target, key: target };
}

export function budgetTotalFor(terms: BudgetTerms, run: RunIdentity, inherited: readonly BudgetTotal[]): BudgetTotal {
  const own = { terms, owner: run.id, agent: run.agent, enforced: !run.observe || terms.flag === true };
  // A sub-agent under the same policy gets no fresh allowance for being a run of its own.
  const above = inherited.find(
    (budgetTotal) => budgetTotal.terms.per === "run" && sameBudget(budgetTotal.terms, terms),
  );
  if (above) return { ...own, total: above.total, target: above.target };
  const { target, key } = reachOf(terms.per, run);
  // A local budget cannot draw on a published one's total, whatever its id.
  const totalOf = (id: string) =>
    digest(JSON.stringify([id, terms.measure, key, ...(terms.published ? [terms.published] : [])])).slice(0, 20);
  const { id, base, family } = terms;
  return { ...own, target, total: totalOf(family ?? id), base: base && totalOf(family ?? base) };
}

export const sameBudgetTotal = (a: BudgetTotal, b: BudgetTotal): boolean =>
  a.total === b.total &&
  a.enforced === b.enforced &&
  JSON.stringify([a.terms, a.reach]) === JSON.stringify([b.terms, b.reach]);

const sameBudget = (a: BudgetTerms, b: BudgetTerms): boolean =>
  a.id === b.id && a.measure === b.measure && a.per === b.per && !a.flag && !b.flag;

function identityOf({
  id,
  agent,
  thread,
  place,
  door,
  observe,
  children,
  labels,
  startedIn,
}: RunIdentity): RunIdentity {
  return { id, agent, thread, place, door, observe, children, labels, startedIn };
}

/** `parent` is as it was stored, with no published policy applied to it. */
export function contextFor(opening: OpenRunRequest, parent: Context | undefined): Context {
  const { id, agent, door } = opening;
  const { budgets, ...terms } = opening.terms;
  // The agents that one supervised command starts are separate jobs, unless the command was given a thread.
  const inherits = parent !== undefined && (parent.named || parent.door !== SUPERVISOR);
  const thread = opening.thread ?? (inherits ? parent.thread : id);
  const place = threadPlace(agent, thread);
  const self: RunIdentity = { id, agent, thread, place, door, observe: terms.observe, children: terms.children };
  const ancestors = parent ? lineageOf(parent).map(identityOf) : [];
  const agents = ancestors.filter((member) => member.door !== SUPERVISOR);
  const inherited = parent?.budgets ?? [];
  const own = budgets.map((budget) => budgetTotalFor(budget, self, inherited));
  return {
    ...self,
    startedIn: parent && joinPaths(baseOf(parent), opening.path),
    revision: newId(),
    ancestors,
    root: parent?.root ?? id,
    named: opening.thread !== undefined || (inherits && parent.named),
    subagent: agents.length > 0,
    leased: opening.process === undefined,
    // Sub-agents that work side by side on one thread would look like one agent that repeats itself.
    window: agents.some((member) => member.place === place) ? `run:${id}` : place,
    terms,
    budgets: [
      ...inherited,
      ...own.filter((budgetTotal) => !inherited.some((other) => sameBudgetTotal(budgetTotal, other))),
    ],
  };
}

/** Throws `Denied` if one more child of a parent that has had `siblings` would pass a cap. */
export function checkChildLimits(child: Context, siblings: number): void {
  const refuse = (reason: string): never => {
    throw new Denied({ cause: "children", reason: `${reason} Do the work without starting another agent.` });
  };
  if (child.ancestors.length > MAX_DEPTH) refuse(`Runs cannot nest more than ${MAX_DEPTH} deep.`);
  let below: RunIdentity = child;
  let depth = 0;
  for (const ancestor of child.ancestors) {
    // The agent that a supervisor watches is the job itself, not a sub-agent of it.
    const starts = ancestor.door !== SUPERVISOR || below.door === SUPERVISOR;
    if (!starts && below === child) siblings = Number.NEGATIVE_INFINITY;
    if (starts) depth++;
    below = ancestor;
    if (ancestor.observe) continue;
    const { depth: deepest = depth, fanout = Number.POSITIVE_INFINITY } = ancestor.children;
    if (depth > deepest) refuse(`Sub-agents may nest only ${deepest} deep.`);
    if (siblings >= fanout) refuse(`A run may start only ${fanout} sub-agents.`);
  }
}
