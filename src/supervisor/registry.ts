// What `kill` and the dead man's switch must know of live supervisors. It is kept in plain files, apart from the ledger,
// so that a ledger that is locked, full or corrupt cannot keep a tree alive.

import { existsSync, linkSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { stat } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Grounds } from "../decision.js";
import { codeOf } from "../errors.js";
import { homeFolder } from "../host/home.js";
import { readJsonFile, writeJsonFile } from "../host/json-file.js";
import { identify } from "../host/process-identity.js";
import type { TreeSummary } from "./process-summary.js";
import type { ProcessId } from "./tree/system.js";
import { isRunning } from "./tree/this-system.js";
import { Tree, type TreeHandle } from "./tree/tree.js";

/** One supervised tree. */
export interface TreeRecord {
  readonly run: string;
  readonly agent: string;
  readonly thread: string;
  readonly began: number;
  readonly folder?: string;
  /** Where its pids have their meaning. */
  readonly space: string;
  readonly supervisor?: ProcessId;
  /** The run is over, and has left processes behind. It has no supervisor any more. */
  readonly ended?: true;
  /** The process was running before its supervisor was. */
  readonly adopted?: boolean;
  /** The supervisor is a proxy that relays an agent's calls, so a kill ends it too. */
  readonly proxy?: boolean;
  readonly root: ProcessId;
  readonly handle: TreeHandle;
  readonly grace: number;
  readonly rollback: boolean;
  /** A Chain of Consciousness file for its incident. */
  readonly chain?: string;
}

/** A decision to end a tree. The first one written stands, and its writer sends SIGTERM and SIGINT. */
export interface KillOrder {
  readonly grounds: Grounds;
  readonly by?: string;
  readonly grace?: number;
  readonly rollback?: boolean;
  readonly chain?: string;
  /** The writer is inside the tree, and leaves the signals to the supervisor. */
  readonly delegated?: boolean;
  /** The tree as it was before the first signal. */
  readonly census?: TreeSummary;
}

/** On Linux a start time counts from the boot. Elsewhere it is a date, and needs no such help. */
export function thisPidSpace(): string {
  return process.platform === "linux" ? identify(process.pid).space : "";
}

export function isSupervised(record: TreeRecord): boolean {
  return record.supervisor !== undefined && isRunning(record.supervisor);
}

/** How often a supervisor checks that its record is there. It writes it again the second time that it is not. */
export const RECORD_CHECK_MS = 450;
/** By then every supervisor has done so. */
const RECORDS_BACK_MS = 1500;

/**
 * A ledger that has only just been made may stand for a state folder that was deleted, with the registry in it. Gives the
 * supervisors their time to put their records back, and says whether there was any to give.
 */
export async function awaitRegistry(env: NodeJS.ProcessEnv): Promise<boolean> {
  const made = await stat(join(homeFolder(env), "ledger.db")).then(
    ({ birthtimeMs }) => birthtimeMs,
    () => 0,
  );
  const left = Math.min(made + RECORDS_BACK_MS - Date.now(), RECORDS_BACK_MS);
  if (left > 0) await sleep(left);
  return left > 0;
}

export class TreeRegistry {
  private readonly folder: string;

  constructor(env: NodeJS.ProcessEnv = process.env) {
    this.folder = join(homeFolder(env), "supervised");
  }

  write(record: TreeRecord): void {
    writeJsonFile(this.file(record.run, "json"), JSON.stringify(record));
  }

  has(run: string): boolean {
    return existsSync(this.file(run, "json"));
  }

  read(run: string): TreeRecord | undefined {
    const record = readJsonFile(this.file(run, "json")) as Partial<TreeRecord> | undefined;
    return record?.run === run && isValid(record) && record.space === thisPidSpace()
      ? (record as TreeRecord)
      : undefined;
  }

  /** Those with a supervisor or a process left, newest first. The others are cleared away. */
  list(): TreeRecord[] {
    return namesIn(this.folder)
      .flatMap((name) => (/^[\w-]+\.json$/.test(name) ? (this.read(name.slice(0, -".json".length)) ?? []) : []))
      .filter((record) => {
        if (isSupervised(record)) return true;
        const tree = new Tree(record.handle);
        if (tree.members().length > 0 || tree.populated || tree.containsSelf) return true;
        tree.release();
        this.remove(record.run);
        return false;
      })
      .sort((a, b) => b.began - a.began);
  }

  remove(run: string): void {
    for (const kind of ["json", "order", "release", "shared"]) {
      try {
        rmSync(this.file(run, kind), { force: true });
      } catch {
        // A record with nothing alive behind it is ignored.
      }
    }
  }

  /** False if another order came first. Throws if not even an empty file can be made. */
  writeOrder(run: string, order: KillOrder): boolean {
    const file = this.file(run, "order");
    const text = JSON.stringify(order);
    try {
      if (!createWhole(file, text)) writeFileSync(file, text, { flag: "wx", mode: 0o600 });
    } catch (error) {
      if (codeOf(error) === "EEXIST") return false;
      if (!existsSync(file)) throw error;
    }
    return true;
  }

  /** An order that a full disk left empty is an order all the same. */
  readOrder(run: string): KillOrder | undefined {
    const file = this.file(run, "order");
    if (!existsSync(file)) return undefined;
    const order = readJsonFile(file) as KillOrder | undefined;
    return order?.grounds ? order : { grounds: { cause: "operator", reason: "An operator killed it." } };
  }

  /** Asks the supervisor of an adopted process to stop watching it. */
  release(run: string): void {
    writeFileSync(this.file(run, "release"), "", { mode: 0o600 });
  }

  isReleased(run: string): boolean {
    return existsSync(this.file(run, "release"));
  }

  /** Where the uses of the shared services in a run's tree are recorded. */
  sharedFile(run: string): string {
    return this.file(run, "shared");
  }

  private file(run: string, kind: string): string {
    return join(this.folder, `${encodeURIComponent(run)}.${kind}`);
  }
}

/** One damaged record must not keep a kill from reading the others. */
function isValid({ root, supervisor = root, handle }: Partial<TreeRecord>): boolean {
  const { known, subreaper = root, cgroup = "" } = handle ?? {};
  const isId = (id: ProcessId | undefined) => Number.isInteger(id?.pid) && typeof id?.started === "number";
  return Array.isArray(known) && [root, supervisor, subreaper, ...known].every(isId) && typeof cgroup === "string";
}

/** Makes a file in one step, so that no reader finds it empty. False if it exists, or the disk is full or has no links. */
function createWhole(file: string, text: string): boolean {
  const draft = `${file}.${process.pid}`;
  try {
    writeFileSync(draft, text, { mode: 0o600 });
    linkSync(draft, file);
    return true;
  } catch {
    return false;
  } finally {
    rmSync(draft, { force: true });
  }
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    return [];
  }
}
