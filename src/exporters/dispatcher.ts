// Keeps some sinks' senders going in the background. No agent waits for any of it.
import { setTimeout as sleep } from "node:timers/promises";
import { endsWithin } from "../host/waits.js";
import type { Ledger } from "../ledger/ledger.js";
import type { Sink } from "../policy/sinks.js";
import type { Relay } from "./alerts.js";
import { destinationsOf } from "./destinations.js";
import { Sender, type SendTotals } from "./sender.js";

const WHILE_CLOSING = 250;
/** Runs that end together go in one request. */
const BATCH_DELAY = 60;
/** How long a process that has nothing else to do stays for a receiver. */
const EXIT_DELAY = 3000;

export interface DispatcherOptions {
  readonly ledger: Ledger;
  readonly sinks: readonly Sink[];
  readonly env: NodeJS.ProcessEnv;
  /** Without one, it sends for every agent. */
  readonly agent?: string;
  /** The console's address. The default is the ledger's, if that is a server. */
  readonly site?: string;
  readonly relay?: Relay;
  warn(text: string): void;
}

export class Dispatcher {
  /** Why some sinks are not served. */
  readonly faults: readonly string[];
  readonly #ledger: Ledger;
  /** Each runs by itself, so that a dead receiver holds up no other. */
  readonly #senders: readonly Sender[];
  readonly #closing = new AbortController();
  #unsubscribe: (() => void) | undefined;
  #batchTimer: NodeJS.Timeout | undefined;

  constructor({ ledger, sinks, env, agent, site, relay, warn }: DispatcherOptions) {
    const server = /^https?:/.test(ledger.where) ? ledger.where : undefined;
    const { destinations, faults } = destinationsOf(sinks, env, site ?? server, relay);
    this.faults = faults;
    this.#ledger = ledger;
    this.#senders = destinations.map(
      (destination) => new Sender(ledger, destination, agent, this.#closing.signal, warn),
    );
  }

  /** Has the ledger keep messages for its sinks. One that fails to is enlisted at its next round. */
  async enlist(): Promise<void> {
    await Promise.all(this.#senders.map((sender) => sender.enlist().catch(() => {})));
  }

  async hasDue(): Promise<boolean> {
    return (await Promise.all(this.#senders.map((sender) => sender.hasDue().catch(() => false)))).includes(true);
  }

  /** Sends what waits and what comes, until `close`. It keeps no process alive. */
  start(): void {
    if (this.#senders.length === 0) return;
    this.#unsubscribe ??= this.#ledger.subscribe(() => void this.#sendRound());
    void this.#sendRound();
  }

  /** A run has ended, and the process may be about to. */
  sendSoon(): void {
    if (this.#senders.length === 0 || this.#closing.signal.aborted) return;
    this.#batchTimer ??= setTimeout(() => {
      this.#batchTimer = undefined;
      const stay = setTimeout(() => {}, EXIT_DELAY);
      void this.#sendRound().then(() => clearTimeout(stay));
    }, BATCH_DELAY);
  }

  /** Sends what is due now, and waits a short time for that. */
  async sendNow(): Promise<void> {
    await endsWithin(EXIT_DELAY, this.#sendRound());
  }

  /** Sends what is due, for at most `timeout`. With `retries` it also waits out back-offs and other senders. */
  async close({ timeout = EXIT_DELAY, retries = false } = {}): Promise<SendTotals[]> {
    clearTimeout(this.#batchTimer);
    this.#unsubscribe?.();
    const deadline = setTimeout(() => this.#closing.abort(), timeout);
    const finish = async (sender: Sender): Promise<void> => {
      await sender.sendRound();
      while (retries && sender.total.waiting > 0 && !this.#closing.signal.aborted)
        await sleep(WHILE_CLOSING).then(() => sender.sendRound());
    };
    const finished = Promise.all(this.#senders.map(finish)).then(() => {
      this.#closing.abort();
      return Promise.all(this.#senders.map((sender) => sender.stop()));
    });
    // A ledger that is locked or away has its own, longer, waits.
    await endsWithin(timeout + 1000, finished);
    clearTimeout(deadline);
    return this.#senders.map(({ total }) => total);
  }

  async #sendRound(): Promise<void> {
    if (!this.#closing.signal.aborted) await Promise.all(this.#senders.map((sender) => sender.sendRound()));
  }
}
