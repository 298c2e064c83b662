// What an operator does with published policies, in the terms of the command line.

import { Conflict, InputError } from "../../errors.js";
import type { Act } from "../../ledger/entities.js";
import type { Ledger } from "../../ledger/ledger.js";
import type {
  Agents,
  Assignment,
  AssignmentPoint,
  Placement,
  PolicyVersion,
  PublishedPolicy,
} from "../../ledger/published.js";
import { inherits, samePoint } from "../../ledger/rules/published/inheritance.js";
import type { Graph } from "../../ledger/traces.js";
import { ANY_DEPTH, isInside, lastName } from "../../policy/published/node-path.js";
import { printable } from "../../text/printable.js";

const MAX_TRIES = 5;
/** Two long texts with little in common are not worth a longer wait. */
const DIFF_TIMEOUT = 1000;

export interface Push extends Act {
  readonly name: string;
  readonly text: string;
  readonly base?: number;
  readonly group?: string | null;
  /** `true` keeps whom a mandatory policy holds for, and `false` makes it an ordinary one. */
  readonly mandatory?: boolean;
  /** Where to assign it, or whom it is mandatory for. */
  readonly point?: AssignmentPoint;
  /** Where a new policy goes when there is no `point`. */
  readonly home?: AssignmentPoint;
}

export interface Pushed extends PublishedPolicy {
  /** False when the text was the latest version's already. */
  readonly changed: boolean;
  readonly diff: string;
  /** The assignments that name it. */
  readonly assignments: readonly Assignment[];
  /** What it does that its author may not have meant. */
  readonly warnings: readonly string[];
}

/** `all` or `agent:NAME`, with a node or without. */
export function pointOf(agents: string | undefined, node?: string): AssignmentPoint | undefined {
  if (agents === undefined && node === undefined) return undefined;
  if (agents === "all" && node === undefined) return {};
  if (!agents?.startsWith("agent:") || agents === "agent:") {
    throw new InputError(`A policy is for all, or for agent:NAME${node === undefined ? "" : ", which a node needs"}.`);
  }
  return { agent: agents.slice("agent:".length), node };
}

/** `NAME` or `NAME@VERSION`. */
export function splitVersion(typed: string): { name: string; version?: number } {
  const [, name = typed, version] = /^(.*)@(\d{1,15})$/s.exec(typed) ?? [];
  return { name, version: version === undefined ? undefined : Number(version) };
}

export async function versionOf(ledger: Ledger, name: string, version?: number): Promise<PolicyVersion> {
  const [found] = await ledger.policyVersions({ name, version, limit: 1 });
  if (found) return found;
  const what = version === undefined ? "policy" : `version ${version} of a policy`;
  throw new InputError(`There is no ${what} ${printable(name)} in ${ledger.where}. See: killcord policy list`);
}

type Side = Pick<PolicyVersion, "name" | "text"> & { readonly version?: number };

/** A unified diff, or "" if they are the same. */
export async function diffOf(from: Side | undefined, to: Side): Promise<string> {
  const { formatPatch, OMIT_HEADERS, structuredPatch } = await import("diff");
  const patch = structuredPatch("", "", from?.text ?? "", to.text, "", "", { context: 3, timeout: DIFF_TIMEOUT });
  if (patch?.hunks.length === 0) return "";
  const whole = (sign: string, text = "") => (text ? text.replace(/\n$/, "").split("\n") : []).map((it) => sign + it);
  const [gone, come] = [whole("-", from?.text), whole("+", to.text)];
  const hunks = patch?.hunks ?? [
    { oldStart: 1, oldLines: gone.length, newStart: 1, newLines: come.length, lines: [...gone, ...come] },
  ];
  const label = (side: Side | undefined) => (side ? `${side.name}@${side.version ?? "draft"}` : "/dev/null");
  const body = formatPatch({ oldFileName: "", newFileName: "", oldHeader: "", newHeader: "", hunks }, OMIT_HEADERS);
  return `--- ${label(from)}\n+++ ${label(to)}\n${body}`;
}

type Edit = Pick<Assignment, "policies" | "without">;

/** Edits one assignment, and begins again if someone else has meanwhile. */
async function amend(
  ledger: Ledger,
  point: AssignmentPoint,
  act: Act,
  edit: (was: Edit, near: readonly Assignment[]) => Edit,
): Promise<Assignment> {
  for (let tries = 1; ; tries++) {
    const near = await ledger.assignments({ agent: point.agent });
    const was = near.find((it) => samePoint(it, point));
    try {
      const { policies, without } = edit(was ?? { policies: [], without: [] }, near);
      return await ledger.assign({ ...point, policies, without, base: was?.revision ?? 0, ...act });
    } catch (error) {
      if (!(error instanceof Conflict) || tries === MAX_TRIES) throw error;
    }
  }
}

