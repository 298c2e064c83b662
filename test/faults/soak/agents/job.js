// What an agent wants to do on one thread, and the tools that do it. Every door plays the same kind of job.
import { setTimeout as sleep } from "node:timers/promises";
import { diceOf } from "../../dice.js";
import { THREADS } from "../../terms.js";
import { note } from "./journal.cjs";

export const TOOLS = ["look", "pay", "send", "wire", "steal"];
const WANTED = ["look", "look", "pay", "pay", "pay", "send", "send", "send", "wire", "steal"];
/** Threads are replaced this often, so that there are always budgets left to spend and effects left to do. */
const THREAD_LIFE = 15_000_000_000n;

export const threadNow = (agent, dice) => `${agent}-${process.hrtime.bigint() / THREAD_LIFE}-${dice.pick(THREADS)}`;

export function die() {
  note({ is: "count", group: "faults", kind: "agent killed" });
  process.kill(process.pid, "SIGKILL");
}

/** The body of every tool. */
export function perform(call) {
  note({ is: "ran", call });
  return `Done: ${call}, receipt ${Math.random().toString(36).slice(2)}.`;
}

let serial = 0;

export class Job {
  #calls = new Map();
  #thought;

  constructor({ door, agent, policy, thread, seed }) {
    this.dice = diceOf(seed + 1000 * ++serial);
    Object.assign(this, { door, agent, policy, thread: thread ?? threadNow(agent, this.dice) });
    this.turns = this.dice.between(3, 8);
  }

  /** Notes that something is about to be asked for, and gives its id. */
  ask(tool, args = {}) {
    const { door, agent, thread } = this;
    const call = `${door}-${process.pid}-${++serial}`;
    note({
      is: "ask",
      call,
      door,
      agent,
      thread,
      tool,
      amount: 0,
      ...(typeof args === "function" ? args(call) : args),
    });
    return call;
  }

  #want(name) {
    const order = this.dice.between(1, 6);
    let args;
    const call = this.ask(name, (id) => {
      const tag = name === "wire" ? `wire-${order % 2}-${this.thread}` : id;
      args = name === "wire" ? { tag, amount: 20 } : { tag, order, amount: this.dice.between(1, 60) };
      return args;
    });
    this.#calls.set(args.tag, call);
    return { name, args, call };
  }

  /** The calls of the next turn, up to `most` of them, or none at the end. */
  async next(most = 3) {
    if (this.turns-- <= 0) return [];
    await sleep(this.dice.between(100, 900));
    const names = Array.from({ length: this.dice.between(1, most) }, () => this.dice.pick(WANTED));
    return names.filter((name, i) => name !== "wire" || i === names.indexOf(name)).map((name) => this.#want(name));
  }

  /** A script for a framework's model, whose calls are actions too. */
  scriptFor(model) {
    this.#thought = this.ask(model);
    return async () => {
      note({ is: "ran", call: this.#thought });
      this.#thought = this.ask(model);
      const calls = await this.next();
      return calls.length > 0 ? calls.map(({ name, args }) => ({ name, args })) : "Done.";
    };
  }

  async perform({ tag }) {
    const result = perform(this.#calls.get(tag));
    if (this.dice.chance(0.003)) die();
    await sleep(this.dice.upTo(200));
    return result;
  }
}
