// Keys, and the links and sessions by which a browser signs in. A secret has 192 random bits, so a plain hash hides it.
import { createHmac, hash, randomBytes } from "node:crypto";
import { Conflict, InputError } from "../../errors.js";
import { newId } from "../../text/new-id.js";
import { printable } from "../../text/printable.js";
import type { Act } from "../entities.js";
import type { Holder, IssuedKey, Key, KeyAct, Keyring, Lockout, Principal, Role, ServerKeyring } from "../keys.js";
import { isKeySecret } from "../keys.js";
import { raise } from "./events.js";
import { stopRunsOfKey } from "./key-runs.js";
import { limitOf, startsWith, when, where } from "./listing.js";
import { OPERATORS_EXTRA, once } from "./receipts.js";
import { all, execute, one, storable, type Transaction, type Work } from "./transaction.js";

const LINK_LASTS = 15 * 60_000;
export const SESSION_LASTS = 12 * 3_600_000;
const LINGERS = 24 * 3_600_000;
/** A process that still has an ended key sends it several times within this. */
const IN_USE_FOR = 60_000;
const SECRET_BYTES = 24;

type Kind = "key" | "link" | "session";
type Asked<K extends keyof Keyring> = Parameters<Keyring[K]>[0];

interface Row {
  readonly id: string;
  readonly kind: Kind;
  readonly role: Role;
  readonly name: string;
  /** The key that a link or a session came from. */
  readonly parent: string | null;
  readonly at: number;
  readonly author: string;
  readonly expires: number | null;
  readonly revoked: number | null;
  readonly note?: string | null;
  /** The key that replaced it. */
  readonly successor?: string | null;
  /** How long it was made to last. It is set with `successor`, when the grace period overwrites `expires`. */
  readonly lifetime?: number | null;
  /** When it was last sent after it had ended. */
  readonly refused?: number | null;
}

const hashOf = (secret: string): string => hash("sha256", secret, "hex");

const BY_HASH = "sha256:";

/** Someone who has found a leaked key knows only its secret. It is named by its hash, which may stand in a URL or a log. */
export const withoutKeySecret = (typed: string): string =>
  isKeySecret(typed) ? BY_HASH + hashOf(typed.trim()) : typed;

function keyOf(tx: Transaction, { id, role, name, note, at, author, expires, revoked, successor }: Row): Key {
  const state = revoked !== null ? "revoked" : expires !== null && expires <= tx.now ? "expired" : "active";
  return {
    id,
    role,
    name,
    note: note ?? undefined,
    state,
    at,
    by: author,
    expires: expires ?? undefined,
    replacedBy: successor ?? undefined,
  };
}

const endOf = (tx: Transaction, { revoked, expires }: Row): number => Math.min(revoked ?? tx.now, expires ?? tx.now);

function secretOf({ kind, role }: Pick<Row, "kind" | "role">, random: Buffer): string {
  const letter = kind !== "key" ? kind[0] : role === "agent" ? "a" : "o";
  return `kc${letter}_${random.toString("base64url", 0, SECRET_BYTES)}`;
}

function* issue(
  tx: Transaction,
  fields: Omit<Row, "id" | "at" | "revoked">,
  random: Buffer = randomBytes(SECRET_BYTES),
): Work<IssuedKey> {
  const row: Row = { ...fields, id: newId(), at: tx.now, revoked: null };
  const key = secretOf(row, random);
  yield* execute(
    "INSERT INTO keys (id, hash, kind, role, name, parent, at, author, expires, note) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
    ...[row.id, hashOf(key), row.kind, row.role, row.name, row.parent, row.at, row.author, row.expires],
    row.note ?? null,
  );
  return { ...keyOf(tx, row), key };
}

/**
 * A request that is sent again must get the same secret, which the ledger may not hold. So the secret is derived from
 * a random salt, which is kept with the receipt, and from the asker's credential, of which the ledger has only a hash.
 */
function* issueOnce(
  tx: Transaction,
  { receipt, credential }: KeyAct,
  work: (random?: Buffer) => Work<IssuedKey>,
): Work<IssuedKey> {
  if (receipt === undefined || credential === undefined) return yield* work();
  const derived = (salt: string) => createHmac("sha256", salt).update(credential).digest();
  function* withoutSecret(): Work<Key & { salt: string }> {
    const salt = randomBytes(SECRET_BYTES).toString("base64url");
    const { key: _, ...entry } = yield* work(derived(salt));
    return { ...entry, salt };
  }
  const { salt, ...entry } = yield* once(tx, receipt, withoutSecret, { extra: OPERATORS_EXTRA });
  const key = secretOf({ kind: "key", role: entry.role }, derived(salt));
  if (yield* one("SELECT 1 FROM keys WHERE hash = ?", hashOf(key))) return { ...entry, key };
  throw new Conflict(
    `This request has made the key ${entry.id} already. Only the session or token that asked can see its secret. Rotate that key to get a new secret.`,
  );
}

