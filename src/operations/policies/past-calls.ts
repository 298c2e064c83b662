// The actions of a recorded run, each with its outcome and with what the rules of the time made of its result.
import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import type { Ledger } from "../../ledger/ledger.js";
import type { TimelineStep } from "../../ledger/traces.js";

/** How many later actions are read before an action is given out, so that its end is known by then. */
const LOOK_AHEAD = 400;

export interface PastCall extends TimelineStep {
  /** The judging of its result, if a rule covered that. */
  release?: TimelineStep;
}

const endOf = ({ at, ms = 0 }: TimelineStep): number => at + ms;

export async function* pastCalls(ledger: Ledger, run: string): AsyncGenerator<PastCall> {
  const held: PastCall[] = [];
  const reviews = new Set<string>();
  for (let after: string | undefined, more = true; more; ) {
    const page = await ledger.timeline({ run, after, content: true });
    ({ cursor: after, more } = page);
    for (const end of page.ends) Object.assign(held.find(({ id }) => id === end.id) ?? {}, end);
    for (const step of page.steps) {
      if (step.decision !== undefined && !step.on) held.push(step);
      if (!step.on || (step.review !== undefined && reviews.has(step.review))) continue;
      if (step.review !== undefined) reviews.add(step.review);
      // Results are judged in the order in which their calls end.
      const [call] = held
        .filter(({ name, status, release }) => name === step.name && status === "ok" && !release)
        .sort((a, b) => endOf(a) - endOf(b));
      if (call) call.release = step;
    }
    yield* held.splice(0, more ? held.length - LOOK_AHEAD : held.length);
    // SQLite answers without leaving the event loop's turn, and a server has stops to deliver.
    await yieldToEventLoop();
  }
}
