import { InputError } from "../../errors.js";
import { closestByFolder } from "../../host/working-folder.js";
import type { Ledger } from "../../ledger/ledger.js";
import { activeAt, listRecords, type RunRecord, readRecord, storeFolder } from "./records.js";

/**
 * The run that `last`, `run:ID` or the start of an id means, from the snapshot store alone. `last` is the newest
 * run in the folder that is nearest to `cwd`, or if none is near, the newest anywhere.
 */
export async function findRun(
  target: string,
  options: { env?: NodeJS.ProcessEnv; cwd?: string } = {},
): Promise<string> {
  const { env = process.env } = options;
  const { records, faults } = listRecords(env);
  if (target === "last") {
    // The record that cannot be read may be the last one.
    if (faults.length > 0) throw faults[0];
    const known = new Set(records.map(({ run }) => run));
    const outermost = records.filter(({ parent }) => !parent || !known.has(parent) || parent === env.KILLCORD_RUN);
    // A session with hooks alone may have been resumed long after it began.
    const timeOf = (record: RunRecord) => (record.session && record.end?.at) || activeAt(record, env);
    outermost.sort((a, b) => timeOf(b) - timeOf(a));
    const last = closestByFolder(outermost, ({ folder }) => folder, options.cwd) ?? outermost[0];
    if (last) return last.run;
    throw new InputError(`There is no snapshot in ${storeFolder(env)}. One is taken by: killcord run -- COMMAND`);
  }
  const id = target.replace(/^run:/, "");
  if (id !== "" && readRecord(id, env)) return id;
  const [match, ...more] = records.map(({ run }) => run).filter((run) => id !== "" && run.startsWith(id));
  if (match && more.length === 0) return match;
  if (match) throw new InputError(`"${id}" fits ${[match, ...more].slice(0, 5).join(", ")}. Give more of the id.`);
  throw new InputError(`There is no snapshot of a run "${id}", so nothing was changed. Give a run's id, or "last".`);
}

/** The run that any target means. The store knows runs by id, so only the other kinds of target need a ledger that works. */
export async function runMeant(
  target: string,
  options: { env?: NodeJS.ProcessEnv; cwd?: string; ledger?: Ledger } = {},
): Promise<string> {
  let unknown: unknown;
  if (!/^(thread|agent|pid):/.test(target)) {
    try {
      return await findRun(target, options);
    } catch (error) {
      if (target === "last" || target.startsWith("run:")) throw error;
      unknown = error;
    }
  }
  const { resolveRun } = await import("../../operations/target.js");
  let ledger = options.ledger;
  try {
    ledger ??= await (await import("../../ledger/open.js")).openLedger();
    const session = await resolveRun(ledger, target, { door: "hooks" }).catch(() => undefined);
    const alone = session?.parent ? undefined : session;
    const supervised = await resolveRun(ledger, target, { door: "supervisor" }).catch(
      (error) => alone ?? Promise.reject(error),
    );
    return (alone && alone.started > supervised.started ? alone : supervised).id;
  } catch (error) {
    throw unknown ?? error;
  } finally {
    if (!options.ledger) await ledger?.close();
  }
}
