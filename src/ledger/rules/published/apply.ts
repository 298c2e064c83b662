// Applies the published policies to a run's context. The result is never stored: it follows from the generation.
import type { BudgetTerms, ChildLimits } from "../../../policy/policy.js";
import { type Coverage, coversEverything, coversNode } from "../../../policy/published/coverage.js";
import { lastName } from "../../../policy/published/node-path.js";
import { digest } from "../../../text/fingerprint.js";
import {
  type BudgetTotal,
  budgetTotalFor,
  type Context,
  lineageOf,
  type RunIdentity,
  sameBudgetTotal,
} from "../context.js";
import type { Work } from "../transaction.js";
import { type BoundPolicy, boundTo, digestOfBindings } from "./bindings.js";

const isMandatory = ({ binding }: BoundPolicy): boolean => binding.from === "mandatory" && !binding.observe;

/** Those whose settings count: they enforce, and for the whole agent, though some of its nodes may be exempt. */
const enforcedAgentWide = (found: readonly BoundPolicy[]): BoundPolicy[] =>
  found.filter(({ binding }) => !binding.observe && binding.node === undefined && !binding.scopes && !binding.names);

function tightest(limits: readonly ChildLimits[]): ChildLimits {
  const least = (key: keyof ChildLimits): number | undefined => {
    const given = limits.flatMap((limit) => limit[key] ?? []);
    return given.length > 0 ? Math.min(...given) : undefined;
  };
  return { depth: least("depth"), fanout: least("fanout") };
}

/** Under a mandatory policy, latches and grants hold for a run whose own policy only observes. */
function governed<M extends RunIdentity>(member: M, found: readonly BoundPolicy[]): M {
  const caps = enforcedAgentWide(found).filter((it) => !member.observe || isMandatory(it));
  const children = tightest([member.observe ? {} : member.children, ...caps.map(({ terms }) => terms.children)]);
  return { ...member, observe: member.observe && !found.some(isMandatory), children };
}

/** Time passes between actions, so only a node can narrow it. */
function narrowing(binding: Coverage, timed: boolean): Coverage | undefined {
  const { node, byPath, exceptNodes, exceptPaths, scopes, names } = binding;
  const reach = timed ? { node, byPath } : { node, byPath, exceptNodes, exceptPaths, scopes, names };
  return coversEverything(reach) ? undefined : reach;
}

function budgetTotalsOf(
  member: RunIdentity,
  { binding, terms }: BoundPolicy,
  above: readonly BudgetTotal[],
): BudgetTotal[] {
  const { policy } = binding;
  const enforced = !binding.observe && (binding.from === "mandatory" || !member.observe);
  const named = ({ id, base, family }: BudgetTerms) => ({
    id: `${policy}/${id}`,
    ...(base && { base: `${policy}/${base}` }),
    ...(family && { family: `${policy}/${family}` }),
  });
  return terms.budgets.map((budget) => ({
    ...budgetTotalFor({ ...budget, ...named(budget), published: policy }, member, above),
    enforced,
    reach: narrowing(binding, budget.measure === "time"),
  }));
}

/** What a budget that depends on nodes means for a run that was started inside a node of the budget's agent. */
function forStartingNode(context: Context, budgetTotal: BudgetTotal): BudgetTotal[] {
  const { reach, agent, terms } = budgetTotal;
  const path = lineageOf(context).find((it, at) => it.startedIn && context.ancestors[at]?.agent === agent)?.startedIn;
  if (!reach || path === undefined) return [budgetTotal];
  const inside = coversNode(reach, { node: lastName(path), path });
  // The run above is charged for as long as it is in that node.
  if (terms.measure === "time") return inside || agent !== context.agent ? [] : [budgetTotal];
  if (agent === context.agent) return [budgetTotal];
  return inside ? [{ ...budgetTotal, reach: { scopes: reach.scopes, names: reach.names } }] : [];
}

/** Of two prices for one name, the earlier policy's stands. */
function pricesIn(found: readonly BoundPolicy[]) {
  const entries = found.flatMap(({ terms }) => Object.entries(terms.prices));
  return Object.fromEntries(entries.filter(([name], at) => entries.findIndex(([other]) => other === name) === at));
}

export function* applyPublished(local: Context, generation: string): Work<Context> {
  const lineage: (readonly BoundPolicy[])[] = [];
  for (const { agent } of lineageOf(local)) lineage.push(yield* boundTo(agent, generation));
  if (lineage.every((found) => found.length === 0)) return { ...local, generation, local };

  const totals: BudgetTotal[] = [];
  for (const [depth, member] of [...lineageOf(local).entries()].reverse()) {
    const above = [...totals];
    for (const it of (lineage[depth] ?? []).flatMap((found) => budgetTotalsOf(member, found, above))) {
      if (!totals.some((other) => sameBudgetTotal(it, other))) totals.push(it);
    }
  }
  const [own = []] = lineage;
  const looping = enforcedAgentWide(own).find(({ terms }) => terms.loops);
  const reviewExpires = enforcedAgentWide(own).find(({ terms }) => terms.reviewExpires !== undefined)?.terms
    .reviewExpires;
  const mandatory = lineage.flat().filter(isMandatory);
  // Whoever sets a price can make a model free, so a mandatory dollar budget takes prices from no lesser policy.
  const metered = mandatory.some(({ terms }) => terms.budgets.some(({ measure }) => measure === "usd"));
  const prices = metered ? pricesIn(mandatory) : undefined;
  const morePrices = pricesIn(lineage.flat().filter(({ binding }) => !binding.observe));
  return {
    ...governed(local, own),
    ancestors: local.ancestors.map((member, at) => governed(member, lineage[at + 1] ?? [])),
    terms: {
      ...local.terms,
      loops: looping?.terms.loops ?? local.terms.loops,
      ...(reviewExpires !== undefined && { reviewExpires, durableReviewExpires: reviewExpires }),
    },
    budgets: [...local.budgets, ...totals.flatMap((it) => forStartingNode(local, it))],
    generation,
    local,
    published: {
      mandatesLoops: looping !== undefined && isMandatory(looping),
      inForce: {
        stamp: digest(JSON.stringify(lineage.map(digestOfBindings))).slice(0, 16),
        policies: own.map(({ binding, text }) => ({ ...binding, text })),
        loops: looping?.terms.loops,
        prices,
        morePrices,
        readsUser: lineage.flat().some(({ terms }) => terms.readsUser),
      },
    },
  };
}
