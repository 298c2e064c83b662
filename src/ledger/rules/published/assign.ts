import { SCOPES } from "../../../decision.js";
import { Conflict, InputError } from "../../../errors.js";
import { printable } from "../../../text/printable.js";
import type { Assigning, Assignment, Placement, Post } from "../../published.js";
import { raise } from "../events.js";
import { execute, type Transaction, type Work } from "../transaction.js";
import { listAssignments, mandatoryFor } from "./bindings.js";
import { listPolicies } from "./catalogue.js";
import { takeEffect } from "./effect.js";

const MOST_AT_A_POST = 32;
const MOST_NODES = 500;

/** A misspelt scope would leave the policy in front of nothing. */
const areAll = (list: unknown, fits: (item: string) => boolean): boolean =>
  list === undefined || (Array.isArray(list) && list.every((item) => typeof item === "string" && fits(item)));

export const postName = ({ agent, node }: Post): string =>
  agent === undefined ? "all agents" : node === undefined ? `agent ${agent}` : `node ${node} of agent ${agent}`;

function* check(tx: Transaction, { agent, node, policies, without = [] }: Assigning): Work<void> {
  if (agent === "" || node === "") throw new InputError("An agent's or a node's name cannot be empty.");
  if (agent === undefined && node !== undefined) throw new InputError("A node belongs to an agent. Name the agent.");
  if (agent === undefined && without.length > 0) {
    throw new InputError("Nothing is assigned above all agents, so nothing can be left out there.");
  }
  if (Math.max(policies.length, without.length) > MOST_AT_A_POST) {
    throw new InputError(`An assignment names at most ${MOST_AT_A_POST} policies.`);
  }
  const named: readonly Placement[] = [...policies, ...without.map((policy) => ({ policy }))];
  for (const { policy, version, scopes, names } of named) {
    const [known] = yield* listPolicies(tx, { name: policy });
    if (!known) throw new InputError(`There is no policy ${printable(policy)}. See: killcord policy list`);
    if (version !== undefined && !(Number.isInteger(version) && version >= 1 && version <= known.version)) {
      throw new InputError(`The policy ${policy} has versions 1 to ${known.version}, and no version ${version}.`);
    }
    if (!areAll(scopes, (scope) => SCOPES.some((known) => known === scope)) || !areAll(names, (name) => name !== "")) {
      throw new InputError(`An assignment's scopes are a list of ${SCOPES.join(", ")}, and its names a list of globs.`);
    }
    if (scopes?.length === 0 || names?.length === 0) {
      throw new InputError(`With an empty list of scopes or names, ${policy} would cover nothing. Leave the list out.`);
    }
  }
  const twice = policies.find(({ policy }, at) => policies.findIndex((other) => other.policy === policy) !== at);
  if (twice) throw new InputError(`The policy ${twice.policy} is in the assignment twice. Name it once.`);
}

/** What an assignment already says of a policy that has since become mandatory may stay: it counts for nothing. */
function* checkMandatory({ agent = "", policies, without = [] }: Assigning, was: Assignment | undefined): Work<void> {
  const mandatory = yield* mandatoryFor(agent);
  const placed = new Set(was?.policies.map((placement) => JSON.stringify(placement)));
  const touched = [
    ...policies.filter((placement) => !placed.has(JSON.stringify(placement))).map(({ policy }) => policy),
    ...without.filter((policy) => !was?.without.includes(policy)),
  ].find((policy) => mandatory.includes(policy));
  if (touched) {
    throw new InputError(`The policy ${touched} is mandatory here, so an assignment cannot drop, narrow or pin it.`);
  }
}

export function* assign(tx: Transaction, request: Assigning): Work<Assignment> {
  const { agent, node, base, by, reason } = request;
  const policies = request.policies.map(({ policy, version, scopes, names }) => ({ policy, version, scopes, names }));
  const without = [...new Set(request.without)];
  yield* check(tx, request);
  const near = yield* listAssignments(tx, { agent: agent ?? "" });
  const was = near.find((it) => it.agent === agent && it.node === node);
  const post = postName(request);
  if (base !== undefined && base !== (was?.revision ?? 0)) {
    const now = was ? `is at revision ${was.revision}, by ${was.by}` : "does not exist";
    throw new Conflict(`The assignment for ${post} ${now}, and this edit began from revision ${base}. Try it again.`);
  }
  if (!was && node !== undefined && near.filter((it) => it.node !== undefined).length >= MOST_NODES) {
    throw new InputError(`At most ${MOST_NODES} nodes of an agent can have an assignment.`);
  }
  yield* checkMandatory({ ...request, policies }, was);
  const body = JSON.stringify({ policies, without });
  if (was && body === JSON.stringify({ policies: was.policies, without: was.without })) return was;

  const revision = (was?.revision ?? 0) + 1;
  yield* execute(
    `INSERT INTO assignments (agent, node, revision, body, author, at) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (agent, node)
     DO UPDATE SET revision = excluded.revision, body = excluded.body, author = excluded.author, at = excluded.at`,
    ...[agent ?? "", node ?? "", revision, body, by, tx.now],
  );
  yield* takeEffect(tx);
  const names = policies.map(({ policy, version }) => (version ? `${policy}@${version}` : policy)).join(", ");
  const dropped = without.length > 0 ? `, without ${without.join(", ")}` : "";
  const said = `Assigned to ${post}: ${names || "nothing"}${dropped}.${reason ? ` ${reason}` : ""}`;
  yield* raise(tx, { type: "assign", target: agent === undefined ? "all" : `agent:${agent}`, agent, reason: said, by });
  return { agent, node, revision, ...JSON.parse(body), by, at: tx.now };
}
