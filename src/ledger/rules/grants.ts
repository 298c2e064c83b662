// An agent has what its policy allows until a grant says otherwise. Of the grants that fit a name, the newest holds.
// A label has grants of its own. A run needs the leave of its agent and of each of its labels, and so of those above it.
import type { Grounds, Scope } from "../../decision.js";
import { InputError } from "../../errors.js";
import { fitsGlob } from "../../text/glob.js";
import type { Act, Grant, LabelTarget, Listing, Target } from "../entities.js";
import { isLabelTarget } from "../label-targets.js";
import { type Context, lineageOf } from "./context.js";
import { raise, runFields } from "./events.js";
import { shareRun } from "./labels.js";
import { isOn, reaches, rowsOver } from "./latches.js";
import { limitOf, partsOf } from "./listing.js";
import { contextOf } from "./run-row.js";
import { all, execute, lock, type Transaction, type Work } from "./transaction.js";

/** A budget takes away only what it counts. */
export type Covers = "both" | "tools" | "models";

interface Row {
  /** An agent or a label. */
  readonly target: Target;
  /** Empty for a label's grant that is for every agent. */
  readonly agent: string;
  readonly tool: string;
  readonly covers: Covers;
  readonly n: number;
  readonly state: Grant["state"];
  readonly expires: number | null;
  readonly at: number;
  readonly author: string;
  readonly reason: string | null;
}

const hasLapsed = (tx: Transaction, row: Row): boolean =>
  row.state === "granted" && row.expires !== null && row.expires <= tx.now;

const labelIn = ({ target }: Pick<Row, "target">) => isLabelTarget(target) && { target };

/** Whom an event about a grant concerns. */
const subjectOf = (row: Pick<Row, "target" | "agent">) => ({ agent: row.agent || undefined, ...labelIn(row) });

function grantOf(tx: Transaction, row: Row): Grant {
  const { agent, tool, at, author: by } = row;
  const state = hasLapsed(tx, row) ? "expired" : row.state;
  const [expires, reason] = [row.expires ?? undefined, row.reason ?? undefined];
  return { agent, ...labelIn(row), tool, state, expires, at, by, reason };
}

const grantsOn = (target: Target): Work<Row[]> => all<Row>("SELECT * FROM grants WHERE target = ?", target);

export const grantsOver = rowsOver<Row>("grants", (target) => /^(agent|label):/.test(target));

const newestFirst = (rows: readonly Row[]): Row[] => rows.toSorted((a, b) => b.n - a.n);

/** Raises `revoke`, once, for each of the grants of an agent or a label that has run out. */
export function* expireGrants(tx: Transaction, target: Target): Work<void> {
  if (!(yield* grantsOn(target)).some((row) => hasLapsed(tx, row))) return;
  yield* lock(tx, [`grants:${target}`]);
  const rows = yield* all<Row>(
    "UPDATE grants SET state = 'expired' WHERE target = ? AND state = 'granted' AND expires <= ? RETURNING agent, tool",
    target,
    tx.now,
  );
  for (const agent of new Set(rows.map((row) => row.agent))) {
    const tools = rows.filter((row) => row.agent === agent).map((row) => row.tool);
    const reason = "The grant expired.";
    yield* raise(tx, { type: "revoke", cause: "grant", reason, ...subjectOf({ target, agent }), tools });
  }
}

/** The grant that takes this away from the run or from one above it, and whether that run's policy enforces. */
export function* withheld(
  tx: Transaction,
  context: Context,
  scope: Scope,
  name: string,
): Work<{ row: Row; enforced: boolean } | undefined> {
  if (scope === "node" || scope === "rag") return undefined;
  const other: Covers = scope === "model" ? "tools" : "models";
  const fitting = newestFirst(yield* grantsOver(context)).filter(
    (row) => row.covers !== other && fitsGlob(row.tool, name),
  );
  const found = lineageOf(context).flatMap((member) => {
    const own = fitting.filter((row) => isOn(row, member));
    return own
      .filter((row) => row === own.find(({ target }) => target === row.target))
      .filter((row) => row.state !== "granted" || hasLapsed(tx, row))
      .map((row) => ({ row, enforced: !member.observe }));
  });
  return found.find(({ enforced }) => enforced) ?? found[0];
}

/** Why the run has no authority for this, and whether that is enforced. */
export function* ungranted(
  tx: Transaction,
  context: Context,
  scope: Scope,
  name: string,
): Work<{ grounds: Grounds; enforced: boolean } | undefined> {
  const lack = yield* withheld(tx, context, scope, name);
  if (!lack) return undefined;
  const { row, enforced } = lack;
  if (row.state === "granted") yield* expireGrants(tx, row.target);
  const fate = row.state === "revoked" ? "was revoked" : "has expired";
  const reason = `The grant to use ${name} ${fate}, and only an operator can give it back. Go on without it, or tell the user.`;
  return { grounds: { cause: "grant", reason }, enforced };
}

