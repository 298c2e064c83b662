// The ledger over HTTP. A request is `POST /api/v1/ledger/NAME` with its JSON, and the answer is its JSON. `GET
// /api/v1/ledger/signals` is a stream of server-sent events, one whenever the ledger changes.
import type { Grounds } from "../../decision.js";
import { Conflict, Denied, InputError, messageOf, Outage, Rejected, Unavailable } from "../../errors.js";

export const PREFIX = "/api/v1/ledger/";
export const SIGNALS = "signals";
/** The most bytes in a request. An answer may be eight times that. */
export const MAX_BODY_BYTES = 32 * 1024 * 1024;
/** How often a quiet stream of signals shows that it is alive. */
export const KEEP_ALIVE = 10_000;

export const SANDBOX_SENDS_NOTHING =
  "in a sandbox, only the supervisor sends alerts and exports. Put them in the policy that `killcord run` reads";

export interface Failure {
  readonly error: { readonly message: string; readonly grounds?: Grounds };
}

/** A request that is turned away before it reaches the ledger. */
export class Refused extends Error {
  constructor(
    readonly status: 401 | 403 | 404 | 405 | 409 | 413,
    message: string,
  ) {
    super(message);
  }
}

export function failureOf(error: unknown): { status: number; body: Failure } {
  const plain = (status: number, message: string) => ({ status, body: { error: { message } } });
  if (error instanceof Refused) return plain(error.status, error.message);
  if (error instanceof Conflict) return plain(409, error.message);
  if (error instanceof InputError) return plain(400, error.message);
  if (error instanceof Unavailable) return plain(503, error.reason);
  if (!(error instanceof Denied)) return plain(500, messageOf(error));
  const { cause, rule, reason } = error;
  return { status: 409, body: { error: { message: reason, grounds: { cause, rule, reason } } } };
}

export function errorOf(status: number, failure: Partial<Failure> | undefined, where: string): Error {
  const { message = `it answered with status ${status}`, grounds } = failure?.error ?? {};
  if (status === 409) return grounds ? new Denied(grounds) : new Conflict(message);
  if (status === 400) return new InputError(message);
  const mayPass = status === 408 || status === 429 || status >= 500;
  return new (mayPass ? Outage : Rejected)(`The ledger at ${where} cannot be used: ${message.replace(/\.$/, "")}.`);
}
