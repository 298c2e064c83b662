import type { Cause, Grounds, Level } from "./decision.js";

abstract class Refusal extends Error {
  /** LangGraph's and the model SDKs' retry policies leave an error with this status alone. */
  readonly status = 403;
  override readonly cause: Cause;
  readonly rule: string | undefined;
  readonly reason: string;

  constructor(message: string, grounds: Grounds) {
    super(message);
    this.cause = grounds.cause;
    this.rule = grounds.rule;
    this.reason = grounds.reason;
  }
}

/** One action was refused and did not run. The run may go on, and the message is written for the model. */
export class Denied extends Refusal {
  override readonly name: string = "Denied";

  constructor(grounds: Grounds) {
    super(`Refused by killcord: ${grounds.reason}`, grounds);
  }
}

/** The budget is not spent, but other calls have held what is left for longer than the gate waits. */
export class BudgetBusy extends Denied {}

/** The action could not be judged, so it did not run. */
export class Unavailable extends Denied {
  override readonly name: string = "Unavailable";

  constructor(reason: string, rule?: string) {
    super({ cause: "unavailable", rule, reason });
  }
}

/** The ledger is away, locked or full, which may pass. An action waits for it. */
export class Outage extends Unavailable {}

/** The ledger answered, and would turn the same request away again: a wrong key, a redirect. */
export class Rejected extends Unavailable {}

/** The run is over: a latch holds it. */
export class Halted extends Refusal {
  override readonly name = "Halted";
  readonly level: Level;
  /** What `killcord reset` must be given to clear the latch, such as `thread:t1`. */
  readonly target: string;

  constructor(latch: Grounds & { readonly level: Level; readonly target: string }) {
    super(`Stopped by killcord: ${latch.reason}`, latch);
    this.level = latch.level;
    this.target = latch.target;
  }
}

/**
 * A tool throws this to say that its call did nothing. The call's charge is given back, and an effect may be tried again.
 * The message is written for the model.
 */
export class NotRun extends Error {
  override readonly name = "NotRun";

  constructor(message = "The call did not run.", options?: ErrorOptions) {
    super(message, options);
  }
}

// A process can hold several copies of this module, as under Next.js. `instanceof` knows the errors of them all.
for (const [name, kind] of Object.entries({ Denied, Unavailable, Halted, NotRun })) {
  const mark = Symbol.for(`killcord.${name}`);
  Object.defineProperty(kind.prototype, mark, { value: true });
  Object.defineProperty(kind, Symbol.hasInstance, {
    value(this: unknown, value: unknown): boolean {
      return this === kind ? mark in Object(value) : Function.prototype[Symbol.hasInstance].call(this, value);
    },
  });
}

/** What the user typed or supplied is wrong. The message names the cause, the place and the fix. */
export class InputError extends Error {
  override readonly name: string = "InputError";
}

/** Someone else got there first, and what they did stands. */
export class Conflict extends InputError {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The code of a system error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  return (error as { code?: string } | undefined)?.code;
}
