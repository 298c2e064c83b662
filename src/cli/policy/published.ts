// The verbs of `killcord policy` that work on the ledger's published policies.
import type { Scope } from "../../decision.js";
import { InputError } from "../../errors.js";
import type { Ledger } from "../../ledger/ledger.js";
import type { Assignment, AssignmentPoint, Binding, Placement } from "../../ledger/published.js";
import { pointName } from "../../ledger/rules/published/assign.js";
import { isAbove } from "../../ledger/rules/published/inheritance.js";
import { liveRuns } from "../../operations/live-runs.js";
import { actOf } from "../../operations/operator.js";
import { policyFile, pushFile } from "../../operations/policies/file.js";
import { lockoutsBy } from "../../operations/policies/lockouts.js";
import * as publishing from "../../operations/policies/publishing.js";
import { ANY_DEPTH } from "../../policy/published/node-path.js";
import { printable } from "../../text/printable.js";
import { paint, print, printJson, tell, warn } from "../output.js";
import { table } from "../table.js";
import { ago, reach, timestamp } from "../views/format.js";
import { type Flags, wholeNumber } from "./flags.js";

const shownLines = (text: string): string =>
  text
    .replace(/\r?\n$/, "")
    .split(/\r?\n/)
    .map(printable)
    .join("\n");

function named(typed: string | undefined, verb: string): ReturnType<typeof publishing.splitVersion> {
  if (typed) return publishing.splitVersion(typed);
  throw new InputError(`Name the policy: killcord policy ${verb} NAME. See: killcord policy list`);
}

function pointIn(flags: Flags): AssignmentPoint {
  const point = publishing.pointOf(flags.for, flags.node);
  if (!point) throw new InputError("Say where: --for all, or --for agent:NAME, with --node N or without.");
  return point;
}

function mandatoryIn({ mandatory, optional }: Flags): boolean | undefined {
  if (mandatory && optional) throw new InputError("Give --mandatory or --optional, not both.");
  return optional ? false : mandatory;
}

/** Says how many live runs are under the points, and warns of an agent that the ledger has never seen. */
async function reportReach(ledger: Ledger, points: readonly AssignmentPoint[]): Promise<void> {
  const agents = new Set(points.map(({ agent }) => agent));
  const live = await liveRuns(ledger, { target: "all" });
  print(reach({ ledger: ledger.where, reached: live.filter((run) => agents.has(undefined) || agents.has(run.agent)) }));
  for (const agent of agents) {
    if (agent === undefined || (await ledger.runs({ target: `agent:${agent}`, limit: 1 })).length > 0) continue;
    tell(`No agent named ${printable(agent)} has run here yet. Check its spelling.`);
  }
}

async function reportPush(ledger: Ledger, pushed: publishing.Pushed, { json }: Flags) {
  if (json) return printJson(pushed);
  const { name, version, changed, diff, mandatory, assignments, warnings } = pushed;
  if (diff) print(`${shownLines(diff)}\n`);
  print(changed ? `Published ${name}@${version}.` : `The text of ${name}@${version} is unchanged.`);
  const points: AssignmentPoint[] = mandatory ? [publishing.pointOf(mandatory) ?? {}] : [];
  if (points[0]) print(printable(`It is mandatory for ${pointName(points[0])}.`));
  for (const assignment of assignments) {
    const pin = assignment.policies.find(({ policy }) => policy === name)?.version;
    const pinned = pin !== undefined && pin !== version;
    print(printable(`It is assigned to ${pointName(assignment)}${pinned ? `, pinned to version ${pin}` : ""}.`));
    if (!pinned) points.push(assignment);
  }
  await reportReach(ledger, points);
  warnings.forEach(warn);
  if (!mandatory && assignments.length === 0)
    tell(`The policy is not assigned anywhere yet. Next: killcord policy assign ${name} --for all`);
  else if (changed && version > 1) {
    tell(`To go back: killcord policy restore ${name}@${version - 1}${mandatory ? " --mandatory" : ""}`);
  }
}

export async function push(ledger: Ledger, file: string | undefined, flags: Flags): Promise<void> {
  const act = actOf("policy push", flags.reason);
  const options = { ...flags, base: wholeNumber("base", flags.base, 0), mandatory: mandatoryIn(flags) };
  await reportPush(ledger, await pushFile(ledger, policyFile(file), options, act), flags);
}

export async function restore(ledger: Ledger, typed: string | undefined, flags: Flags): Promise<void> {
  const act = actOf("policy restore", flags.reason);
  const { name, version } = named(typed, "restore");
  if (version === undefined) throw new InputError(`Say which version, as in: ${printable(name)}@1`);
  const { text } = await publishing.versionOf(ledger, name, version);
  const reason = act.reason ?? `Back to version ${version}.`;
  const pushed = await publishing.push(ledger, { name, text, mandatory: flags.mandatory, ...act, reason });
  await reportPush(ledger, pushed, flags);
}

function narrowing({ scopes, names }: Placement | Binding): string {
  return [scopes?.join(", "), names && `named ${names.join(", ")}`].filter(Boolean).join(" ");
}

async function reportAssignment(ledger: Ledger, assignment: Assignment, { json }: Flags): Promise<void> {
  if (json) return printJson(assignment);
  const placed = assignment.policies.map((it) => {
    const only = narrowing(it);
    return `${it.policy}${it.version ? `@${it.version}` : ""}${only && ` (${only})`}`;
  });
  const exempt = assignment.without.length > 0 ? ` Exempt from: ${assignment.without.join(", ")}.` : "";
  print(printable(`Assigned to ${pointName(assignment)}: ${placed.join(", ") || "nothing"}.${exempt}`));
  await reportReach(ledger, [assignment]);
}

