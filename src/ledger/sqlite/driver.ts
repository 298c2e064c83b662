import { createRequire } from "node:module";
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

type Driver = { DatabaseSync: new (path: string) => Database };

let driver: Driver | undefined;

/** Node's own SQLite where it loads without a warning, and else a package with the same interface. */
export function openDatabase(path: string): Database {
  const major = Number.parseInt(process.versions.node, 10);
  driver ??= createRequire(import.meta.url)(major >= 26 ? "node:sqlite" : "@photostructure/sqlite") as Driver;
  return new driver.DatabaseSync(path);
}

/** Whether another connection holds the lock that was needed. */
export function isBusy(error: unknown): boolean {
  return error instanceof Error && /database (table )?is locked/.test(error.message);
}
