import { closeSync, existsSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { BoundedMap } from "../../text/bounded-map.js";
import { MIGRATIONS } from "../rules/schema.js";
import { initialise } from "../rules/settings.js";
import type { Work } from "../rules/transaction.js";
import { type Database, openDatabase, releaseClosedFiles, type Statement } from "./driver.js";
import { OpenFiles } from "./files.js";

export const IN_MEMORY = ":memory:";
const MAX_STATEMENTS = 500;
const DIALECT = {
  serial: "INTEGER PRIMARY KEY",
  clustered: "WITHOUT ROWID",
  labels: {
    table: "json_each(runs.labels)",
    value: "CASE WHEN entry.type IN ('true', 'false') THEN entry.type ELSE entry.value END",
  },
};

/** A log grows past 8 MB only while a reader keeps it from starting over. */
const LONG_LOG = 64 * 2 ** 20;
const MAX_LOG_LENGTH = 2 ** 30;
const CHECK_INTERVAL = 1000;

/** This process's connections to files. One that stays on replaced files blocks all who open the new ones. */
const connections = new Set<Connection>();

function closeReplaced(): void {
  for (const connection of connections) if (connection.isReplaced()) connection.close();
}

// At exit the driver would close them, with a checkpoint.
process.on("beforeExit", closeReplaced);

/** An open, migrated database. All of it is synchronous. */
export class Connection {
  readonly #path: string;
  readonly #files: OpenFiles | undefined;
  readonly #database: Database;
  readonly #statements = new BoundedMap<string, Statement>(MAX_STATEMENTS);
  readonly #timer: NodeJS.Timeout | undefined;
  #nextLogCheck = 0;
  #logIsFull = false;
  #closed = false;

  constructor(path: string) {
    this.#path = path;
    if (path !== IN_MEMORY) {
      // Closing any descriptor of a file drops this process's locks on it, so one that exists is left to SQLite.
      if (!existsSync(path)) {
        mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
        closeSync(openSync(path, "a", 0o600));
      }
      this.#files = new OpenFiles(path);
    }
    this.#database = openDatabase(path);
    try {
      // SQLite's own waiting blocks the event loop, so it is short, and the store does the rest.
      this.#database.exec("PRAGMA busy_timeout = 20; PRAGMA synchronous = NORMAL");
      // On macOS a plain fsync leaves the data in the drive's cache.
      this.#database.exec("PRAGMA fullfsync = ON");
      // A checkpoint waits for the disk twice. This is one for each 8 MB of log.
      this.#database.exec("PRAGMA wal_autocheckpoint = 4000");
      // Pruned content must not remain in free pages.
      this.#database.exec("PRAGMA secure_delete = ON");
      this.#format();
      // An action changes a small row on each of several pages, and every page is written whole. A copy that was made
      // with VACUUM INTO has lost the journal mode.
      this.#database.exec("PRAGMA page_size = 2048; PRAGMA journal_mode = WAL");
      if (this.#format() !== MIGRATIONS.length) this.#migrate();
    } catch (error) {
      this.#database.close();
      throw error;
    }
    if (!this.#files) return;
    this.#files.opened();
    connections.add(this);
    this.#timer = setInterval(() => this.isReplaced() && closeReplaced(), CHECK_INTERVAL).unref();
  }

  /** Whether its files are no longer the ones that other processes open. */
  isReplaced(): boolean {
    const found = this.#files?.look();
    // Someone may have copied over the file, and pages from before would hide that from this process alone.
    if (found === "written") this.#database.exec("PRAGMA shrink_memory");
    return found === "replaced";
  }

  /** Cuts a long log back if no reader needs it, and says whether it is still at its limit. Not for use in a transaction. */
  logIsFull(): boolean {
    if (!this.#files || performance.now() < this.#nextLogCheck) return this.#logIsFull;
    this.#nextLogCheck = performance.now() + CHECK_INTERVAL;
    if (this.#files.logBytes > LONG_LOG) this.statement("PRAGMA wal_checkpoint(TRUNCATE)").get();
    this.#logIsFull = this.#files.logBytes > MAX_LOG_LENGTH;
    return this.#logIsFull;
  }

  #format(): number {
    const { user_version: format } = this.statement("PRAGMA user_version").get() as { user_version: number };
    if (format > MIGRATIONS.length) {
      throw new Error(`its format is ${format}, and this killcord knows only ${MIGRATIONS.length}: upgrade killcord`);
    }
    return format;
  }

  #migrate(): void {
    this.transaction("BEGIN IMMEDIATE", () => {
      for (const migration of MIGRATIONS.slice(this.#format())) this.#database.exec(migration(DIALECT));
      this.perform(initialise());
      this.#database.exec(`PRAGMA user_version = ${MIGRATIONS.length}`);
    });
  }

  statement(sql: string): Statement {
    let statement = this.#statements.get(sql);
    if (!statement) {
      statement = this.#database.prepare(sql);
      this.#statements.set(sql, statement);
    }
    return statement;
  }

  transaction<T>(begin: "BEGIN" | "BEGIN IMMEDIATE", action: () => T): T {
    this.statement(begin).run();
    try {
      // Looked at once the lock is held, since it may have happened during the wait for it.
      if (connections.has(this) && this.isReplaced()) throw new Error("its files have been replaced");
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
      if (instruction.op === "lock" || instruction.op === "prefetch") next = work.next();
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

  /** Waits until every commit so far is on the disk. They are all in the log, which a checkpoint empties only after a sync. */
  sync(): void {
    this.#files?.syncLog();
  }

  close(): void {
    if (this.#closed) return;
    this.#closed = true;
    connections.delete(this);
    clearInterval(this.#timer);
    // The last connection to close copies its log into the database, and deletes the log by name. Either may be another
    // ledger's by now. A read-only connection does neither, so one is made the last.
    const replaced = this.isReplaced();
    const last = replaced && this.#files?.isInPlace ? holdReadOnly(this.#path) : undefined;
    this.#statements.clear();
    this.#database.close();
    if (!replaced) return;
    void releaseClosedFiles().finally(() => last?.close());
    closeReplaced();
  }
}

function holdReadOnly(path: string): Database | undefined {
  let database: Database | undefined;
  try {
    database = openDatabase(path, { readOnly: true });
    database.exec("BEGIN; PRAGMA user_version");
  } catch {
    // It is no database any more, so a checkpoint can do it no harm.
  }
  return database;
}
