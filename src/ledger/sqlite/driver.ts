import { existsSync } from "node:fs";
import { join, toNamespacedPath } from "node:path";
import { InputError } from "../../errors.js";
import { diskRequire, packageFile } from "../../host/package-files.js";
import type { Value } from "../rules/transaction.js";

export interface Statement {
  get(...values: Value[]): unknown;
  all(...values: Value[]): unknown[];
  run(...values: Value[]): unknown;
}

export interface Database {
  exec(sql: string): void;
  prepare(sql: string): Statement;
  close(): void;
}

interface NativeStatement extends Statement {
  columns(): { name: string }[];
  setReturnArrays(on: boolean): void;
}

interface NativeDatabase extends Database {
  prepare(sql: string): NativeStatement;
}

type Driver = { DatabaseSync: new (path: string, options: { readOnly: boolean }) => NativeDatabase };

let driver: Driver | undefined;

/** The drivers name every column again for each row, and make slow objects of them. Arrays cost half as much. */
function withRows(native: NativeStatement): Statement {
  const names = native.columns().map((column) => column.name);
  if (names.length === 0) return native;
  native.setReturnArrays(true);
  const blank = Object.fromEntries(names.map((name) => [name, null]));
  const rowOf = (cells: unknown): Record<string, unknown> => {
    const row: Record<string, unknown> = { ...blank };
    for (let i = 0; i < names.length; i++) row[names[i] as string] = (cells as unknown[])[i];
    return row;
  };
  return {
    get(...values) {
      const cells = native.get(...values);
      return cells === undefined ? undefined : rowOf(cells);
    },
    all: (...values) => native.all(...values).map(rowOf),
    run: (...values) => native.run(...values),
  };
}

const PACKAGE = "@photostructure/sqlite";
const ADDON = `prebuilds/${process.platform}-${process.arch}/@photostructure+sqlite.glibc.node`;

/** The package's addon, if it is where it usually is. The package's own search takes an eighth of a hook's whole time. */
function usualAddon(folders: readonly string[]): Driver | undefined {
  const home = folders.map((folder) => join(folder, PACKAGE)).find(existsSync);
  if (!home || existsSync("/etc/alpine-release")) return undefined;
  const addon = { exports: {} as Partial<Driver> };
  try {
    process.dlopen(addon, toNamespacedPath(join(home, ADDON)));
  } catch {
    // The package looks further, and says what is wrong.
  }
  return addon.exports.DatabaseSync && (addon.exports as Driver);
}

/** Node's own SQLite where it loads without a warning, and else a package with the same interface. */
function loadDriver(): Driver {
  const builtIn = () =>
    process.getBuiltinModule("node:sqlite") as
      | (Driver & { StatementSync: { prototype: Partial<NativeStatement> } })
      | undefined;
  if (Number.parseInt(process.versions.node, 10) >= 26) return builtIn() as Driver;
  try {
    return usualAddon(diskRequire().resolve.paths(PACKAGE) ?? []) ?? diskRequire(packageFile("package.json"))(PACKAGE);
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
  }
  // This is a bundle with no package beside it.
  const own = builtIn();
  if (own?.StatementSync.prototype.setReturnArrays) return own;
  throw new Error(
    "a bundle cannot hold the native SQLite module. Set KILLCORD_URL and KILLCORD_KEY to use a server, " +
      "or install killcord beside the bundle, or use Node 22.16 or later",
  );
}

export function openDatabase(path: string, { readOnly = false } = {}): Database {
  driver ??= loadDriver();
  const native = new driver.DatabaseSync(path, { readOnly });
  return {
    exec: (sql) => native.exec(sql),
    prepare: (sql) => withRows(native.prepare(sql)),
    close: () => native.close(),
  };
}

let releasing: Promise<void> | undefined;

/** The package leaves a closed database's files open until its statements are collected, and has no other way to end them. */
export function releaseClosedFiles(): Promise<void> {
  releasing ??= Promise.all([import("node:v8"), import("node:vm")]).then(([v8, vm]) => {
    releasing = undefined;
    v8.setFlagsFromString("--expose-gc");
    vm.runInNewContext("gc")();
    return new Promise<void>((resolve) => setImmediate(resolve));
  });
  return releasing;
}

// These two go by SQLite's own fixed messages, because the package's `all()` throws errors that have no result code.

/** Whether another connection holds the lock that was needed. "Locking protocol" is a race that was lost too often. */
export function isBusy(error: unknown): boolean {
  return error instanceof Error && /database (table )?is locked|locking protocol/.test(error.message);
}

/** Whether the disk is full or failing. A log's index that cannot grow is an I/O error. */
export function isDiskFault(error: unknown): boolean {
  return error instanceof Error && /disk is full|disk I\/O error|ENOSPC/.test(error.message);
}