/** A policy that is there already keeps its place, unless `position` gives another, counted from 1. */
export function place(ledger: Ledger, point: AssignmentPoint, placement: Placement, act: Act, position?: number) {
  return amend(ledger, point, act, (was) => {
    const at = was.policies.findIndex(({ policy }) => policy === placement.policy);
    const policies = was.policies.filter((_, index) => index !== at);
    policies.splice(position !== undefined ? position - 1 : at < 0 ? policies.length : at, 0, placement);
    return { policies, without: was.without.filter((policy) => policy !== placement.policy) };
  });
}

/** Afterwards the policy does not hold at that point, even if it is assigned higher up. */
export async function remove(ledger: Ledger, point: AssignmentPoint, name: string, act: Act): Promise<Assignment> {
  await versionOf(ledger, name);
  const holding = (await ledger.bindings({ agent: point.agent })).filter(({ policy }) => policy === name);
  if (holding.some(({ from }) => from === "mandatory")) {
    throw new InputError(`The policy ${name} is mandatory here. An admin can end that with: policy push --optional`);
  }
  return amend(ledger, point, act, (was, near) => ({
    policies: was.policies.filter(({ policy }) => policy !== name),
    without: inherits(point, name, near) ? [...was.without, name] : was.without,
  }));
}

/** A subgraph that a function or a tool calls is not drawn, so any path may go on from a node with nothing inside. */
const hasPath = ({ nodes }: Graph, path: string): boolean =>
  nodes.some(({ id }) => id === path || (isInside(path, id) && !nodes.some(({ parent }) => parent === id)));

/** A warning if the point's node is in none of the agent's graphs, where an assignment would hold nothing. */
export async function warningsAboutNode(ledger: Ledger, { agent, node }: AssignmentPoint): Promise<string[]> {
  if (agent === undefined || node === undefined || node.startsWith(ANY_DEPTH)) return [];
  // A subgraph that is guarded by itself is a graph of its own, and may be the newest.
  const digests = new Set((await ledger.connections({ agent })).flatMap(({ topology }) => topology ?? []));
  const graphs: Graph[] = [];
  for (const digest of digests.size > 0 ? digests : [undefined]) {
    const graph = await ledger.topology({ agent, digest });
    if (graph && (graph.truncated || hasPath(graph, node))) return [];
    if (graph) graphs.push(graph);
  }
  if (graphs.length === 0) return [];
  const name = lastName(node);
  const named = graphs.flatMap(({ nodes }) => nodes.filter((it) => it.name === name).map(({ id }) => id));
  const paths = [...new Set(named), ANY_DEPTH + name];
  return [`The agent ${agent} has no node at the path ${node}. Did you mean ${paths.join(" or ")}?`];
}

export async function push(ledger: Ledger, request: Push): Promise<Pushed> {
  const { name, text, base, group, mandatory, by, reason } = request;
  const [was] = await ledger.policies({ name });
  const point = request.point ?? (was ? undefined : request.home);
  const publishing = { name, text, base, group, by, reason };
  let policy: PublishedPolicy;
  if (mandatory) {
    if (point?.node !== undefined) throw new InputError("A mandatory policy applies to whole agents, not for a node.");
    const named: Agents | undefined = point && (point.agent === undefined ? "all" : `agent:${point.agent}`);
    const agents = named ?? was?.mandatory;
    if (!agents) throw new InputError("Say whom it is mandatory for: --for all, or --for agent:NAME.");
    policy = await ledger.mandate({ ...publishing, mandatory: agents });
  } else {
    policy = await (mandatory === false
      ? ledger.mandate({ ...publishing, mandatory: null })
      : ledger.publish(publishing));
    const isThere = (edit: Edit) => edit.policies.some((placement) => placement.policy === name);
    if (point) {
      await amend(ledger, point, { by, reason }, (old) =>
        isThere(old)
          ? old
          : { policies: [...old.policies, { policy: name }], without: old.without.filter((it) => it !== name) },
      );
    }
  }
  const changed = policy.version !== was?.version;
  const [before] = changed ? await ledger.policyVersions({ name, before: policy.version, limit: 1 }) : [];
  const assignments = (await ledger.assignments({})).filter((it) => it.policies.some((one) => one.policy === name));
  const diff = changed ? await diffOf(before, { ...policy, text }) : "";
  const warnings = await (await import("./lockouts.js")).lockoutsBy(ledger, name);
  if (point) warnings.push(...(await warningsAboutNode(ledger, point)));
  if (was?.mandatory && policy.mandatory && policy.mandatory !== "all" && policy.mandatory !== was.mandatory) {
    warnings.push(`It was mandatory for ${was.mandatory}, and is now for ${policy.mandatory} alone.`);
  }
  return { ...policy, changed, diff, assignments, warnings };
}
