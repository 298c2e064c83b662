import { InputError } from "../../errors.js";
import { currentRun } from "../../gate/run.js";
import { Invocation, threadOf } from "../sdk/invocation.js";
import { Source } from "../source.js";
import { GatedRun } from "./gated-run.js";
import type { Adapter, GuardOptions } from "./types.js";

const NAME = /^[a-z][a-z0-9-]{0,39}$/;

/** Reads the policy at once, so that a bad one fails where the app calls `guard()`. Runs show `name` as their door. */
export function createAdapter<Call>(name: string, options: GuardOptions<Call> = {}): Adapter<Call> {
  if (typeof name !== "string" || !NAME.test(name)) {
    throw new InputError('createAdapter needs a name of up to 40 small letters, digits and "-", such as "my-agent".');
  }
  const source = new Source(options, "guard()", ["thread", "onHalt"]);
  source.announce(name);
  return {
    async start(call, { thread: given, signal, resumable = false, parent: named } = {}) {
      const parent = GatedRun.innerOf(named) ?? currentRun();
      const thread = threadOf(options, call) ?? given;
      const run = await source.startRun(call, { door: name, thread, parent });
      const above = GatedRun.delegatedBy(parent);
      // A sub-agent's review would go to the tool that called it, which only wants its text.
      const suspends = resumable && !above && run.thread !== run.id;
      return new GatedRun(new Invocation(source, run, signal, suspends, options.onHalt));
    },
  };
}
