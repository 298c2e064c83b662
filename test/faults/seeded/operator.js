// A person who stops, resets, approves, tops up, resolves and rewinds, through the same faults as the agents.
import { Denied, InputError } from "../../../dist/errors.js";
import { ledgerOn } from "../../../dist/ledger/store.js";
import { sleep } from "./machine.js";
import { LONGEST_DELAY } from "./network.js";
import { AGENTS, THREADS } from "./terms.js";

const by = "operator";

export class Operator {
  static async open(world) {
    const ledger = world.dice.chance(0.6) ? await world.network.connect() : ledgerOn(world.disk.store());
    return Object.assign(new Operator(), { world, ledger, dice: world.dice });
  }

  /** Resolves with `undefined` if the ledger was away, or someone else had been there first. */
  async #try(name, request) {
    try {
      const answer = await this.ledger[name]({ by, ...request });
      if (!name.endsWith("s")) this.world.count("acts", request.level ?? name);
      return answer;
    } catch (error) {
      if (!(error instanceof Denied || error instanceof InputError)) throw error;
      return undefined;
    }
  }

  async #hold(targets, name, request) {
    const { world } = this;
    const ids = targets.map((target) => world.note({ is: "hold", id: world.serial(), target }).id);
    if (!(await this.#try(name, request))) return;
    const mark = await world.mark();
    for (const id of ids) world.note({ is: "held", id, mark });
  }

  async #release(target, name, request) {
    const { world } = this;
    const { id } = world.note({ is: "release", id: world.serial(), target, mark: await world.mark() });
    const answer = await this.#try(name, request);
    if (answer) world.note({ is: "released", id });
    else setTimeout(() => world.note({ is: "released", id }), LONGEST_DELAY);
  }

  async #latch() {
    const { dice, world } = this;
    const agent = dice.pick(AGENTS);
    const level = dice.pick(["pause", "stop", "stop", "kill"]);
    const run = dice.chance(0.3) ? world.runs.at(-1) : undefined;
    const target = run
      ? `run:${run.id}`
      : dice.pick(["all", `agent:${agent}`, `thread:${agent}-${dice.pick(THREADS)}`]);
    const targets = run && !run.child && level !== "pause" ? [target, `thread:${run.thread}`] : [target];
    // The same stop may be thrown again soon after its reset, when a late copy of that reset would undo it.
    for (let times = dice.between(1, 2); times > 0; times--) {
      await this.#hold(targets, "latch", { target, level });
      await sleep(dice.upTo(3000));
      for (const target of targets) await this.#release(target, "reset", { target });
    }
  }

  async #revoke() {
    const agent = this.dice.pick(AGENTS);
    await this.#hold([`grant:${agent}`], "revoke", { agent, tools: [] });
    await sleep(this.dice.upTo(2000));
    await this.#release(`grant:${agent}`, "grant", { agent, tools: [] });
  }

  async #topup() {
    const total = this.dice.pick((await this.#try("totals", {})) ?? []);
    if (!total) return;
    const amount = total.measure === "calls" ? 1 : 100;
    this.world.note({ is: "topup", budget: total.budget, target: total.target, amount });
    await this.#try("topup", { total: total.id, amount });
  }

  /** Looks at what the tool really did, once it can no longer do it, and tells the ledger the truth. */
  async #resolve() {
    for (const { id, checkpoint } of (await this.#try("effects", { state: "unknown" })) ?? []) {
      const call = checkpoint.split(" ")[1];
      const { ended, agent } = this.world.attempts.get(call);
      if (ended || agent.dead) await this.#try("resolve", { id, ran: this.world.done.has(call) });
    }
  }

  async #rewind() {
    const kept = [...this.world.attempts.values()].map((it) => it.checkpoint).filter((id) => id.startsWith("early"));
    await this.#try("abandon", { thread: `${this.dice.pick(AGENTS)}-${this.dice.pick(THREADS)}`, kept });
  }

  async decide() {
    for (const { id, args } of (await this.#try("reviews", { state: "pending" })) ?? []) {
      const approve = this.dice.chance(0.85);
      if (approve) this.world.note({ is: "approve", tag: args.tag });
      await this.#try("decide", { id, approve });
    }
  }

  /** Lifts all that holds, so that no agent waits for ever. */
  async lift() {
    for (const { target } of (await this.#try("latches", {})) ?? []) await this.#release(target, "reset", { target });
  }

  act() {
    const acts = [this.#latch, this.#latch, this.#latch, this.#revoke, this.#topup, this.#resolve, this.#rewind];
    return this.dice.pick(acts).call(this);
  }
}
