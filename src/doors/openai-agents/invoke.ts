// The SDK invokes a tool some time after its guardrail has admitted the call, or not at all.
import { NotRun } from "../../errors.js";
import type { Ticket } from "../../gate/action.js";
import { NOT_STARTED, OUTCOME_UNKNOWN } from "../../gate/last-answer.js";
import { settleIfNotRun } from "../../gate/not-run.js";
import { currentAttempt, resultOrNotRun } from "./failures.js";
import type { GuardedRun } from "./guarded-run.js";
import { overlay } from "./overlay.js";
import type { Tool } from "./shapes.js";

/** Call it from the guardrail that has admitted the call. */
export function expectInvoke({ invocation }: GuardedRun, tool: Tool, ticket: Ticket): void {
  const attempt = currentAttempt();
  if (!attempt) return;
  attempt.admitted = { tool, ticket };
  invocation.run.unstarted.add(ticket);
}

/** The SDK knows a tool by its `invoke`, so only the one call that was admitted sees another. */
export function watchInvoke(tool: Tool): void {
  overlay(tool, "invoke", (own, { invocation }) => {
    const attempt = currentAttempt();
    if (!own || attempt?.admitted?.tool !== tool) return own;
    const { ticket } = attempt.admitted;
    const { run, onHalt } = invocation;
    return async (context, input, details) => {
      attempt.admitted = undefined;
      // A stop does not abort the SDK's own signal if a last answer is to come.
      if (details && onHalt !== undefined) details.signal = invocation.caller(undefined, details.signal).signal;
      const work = () => {
        run.unstarted.delete(ticket);
        const working = resultOrNotRun(() => own.call(tool, context, input, details));
        const ended = (outcome: unknown) => settleIfNotRun(run, ticket, outcome);
        working.then(ended, ended);
        return working;
      };
      try {
        return await (onHalt === undefined ? work() : run.race(work));
      } catch (error) {
        if (error instanceof NotRun) return error;
        if (onHalt === undefined || !run.stoppedBy) throw error;
        attempt.stopped = true;
        return run.unstarted.has(ticket) ? NOT_STARTED : OUTCOME_UNKNOWN;
      }
    };
  });
}