/** For an agent, for a label, or with both, for that agent's runs that have the label. */
export interface Change extends Act {
  readonly agent?: string;
  readonly target?: LabelTarget;
  readonly tools: readonly string[];
  readonly expires?: number;
}

function granteeOf({ agent = "", target }: Change): Pick<Row, "target" | "agent"> {
  if (target) return { target, agent };
  if (agent !== "" && !isLabelTarget(agent)) return { target: `agent:${agent}`, agent };
  throw new InputError('Give an agent\'s name as "agent", or a label as "target", such as label:customer=acme.');
}

function* change(tx: Transaction, request: Change, state: Grant["state"], covers: Covers): Work<Grant[]> {
  const { by: author, reason = null } = request;
  const { target, agent } = granteeOf(request);
  yield* lock(tx, [`grants:${target}`]);
  const before = newestFirst(yield* grantsOn(target));
  let n = before[0]?.n ?? 0;
  const expires = request.expires === undefined ? null : tx.now + Math.ceil(request.expires);
  const changed: Grant[] = [];
  for (const tool of new Set(request.tools.length > 0 ? request.tools : ["*"])) {
    for (const old of before.filter((row) => agent === "" || row.agent === agent)) {
      if (!fitsGlob(tool, old.tool) || (covers !== "both" && covers !== old.covers)) continue;
      const key = [target, old.agent, old.tool, old.covers];
      yield* execute("DELETE FROM grants WHERE target = ? AND agent = ? AND tool = ? AND covers = ?", ...key);
    }
    const row: Row = { target, agent, tool, covers, n: ++n, state, expires, at: tx.now, author, reason };
    yield* execute(
      "INSERT INTO grants (target, agent, tool, covers, n, state, expires, at, author, reason) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      ...Object.values(row),
    );
    changed.push(grantOf(tx, row));
  }
  return changed;
}

export function* revokeForBudget(
  tx: Transaction,
  context: Context,
  { agent, tools, covers, grounds }: { agent: string; tools: readonly string[]; covers: Covers; grounds: Grounds },
): Work<void> {
  yield* change(tx, { agent, tools, by: `budget ${grounds.rule}`, reason: grounds.reason }, "revoked", covers);
  yield* raise(tx, { type: "revoke", ...grounds, ...runFields(context), agent, tools });
}

export function* revoke(tx: Transaction, request: Change): Work<Grant[]> {
  const { by, reason = "An operator revoked it." } = request;
  const grants = yield* change(tx, { ...request, expires: undefined }, "revoked", "both");
  const tools = grants.map(({ tool }) => tool);
  yield* raise(tx, { type: "revoke", cause: "operator", reason, by, ...subjectOf(granteeOf(request)), tools });
  return grants;
}

export function* grant(tx: Transaction, request: Change): Work<Grant[]> {
  const { by, expires = 1, reason = "An operator granted it." } = request;
  if (!(expires > 0 && expires < 1e14)) throw new InputError("A grant must expire after a span of time, such as 1h.");
  const grants = yield* change(tx, request, "granted", "both");
  const tools = grants.map(({ tool }) => tool);
  yield* raise(tx, { type: "grant", reason, by, ...subjectOf(granteeOf(request)), tools });
  return grants;
}

/** Whether a grant is the target's own, or bears on one of its runs. */
function* bearsOn({ target = "all", agent }: Listing, row: Row): Work<boolean> {
  if (agent !== undefined && row.agent !== "" && row.agent !== agent) return false;
  if (target === row.target || target === `agent:${row.agent}`) return true;
  if (target === "all" && (agent === undefined || agent === row.agent)) return true;
  if (target.startsWith("agent:") && row.agent !== "") return false;
  return yield* shareRun({ target, agent }, { target: row.target, agent: row.agent || undefined });
}

export function* listGrants(tx: Transaction, request: Listing): Work<Grant[]> {
  const { kind, name } = partsOf(request.target ?? "all");
  const rows: Row[] = [];
  if (kind === "run") {
    const context = yield* contextOf(tx, name);
    rows.push(...newestFirst(yield* grantsOver(context)).filter((row) => reaches(row, context)));
  } else {
    for (const row of yield* all<Row>("SELECT * FROM grants ORDER BY at DESC, n DESC")) {
      if (yield* bearsOn(request, row)) rows.push(row);
    }
  }
  return rows.slice(0, limitOf(request)).map((row) => grantOf(tx, row));
}