function* announce(tx: Transaction, did: string, { id, role, name }: Principal, { by, reason }: Act): Work<void> {
  yield* raise(tx, {
    type: "key",
    by,
    reason: `${did} key ${id} of the ${role} ${name}.${reason ? ` ${reason}` : ""}`,
  });
}

export function* addKey(tx: Transaction, request: Asked<"add">): Work<IssuedKey> {
  const { role, name, by, expires } = request;
  if (name.trim() === "" || name.length > 512 || storable(name) !== name) {
    throw new InputError("A key needs a name of 1 to 512 characters that is not blank.");
  }
  // What an agent's key does is recorded under `agent:NAME`.
  if (name.startsWith("agent:")) throw new InputError('Give the name alone, without "agent:".');
  const note = storable(request.note ?? "") || null;
  if (note && note.length > 512) throw new InputError("A key's note can have up to 512 characters.");
  const until = expires === undefined ? null : tx.now + Math.ceil(expires);
  return yield* issueOnce(tx, request, function* (random) {
    const issued = yield* issue(
      tx,
      { kind: "key", role, name, note, parent: null, author: by, expires: until },
      random,
    );
    yield* announce(tx, "Added", issued, request);
    return issued;
  });
}

/** Someone who rotates a leaked key and then revokes by name may mean the old key, and must not stop the new key's runs. */
const wasJustReplaced = (tx: Transaction, row: Row): boolean =>
  row.role === "agent" && !!row.successor && row.revoked === null && tx.now < endOf(tx, row) + LINGERS;

/** The key with that secret, or the one working key of that name, or else the one key whose id starts with it. */
function* meant(tx: Transaction, given: string, revoking = false): Work<Row> {
  const typed = withoutKeySecret(given);
  if (typed.startsWith(BY_HASH)) {
    const row = yield* one<Row>("SELECT * FROM keys WHERE kind = 'key' AND hash = ?", typed.slice(BY_HASH.length));
    if (row) return row;
    throw new InputError("No key here has that secret. Check that it is whole, and that it is from this server.");
  }
  const isKey = when("kind = ?", "key");
  const byId = where(isKey, startsWith("id", typed));
  const named = yield* all<Row>("SELECT * FROM keys WHERE kind = 'key' AND name = ?", typed);
  const rows =
    named.length > 0 || typed === ""
      ? named.filter((row) => keyOf(tx, row).state === "active" || (revoking && wasJustReplaced(tx, row)))
      : yield* all<Row>(`SELECT * FROM keys ${byId.sql} LIMIT 10`, ...byId.values);
  const [first, second] = rows;
  if (!first) throw new InputError(`No working key has the name or id "${printable(typed)}". See: killcord keys`);
  if (!second) return first;
  const choices = rows
    .map(({ id, role, note, at, successor }) => {
      const replaced = successor ? `, replaced by ${successor}` : "";
      return `\n  ${id} (${role}, added ${new Date(at).toISOString()}${replaced}) ${printable(note ?? "")}`.trimEnd();
    })
    .join("");
  throw new InputError(`"${printable(typed)}" matches more than one key. Say which:${choices}`);
}

function* replaceKey(tx: Transaction, request: Asked<"rotate">, random?: Buffer): Work<IssuedKey> {
  const old = yield* meant(tx, request.id);
  const { state } = keyOf(tx, old);
  if (state !== "active") throw new InputError(`Key ${old.id} is ${state}. Add a new one: killcord keys add`);
  const lifetime = old.successor ? (old.lifetime ?? null) : old.expires && old.expires - old.at;
  const expires = lifetime === null ? null : tx.now + lifetime;
  const issued = yield* issue(tx, { ...old, author: request.by, expires, successor: null }, random);
  yield* execute("UPDATE keys SET successor = ?, lifetime = ? WHERE id = ?", issued.id, lifetime, old.id);
  // Whoever rotates their own token stays signed in. Its other sessions end with it.
  const session = yield* one<Row>("SELECT * FROM keys WHERE hash = ?", hashOf(request.credential ?? ""));
  if (session?.parent === old.id) {
    const until = Math.min(session.at + SESSION_LASTS, expires ?? Number.POSITIVE_INFINITY);
    yield* execute("UPDATE keys SET parent = ?, expires = ? WHERE id = ?", issued.id, until, session.id);
  }
  const ends = tx.now + Math.ceil(request.grace ?? 0);
  yield* execute(
    "UPDATE keys SET expires = ? WHERE (id = ? OR parent = ?) AND (expires IS NULL OR expires > ?)",
    ...[ends, old.id, old.id, ends],
  );
  yield* announce(tx, `Replaced key ${old.id} with`, issued, request);
  return issued;
}

