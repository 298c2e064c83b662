// A review holds for as long as the rules that asked for it are unchanged. A version stands for a rule's meaning.
import type { Grounds } from "../../../decision.js";
import type { BudgetTerms } from "../../../policy/policy.js";
import { publishedRules } from "../../../policy/published/compile.js";
import { digest } from "../../../text/fingerprint.js";
import type { Context } from "../context.js";
import { type FoundReview, groundsIn, type Row, type VersionedGrounds } from "./row.js";

type VersionKind = "local" | "published" | "budget";

/** Versions, each after the id of its rule. */
type Versions = readonly (readonly [id: string, version: string])[];

export const localVersions = ({ terms }: Context): Versions =>
  Object.entries(terms.reviewRules ?? {}).map(([id, version]) => [id, `local:${version}`]);

export const publishedVersions = (policies: readonly { readonly policy: string; readonly text: string }[]): Versions =>
  policies.flatMap(({ policy, text }) =>
    Object.entries(publishedRules(policy, text).policy?.reviewRules ?? {}).map(
      ([id, version]) => [id, `published:${policy}:${version}`] as const,
    ),
  );

function budgetVersion({ id, measure, limit, tools, sum, per, by, when, window, then, published }: BudgetTerms) {
  const meaning = digest(JSON.stringify([id, measure, limit, tools, sum, per, by, when, window, then]));
  return [id, `budget:${published ? "published" : "local"}:${meaning}`] as const;
}

const ruleVersions = (context: Context): Versions => [
  ...localVersions(context),
  ...publishedVersions(context.published?.inForce.policies ?? []),
];

const budgetVersions = ({ budgets }: Context): Versions => budgets.map(({ terms }) => budgetVersion(terms));

export function withVersions(context: Context, asked: readonly Grounds[]): VersionedGrounds[] {
  return asked.map(({ cause, rule, reason }) => {
    const versions = cause === "budget" ? budgetVersions(context) : ruleVersions(context);
    return { cause, rule, reason, version: versions.find(([id]) => id === rule)?.[1] };
  });
}

/** Whether `versions` lacks a rule that asked for the review. With `kind`, only rules of that kind count. */
export function lacksRule(row: Pick<Row, "grounds">, versions: Versions, kind?: VersionKind): boolean {
  return groundsIn(row).some(
    ({ version }) => version?.startsWith(kind ?? "") && !versions.some(([, current]) => current === version),
  );
}

export const ruleHasChanged = (context: Context, row: FoundReview): boolean =>
  lacksRule(row, [...ruleVersions(context), ...budgetVersions(context)], row.newer ? "published" : undefined);

/** An approval answers only the questions that the reviewer was shown. A rule's id may change while its meaning stays. */
export function covers(row: FoundReview, asked: readonly VersionedGrounds[]): boolean {
  const shown = groundsIn(row);
  const current = asked.filter(({ version = "" }) => !(row.newer && /^(budget:)?local:/.test(version)));
  return current.every(({ cause, rule, version }) =>
    shown.some((it) => (it.version ? it.version === version : it.cause === cause && it.rule === rule)),
  );
}
