import { closeSync, existsSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { MIGRATIONS } from "../rules/schema.js";
import { initialise } from "../rules/settings.js";
import type { Work } from "../rules/transaction.js";
import { type Database, openDatabase, type Statement } from "./driver.js";

export const IN_MEMORY = ":memory:";
const MOST_STATEMENTS = 500;
const DIALECT = { serial: "INTEGER PRIMARY KEY", clustered: "WITHOUT ROWID" };

/** An open, migrated database. All of it is synchronous. */
export class Connection {
  readonly #database: Database;
  readonly #statements = new Map<string, Statement>();

  constructor(path: string) {
    // Closing any descriptor of a file drops this process's locks on it, so one that exists is left to SQLite.
    if (path !== IN_MEMORY && !existsSync(path)) {
      mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
      closeSync(openSync(path, "a", 0o600));
    }
    this.#database = openDatabase(path);
    try {
      // SQLite's own waiting blocks the event loop, so it is short, and the store does the rest.
      this.#database.exec("PRAGMA busy_timeout = 20; PRAGMA synchronous = NORMAL");
      // A checkpoint waits for the disk twice. This is one for each 8 MB of log.
      this.#database.exec("PRAGMA wal_autocheckpoint = 4000");
      // Pruned content must not linger in free pages.
      this.#database.exec("PRAGMA secure_delete = ON");
      if (this.#format() !== MIGRATIONS.length) this.#migrate();
    } catch (error) {
      this.#database.close();
      throw error;
    }
  }

  #format(): number {
    const { user_version: format } = this.statement("PRAGMA user_version").get() as { user_version: number };
    if (format > MIGRATIONS.length) {
      throw new Error(`its format is ${format}, and this killcord knows only ${MIGRATIONS.length}: upgrade killcord`);
    }
    return format;
  }

  #migrate(): void {
    // An action changes a small row on each of several pages, and every page is written whole.
    this.#database.exec("PRAGMA page_size = 2048; PRAGMA journal_mode = WAL");
    this.transaction("BEGIN IMMEDIATE", () => {
      for (const migration of MIGRATIONS.slice(this.#format())) this.#database.exec(migration(DIALECT));
      this.perform(initialise());
      this.#database.exec(`PRAGMA user_version = ${MIGRATIONS.length}`);
    });
  }

  statement(sql: string): Statement {
    let statement = this.#statements.get(sql);
    if (!statement) {
      if (this.#statements.size >= MOST_STATEMENTS) this.#statements.clear();
      statement = this.#database.prepare(sql);
      this.#statements.set(sql, statement);
    }
    return statement;
  }

  transaction<T>(begin: "BEGIN" | "BEGIN IMMEDIATE", action: () => T): T {
    this.statement(begin).run();
    try {
      const result = action();
      this.statement("COMMIT").run();
      return result;
    } catch (error) {
      try {
        this.#database.exec("ROLLBACK");
      } catch {
        // After some failures, such as a full disk, SQLite has rolled back by itself.
      }
      throw error;
    }
  }

  perform<T>(work: Work<T>): T {
    let next = work.next();
    while (!next.done) {
      const instruction = next.value;
      if (instruction.op === "lock" || instruction.op === "foresee") next = work.next();
      else {
        const statement = this.statement(instruction.sql);
        const { op, values } = instruction;
        next = work.next(
          op === "one" ? statement.get(...values) : op === "all" ? statement.all(...values) : statement.run(...values),
        );
      }
    }
    return next.value;
  }

  /** Makes the commits inside `action` wait for the disk. That covers every earlier commit too: the log is one file. */
  durably<T>(action: () => T): T {
    this.#database.exec("PRAGMA synchronous = FULL");
    try {
      return action();
    } finally {
      this.#database.exec("PRAGMA synchronous = NORMAL");
    }
  }

  close(): void {
    this.#statements.clear();
    this.#database.close();
  }
}