export const rotateKey = (tx: Transaction, request: Asked<"rotate">): Work<IssuedKey> =>
  issueOnce(tx, request, (random) => replaceKey(tx, request, random));

export function* revokeKeys(tx: Transaction, request: Asked<"revoke">): Work<Key> {
  const row = yield* meant(tx, request.id, true);
  yield* execute(
    "UPDATE keys SET revoked = ? WHERE (id = ? OR parent = ?) AND revoked IS NULL",
    tx.now,
    row.id,
    row.id,
  );
  const key = keyOf(tx, { ...row, revoked: tx.now });
  if (row.revoked !== null) return key;
  yield* announce(tx, "Revoked", key, request);
  if (key.role === "agent") yield* stopRunsOfKey(tx, key, request);
  return key;
}

export function* listKeys(tx: Transaction, request: Asked<"list">): Work<Key[]> {
  const { sql, values } = where(when("kind = ?", "key"), when("n < (SELECT n FROM keys WHERE id = ?)", request.before));
  const rows = yield* all<Row>(`SELECT * FROM keys ${sql} ORDER BY n DESC LIMIT ?`, ...values, limitOf(request));
  return rows.map((row) => keyOf(tx, row));
}

/** A session stands for the key that began it, if one did. */
export function* holderOf(tx: Transaction, secret: string, kind: Kind): Work<Holder | undefined> {
  const row = yield* one<Row>("SELECT * FROM keys WHERE hash = ? AND kind = ?", hashOf(secret), kind);
  if (!row) return undefined;
  const holder = { id: row.parent ?? row.id, role: row.role, name: row.name, expires: row.expires ?? undefined };
  if (keyOf(tx, row).state === "active") return holder;
  return row.role === "agent" && tx.now < endOf(tx, row) + LINGERS ? { ...holder, ended: true } : undefined;
}

export function* recordRefusal(tx: Transaction, id: string): Work<void> {
  yield* execute("UPDATE keys SET refused = ? WHERE id = ?", tx.now, id);
}

/** An agent that has begun a run since its last key ended has a ledger of its own machine, and needs no key. */
export function* lockoutOf(tx: Transaction, agent: string, lastStart = 0): Work<Lockout | undefined> {
  const rows = yield* all<Row>("SELECT * FROM keys WHERE role = 'agent' AND name = ?", agent);
  const ended = rows.filter((row) => keyOf(tx, row).state !== "active").sort((a, b) => endOf(tx, b) - endOf(tx, a));
  const partly = ended.length < rows.length;
  const row =
    ended.find(({ refused }) => refused && refused > tx.now - IN_USE_FOR) ??
    ended.find((row) => !partly && endOf(tx, row) >= lastStart);
  return row && { key: row.id, state: row.revoked === null ? "expired" : "revoked", at: endOf(tx, row), partly };
}

/** A link or a session, which outlives neither `lasts` nor its key. */
function* derive(
  tx: Transaction,
  kind: Kind,
  from: Parameters<ServerKeyring["link"]>[0],
  lasts: number,
): Work<IssuedKey> {
  const { role, name } = from;
  yield* execute("DELETE FROM keys WHERE kind <> 'key' AND expires < ?", tx.now);
  const key = yield* one<Row>("SELECT * FROM keys WHERE id = ? AND kind = 'key'", from.parent ?? "");
  const expires = Math.min(tx.now + lasts, key?.revoked ?? key?.expires ?? Number.POSITIVE_INFINITY);
  return yield* issue(tx, { kind, role, name, parent: key?.id ?? null, author: name, expires });
}

export function* makeLink(
  tx: Transaction,
  request: Parameters<ServerKeyring["link"]>[0],
): Work<{ secret: string; expires: number }> {
  const { key, expires = tx.now } = yield* derive(tx, "link", request, LINK_LASTS);
  return { secret: key, expires };
}

export function* signIn(tx: Transaction, secret: string): Work<{ secret: string; holder: Principal } | undefined> {
  const link = yield* one<Row>("DELETE FROM keys WHERE hash = ? AND kind = 'link' RETURNING *", hashOf(secret));
  const linked = link && keyOf(tx, link).state === "active" ? { ...link, id: link.parent ?? link.id } : undefined;
  const holder = linked ?? (yield* holderOf(tx, secret, "key"));
  if (!holder || holder.role === "agent") return undefined;
  const { role, name } = holder;
  const { key } = yield* derive(tx, "session", { role, name, parent: holder.id }, SESSION_LASTS);
  const session = yield* holderOf(tx, key, "session");
  return session && { secret: key, holder: session };
}

export function* signOut(_: Transaction, session: string): Work<void> {
  yield* execute("DELETE FROM keys WHERE hash = ? AND kind = 'session'", hashOf(session));
}
