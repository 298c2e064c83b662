// Publishing a policy, and reading the catalogue.
import { Conflict, InputError } from "../../../errors.js";
import { readDraft, refuseSecrets } from "../../../policy/published/draft.js";
import { printable } from "../../../text/printable.js";
import type { Agents, PolicyVersion, PublishedPolicy, PublishRequest } from "../../published.js";
import { raise } from "../events.js";
import { when, where } from "../listing.js";
import { all, execute, one, storable, type Transaction, type Work } from "../transaction.js";
import { activateChange } from "./activate.js";

const MAX_POLICIES = 1000;
const MAX_GROUP_LENGTH = 100;

interface VersionRow extends Pick<PolicyVersion, "name" | "version" | "digest" | "at"> {
  readonly author: string;
  readonly note: string | null;
}

const headOf = ({ name, version, digest, author, note, at }: VersionRow): Omit<PolicyVersion, "text"> => ({
  name,
  version,
  digest,
  by: author,
  note: note ?? undefined,
  at,
});

export function* listPolicies(_: Transaction, { name }: { name?: string }): Work<PublishedPolicy[]> {
  const { sql, values } = where(when("p.name = ?", name));
  const rows = yield* all<VersionRow & { grp: string | null; mandatory: Agents | null }>(
    `SELECT p.name, p.grp, p.mandatory, v.version, v.digest, v.author, v.note, v.at
     FROM policies p JOIN policy_versions v ON v.name = p.name AND v.version = p.latest ${sql} ORDER BY p.name`,
    ...values,
  );
  return rows.map((row) => ({ ...headOf(row), group: row.grp ?? undefined, mandatory: row.mandatory ?? undefined }));
}

export function* listPolicyVersions(
  _: Transaction,
  { name, version, before, limit = 20 }: { name: string; version?: number; before?: number; limit?: number },
): Work<PolicyVersion[]> {
  const { sql, values } = where(when("name = ?", name), when("version = ?", version), when("version < ?", before));
  const rows = yield* all<VersionRow & { text: string }>(
    `SELECT name, version, text, digest, author, note, at FROM policy_versions ${sql} ORDER BY version DESC LIMIT ?`,
    ...values,
    Math.max(0, Math.min(Math.floor(limit), 100)),
  );
  return rows.map((row) => ({ ...headOf(row), text: row.text }));
}

const groupWords = (group?: string | null): string => (group ? `in the group ${group}` : "in no group");
const mandateWords = (agents?: Agents | null): string => `mandatory for ${agents ?? "nobody"}`;

function* checkNew(name: string): Work<void> {
  if (!/^[a-z0-9][\w.-]{0,63}$/i.test(name)) {
    throw new InputError(
      `"${printable(name)}" cannot name a policy. Use up to 64 letters, digits, dots, dashes and underscores.`,
    );
  }
  const { count } = (yield* one<{ count: number }>("SELECT count(*) AS count FROM policies")) as { count: number };
  if (count >= MAX_POLICIES) throw new InputError(`A ledger holds at most ${MAX_POLICIES} published policies.`);
}

/** Refuses a change that would undo another, which its author has not seen. */
function checkBase(request: PublishRequest, was: PublishedPolicy | undefined, mandatory: Agents | null): void {
  const { name, base, group, baseGroup, baseMandatory } = request;
  if (base !== undefined && base !== (was?.version ?? 0)) {
    const now = was ? `is at version ${was.version}, by ${was.by}` : "does not exist";
    throw new Conflict(
      `The policy ${name} ${now}, and this edit began from version ${base}. Your change was not made.`,
    );
  }
  const overtaken = <T>(seen: T | undefined, wanted: T | undefined, now: T) =>
    seen !== undefined && wanted !== undefined && now !== seen && now !== wanted;
  const changed = `Someone has changed the policy ${name} meanwhile. It is now`;
  if (overtaken(baseGroup, group, was?.group ?? null)) {
    throw new Conflict(`${changed} ${groupWords(was?.group)}, and your change was not made.`);
  }
  if (overtaken(baseMandatory, mandatory, was?.mandatory ?? null)) {
    throw new Conflict(`${changed} ${mandateWords(was?.mandatory)}, and your change was not made.`);
  }
}

function* store(tx: Transaction, request: PublishRequest, was: PublishedPolicy | undefined, mandatory: Agents | null) {
  const { name, text, by, reason } = request;
  const latest = was?.version ?? 0;
  if (!was) yield* checkNew(name);
  checkBase(request, was, mandatory);
  if (!was && text === undefined) throw new InputError(`There is no policy ${name}. See: killcord policy list`);
  const group = request.group === undefined ? (was?.group ?? null) : request.group && storable(request.group);
  if (group?.trim() === "" || (group?.length ?? 0) > MAX_GROUP_LENGTH) {
    throw new InputError(`A group's name has 1 to ${MAX_GROUP_LENGTH} characters, and is not blank.`);
  }

  const changes: string[] = [];
  const [last] = yield* listPolicyVersions(tx, { name, limit: 1 });
  const version = text === undefined || text === last?.text ? latest : latest + 1;
  if (text !== undefined && version > latest) {
    const { digest, terms, document } = readDraft(text, name);
    refuseSecrets(text, name, document);
    yield* execute(
      "INSERT INTO policy_versions (name, version, text, digest, terms, author, note, at) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
      ...[name, version, text, digest, JSON.stringify(terms), by, reason ? storable(reason) : null, tx.now],
    );
    changes.push(`is at version ${version}`);
  }
  if (mandatory !== (was?.mandatory ?? null)) changes.push(`is ${mandateWords(mandatory)}`);
  if (group !== (was?.group ?? null)) changes.push(`is ${groupWords(group)}`);
  if (changes.length > 0) {
    yield* execute(
      `INSERT INTO policies (name, latest, grp, mandatory) VALUES (?, ?, ?, ?)
       ON CONFLICT (name) DO UPDATE SET latest = excluded.latest, grp = excluded.grp, mandatory = excluded.mandatory`,
      ...[name, version, group, mandatory],
    );
    yield* activateChange(tx);
    const said = `The policy ${name} ${changes.join(", and ")}.${reason ? ` ${reason}` : ""}`;
    yield* raise(tx, { type: "publish", rule: name, reason: said, by });
  }
  return (yield* listPolicies(tx, { name }))[0] as PublishedPolicy;
}

export function* publish(tx: Transaction, request: PublishRequest): Work<PublishedPolicy> {
  const [was] = yield* listPolicies(tx, request);
  if (was?.mandatory) {
    throw new InputError(`The policy ${was.name} is mandatory. Only an admin can change it, with --mandatory.`);
  }
  return yield* store(tx, request, was, null);
}

export function* mandate(
  tx: Transaction,
  request: PublishRequest & { mandatory: Agents | null },
): Work<PublishedPolicy> {
  const { mandatory } = request;
  if (mandatory !== null && !/^(all|agent:[^\0]+)$/.test(mandatory)) {
    throw new InputError("A policy is mandatory for all, or for agent:NAME.");
  }
  const [was] = yield* listPolicies(tx, request);
  return yield* store(tx, request, was, mandatory);
}