export async function assign(ledger: Ledger, typed: string | undefined, flags: Flags): Promise<void> {
  const act = actOf("policy assign", flags.reason);
  const { name: policy, version } = named(typed, "assign");
  const scopes = flags.scope?.flatMap((scope) => scope.split(",")) as Scope[] | undefined;
  const placement = { policy, version, scopes, names: flags.only?.flatMap((glob) => glob.split(",")) };
  const [point, position] = [pointIn(flags), wholeNumber("position", flags.position, 1)];
  const assignment = await publishing.place(ledger, point, placement, act, position);
  await reportAssignment(ledger, assignment, flags);
  [...(await lockoutsBy(ledger, policy)), ...(await publishing.warningsAboutNode(ledger, point))].forEach(warn);
}

export async function unassign(ledger: Ledger, typed: string | undefined, flags: Flags): Promise<void> {
  const act = actOf("policy unassign", flags.reason);
  const [{ name }, point] = [named(typed, "unassign"), pointIn(flags)];
  const before = await ledger.assignments({ agent: point.agent });
  await reportAssignment(ledger, await publishing.remove(ledger, point, name, act), flags);
  const exempt = new Set(before.filter(({ without }) => without.includes(name)).map(pointName));
  for (const other of await ledger.assignments({ agent: point.agent })) {
    if (exempt.has(pointName(other)) && !other.without.includes(name)) {
      tell(printable(`The ${pointName(other)} is no longer exempt from it.`));
    }
    if (isAbove(point, other) && other.policies.some(({ policy }) => policy === name)) {
      tell(printable(`It is still assigned to ${pointName(other)}.`));
    }
  }
  (await publishing.warningsAboutNode(ledger, point)).forEach(warn);
}

async function listFor(ledger: Ledger, point: AssignmentPoint, { json }: Flags): Promise<void> {
  const bindings = await ledger.bindings(point);
  if (json) return printJson(bindings.map((it, at) => ({ id: String(at + 1), ...it })));
  if (bindings.length === 0) return tell(printable(`No published policy applies to ${pointName(point)}.`));
  const rows = bindings.map((it) => {
    const exempt = [...(it.exceptPaths ?? []), ...(it.exceptNodes ?? []).map((name) => ANY_DEPTH + name)];
    return [
      `${it.policy}@${it.version}`,
      it.node === undefined ? it.from : `node ${it.byPath ? "" : ANY_DEPTH}${it.node}`,
      [narrowing(it), exempt.length > 0 && `outside ${exempt.join(", ")}`].filter(Boolean).join(", "),
      it.observe ? "observe" : "",
    ];
  });
  print(table(rows, ["POLICY", "FROM", "ONLY", "MODE"]));
}

export async function list(ledger: Ledger, _: string | undefined, flags: Flags): Promise<void> {
  const point = publishing.pointOf(flags.for);
  if (point) return listFor(ledger, point, flags);
  const assignments = await ledger.assignments({});
  const policies = (await ledger.policies({})).map((policy) => ({
    id: policy.name,
    ...policy,
    assigned: assignments
      .filter(({ policies }) => policies.some((it) => it.policy === policy.name))
      .map(({ agent, node }) => ({ agent, node })),
  }));
  if (flags.json) return printJson(policies);
  if (policies.length === 0)
    return tell(`Nothing is published in ${printable(ledger.where)}. See: killcord policy push`);
  const rows = policies.map(({ name, version, group, by, at, mandatory, assigned }) => {
    const points = [...(mandatory ? [`${mandatory} (mandatory)`] : []), ...assigned.map(pointName)];
    return [`${name}@${version}`, group, `${by}, ${ago(at)}`, points.join("; ") || "nowhere"];
  });
  print(table(rows, ["POLICY", "GROUP", "BY", "HOLDS FOR"]));
}

export async function show(ledger: Ledger, typed: string | undefined, flags: Flags): Promise<void> {
  const { name, version } = named(typed, "show");
  const found = await publishing.versionOf(ledger, name, version);
  if (flags.json) return printJson(found);
  // A file must get the text as it is, to be edited and pushed again.
  print(process.stdout.isTTY ? shownLines(found.text) : found.text.replace(/\n$/, ""));
  tell(`To publish an edit of it: killcord policy push FILE --name ${name} --base ${found.version}`);
}

export async function log(ledger: Ledger, typed: string | undefined, flags: Flags): Promise<void> {
  const { name, version } = named(typed, "log");
  const newest = await publishing.versionOf(ledger, name, version);
  const versions = await ledger.policyVersions({ name, before: newest.version + 1, limit: 21 });
  const entries = [];
  for (const [at, it] of versions.slice(0, 20).entries()) {
    entries.push({ id: `${name}@${it.version}`, ...it, diff: await publishing.diffOf(versions[at + 1], it) });
  }
  if (flags.json) return printJson(entries);
  for (const { id, by, at, note, diff } of entries) {
    print(`${paint("bold", id)}  ${timestamp(at)}  ${printable(`by ${by}${note ? `: ${note}` : ""}`)}`);
    print(`${shownLines(diff)}\n`);
  }
  if (versions[20]) tell(`For older ones: killcord policy log ${name}@${versions[20].version}`);
}
