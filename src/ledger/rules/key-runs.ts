// The runs that use an agent's key. A server puts the key's id in a run's details, so that a revocation can stop that run.
import { Rejected } from "../../errors.js";
import type { OpenRunRequest } from "../claims.js";
import type { Act, Latch } from "../entities.js";
import type { Principal } from "../keys.js";
import type { Context } from "./context.js";
import { setLatch } from "./latches.js";
import { all, execute, one, type Transaction, type Work } from "./transaction.js";

/** A run that fell silent within this time may only be cut off from its server. */
const MAY_RETURN_FOR = 24 * 3_600_000;
/** How long after its stop a run can report its end with a key that has ended. */
const TIME_TO_REPORT = 3_600_000;

const keyIdIn = (details: string): unknown => (JSON.parse(details) as { keyId?: unknown }).keyId;

/**
 * A run belongs to the key that last opened or joined it. Returns false for a key that has ended, which can join its own
 * stopped run, and must change nothing. A server trusts its cache of keys for a second, so the key is checked here too.
 */
export function* bindToKey(tx: Transaction, { id, details: { keyId } }: OpenRunRequest, joins: boolean): Work<boolean> {
  if (typeof keyId !== "string") return true;
  if (yield* one("SELECT 1 FROM keys WHERE id = ? AND (revoked IS NOT NULL OR expires <= ?)", keyId, tx.now)) {
    if (yield* isStoppedRunOfKey(tx, keyId, id)) return false;
    throw new Rejected("The key has expired or was revoked.");
  }
  const run = joins ? yield* one<{ details: string }>("SELECT details FROM runs WHERE id = ?", id) : undefined;
  if (run && keyIdIn(run.details) !== keyId) {
    const details = JSON.stringify({ ...JSON.parse(run.details), keyId });
    yield* execute("UPDATE runs SET details = ? WHERE id = ?", details, id);
  }
  return true;
}

/**
 * Stops the runs alone, and not their threads, which the agent's other keys may carry on. A hook's session has no process
 * and nothing to abort, so it is left for the next key.
 */
export function* stopRunsOfKey(tx: Transaction, key: Principal, act: Act): Work<void> {
  const runs = "SELECT details, context FROM runs JOIN contexts ON run = id WHERE agent = ? AND process IS NOT NULL";
  const rows = yield* all<{ details: string; context: string }>(
    `${runs} AND state = 'running' UNION ALL ${runs} AND ended >= ? AND state = 'lost'`,
    ...[key.name, key.name, tx.now - MAY_RETURN_FOR],
  );
  const contexts = rows.filter((row) => keyIdIn(row.details) === key.id).map((row): Context => JSON.parse(row.context));
  const ids = new Set(contexts.map(({ id }) => id));
  const reason = `Its key ${key.id} was revoked.${act.reason ? ` ${act.reason}` : ""}`;
  const stop: Omit<Latch, "target"> = { level: "stop", cause: "operator", reason, at: tx.now, by: act.by };
  for (const context of contexts) {
    const isChild = context.ancestors.some(({ id }) => ids.has(id));
    yield* setLatch(tx, { ...stop, target: `run:${context.id}` }, context, isChild);
  }
}

/** Whether the run is this key's own, and an operator has lately stopped it. */
export function* isStoppedRunOfKey(tx: Transaction, keyId: string, id: string): Work<boolean> {
  const run = yield* one<{ details: string }>(
    `SELECT details FROM runs WHERE id = ?
     AND EXISTS (SELECT 1 FROM latches WHERE target = ? AND cause = 'operator' AND level <> 'pause' AND at > ?)`,
    ...[id, `run:${id}`, tx.now - TIME_TO_REPORT],
  );
  return run !== undefined && keyIdIn(run.details) === keyId;
}
