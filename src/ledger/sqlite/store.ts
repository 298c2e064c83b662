import { setTimeout as sleep } from "node:timers/promises";
import { Denied, InputError, messageOf, Unavailable } from "../../errors.js";
import type { Context } from "../rules/context.js";
import type { Transaction, Work } from "../rules/transaction.js";
import type { Access, Store } from "../store.js";
import { Connection, IN_MEMORY } from "./connection.js";
import { isBusy } from "./driver.js";

const LONGEST_LOCK_WAIT = 10_000;
/** How often a subscriber looks for another process's signal. */
const POLL = 100;

const SIGNAL = `INSERT INTO settings (name, value) VALUES ('signal', '1')
  ON CONFLICT (name) DO UPDATE SET value = CAST(value AS INTEGER) + 1`;

/** Rolls back a transaction that turned out to need the disk, which SQLite must be told before it begins. */
const NEEDS_DISK = Symbol("needs the disk");

/** A ledger's store in one SQLite file that processes share. It opens at first use, and again after a failure to. */
export class SqliteStore implements Store {
  readonly where: string;
  readonly #path: string;
  readonly #clock: () => number;
  readonly #contexts = new Map<string, Context>();
  readonly #listeners = new Set<() => void>();
  #connection: Connection | undefined;
  #closed = false;
  #timer: NodeJS.Timeout | undefined;
  #signal: unknown;

  constructor(path: string, clock: () => number = () => Date.now()) {
    this.#path = path;
    this.#clock = clock;
    this.where = path === IN_MEMORY ? "memory" : path;
  }

  #connect(): Connection {
    if (this.#closed) throw new Error("it has been closed");
    this.#connection ??= new Connection(this.#path);
    return this.#connection;
  }

  async #patiently<T>(attempt: (connection: Connection) => T): Promise<T> {
    for (let deadline: number | undefined; ; ) {
      try {
        return attempt(this.#connect());
      } catch (error) {
        if (error instanceof Denied || error instanceof InputError) throw error;
        deadline ??= performance.now() + LONGEST_LOCK_WAIT;
        if (!isBusy(error) || performance.now() > deadline) {
          throw new Unavailable(`The ledger at ${this.where} cannot be used: ${messageOf(error)}.`);
        }
      }
      await sleep(1 + Math.random() * 10);
    }
  }

  transact<T>(access: Access, work: (tx: Transaction) => Work<T>): Promise<T> {
    return this.#patiently((connection) => {
      if (this.#path === IN_MEMORY) return this.#attempt(connection, access, work, true);
      try {
        if (access !== "operator") return this.#attempt(connection, access, work, false);
      } catch (error) {
        if (error !== NEEDS_DISK) throw error;
      }
      return connection.durably(() => this.#attempt(connection, access, work, true));
    });
  }

  #attempt<T>(connection: Connection, access: Access, work: (tx: Transaction) => Work<T>, durable: boolean): T {
    let signalled = false;
    const result = connection.transaction(access === "read" ? "BEGIN" : "BEGIN IMMEDIATE", () => {
      const tx = { now: this.#clock(), concurrent: false, contexts: this.#contexts, durable: false, signalled };
      const answer = connection.perform(work(tx));
      if (tx.durable && !durable) throw NEEDS_DISK;
      signalled = tx.signalled;
      if (signalled) connection.statement(SIGNAL).run();
      return answer;
    });
    if (signalled) queueMicrotask(() => this.#poll());
    return result;
  }

  #poll(): void {
    if (this.#listeners.size === 0) return;
    try {
      const row = this.#connect().statement("SELECT value FROM settings WHERE name = 'signal'").get();
      const signal = (row as { value: string } | undefined)?.value;
      if (signal === this.#signal) return;
      this.#signal = signal;
    } catch {
      // The next action will find the ledger unavailable, and the next poll will try again.
      return;
    }
    for (const listener of [...this.#listeners]) listener();
  }

  subscribe(listener: () => void): () => void {
    this.#listeners.add(listener);
    if (this.#path !== IN_MEMORY) this.#timer ??= setInterval(() => this.#poll(), POLL).unref();
    return () => {
      this.#listeners.delete(listener);
      if (this.#listeners.size === 0) this.#stopPolling();
    };
  }

  #stopPolling(): void {
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  whileLocked(action: () => void): Promise<void> {
    return this.#patiently((connection) => connection.transaction("BEGIN IMMEDIATE", action));
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#listeners.clear();
    this.#stopPolling();
    this.#connection?.close();
    this.#connection = undefined;
  }
}
