// The SDK turns a tool's error or timeout into a result before any guardrail sees it. This tells the two apart again.
import { AsyncLocalStorage } from "node:async_hooks";
import { NotRun } from "../../errors.js";
import type { Ticket } from "../../gate/action.js";
import { fieldsOf } from "../../text/record.js";
import { watchLastChained } from "../last-chained.js";
import type { Core } from "./core.js";
import { overlay } from "./overlay.js";
import type { Tool } from "./shapes.js";

/** The result that it makes for a tool with no `errorFunction`. Where it has no span to mark, that is the only sign. */
const isDefaultResult = (result: unknown): boolean =>
  typeof result === "string" && result.startsWith("An error occurred while running the tool.");

interface Attempt {
  readonly hasSpan: boolean;
  failed: boolean;
  /** The call that is about to be invoked. */
  admitted?: { readonly tool: Tool; readonly ticket: Ticket };
  /** A stop ended it, and its result is killcord's own. */
  stopped?: true;
}

/** Parallel calls share one span when the runner does not trace, so each has its own asynchronous context. */
const attempts = new AsyncLocalStorage<Attempt>();

export const currentAttempt = (): Attempt | undefined => attempts.getStore();

function markFailed(): void {
  const attempt = attempts.getStore();
  if (attempt) attempt.failed = true;
}

/** Call it from the SDK's own function that goes on to run the tool, so that the tool inherits the context. */
export function beginAttempt(core: Core | undefined): void {
  const span = core?.getCurrentSpan();
  attempts.enterWith({ hasSpan: Boolean(span), failed: false });
  if (!span) return;
  // Before it calls an `errorFunction`, the SDK names the tool in an error on the span, even one that is not recorded.
  overlay(span, "setError", (own) => (error) => {
    if ("tool_name" in fieldsOf(fieldsOf(error).data)) markFailed();
    own.call(span, error);
  });
}

export function attemptFailed(result: unknown): boolean {
  const { hasSpan = false, failed = false } = attempts.getStore() ?? {};
  return failed || (!hasSpan && isDefaultResult(result));
}

/**
 * What `invoke` gives, or the `NotRun` that its tool threw. The SDK hands a tool's error to nothing but the tool's own
 * `errorFunction`. Its `invoke` ends by chaining that handler to the tool's promise, so that promise is the last parent.
 */
export async function resultOrNotRun(invoke: () => Promise<unknown>): Promise<unknown> {
  let thrown: unknown;
  const result = await watchLastChained(invoke, (error) => {
    thrown = error;
  });
  // After a last answer the trace is over, and the SDK marks no span.
  return thrown instanceof NotRun && (attemptFailed(result) || isDefaultResult(result)) ? thrown : result;
}

export function watchTimeouts(tool: Tool): void {
  overlay(tool, "timeoutErrorFunction", (own) => (context, error, details) => {
    markFailed();
    return own ? own(context, error, details) : error.message;
  });
}
