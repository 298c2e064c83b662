// Requests to the public API. The session is a cookie that scripts cannot read, and a proof that only this origin can.

import type { Principal } from "../../src/ledger/keys.js";
import type { AnswerOf, OperatorRequestName, RequestOf } from "../../src/ledger/ledger.js";
import { parseJson, stringifyJson } from "../../src/text/json.js";

const TIMEOUT = 15_000;
const PROOF = "killcord-proof";

export const sessionProof = (): string => localStorage.getItem(PROOF) ?? "";

/** `status` is 0 if no answer came, so nothing is known of whether the request took effect. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export const failedWith = (error: unknown, status: number): boolean =>
  error instanceof ApiError && error.status === status;

let skew = 0;

/** By the server's clock, which is the one that expires reviews. */
export const now = (): number => Date.now() + skew;

export interface SendOptions {
  readonly patience?: number;
  readonly signal?: AbortSignal;
}

export async function send<T>(method: string, path: string, body?: object, options: SendOptions = {}): Promise<T> {
  const timeout = AbortSignal.timeout(options.patience ?? TIMEOUT);
  const response = await fetch(`/api/v1/${path}`, {
    method,
    headers: { "x-killcord-proof": sessionProof(), ...(body && { "content-type": "application/json" }) },
    body: body && stringifyJson(body),
    cache: "no-store",
    signal: options.signal ? AbortSignal.any([timeout, options.signal]) : timeout,
  }).catch(() => undefined);
  if (!response) throw new ApiError(0, "The server did not answer.");
  // The header is in whole seconds, so a small difference says nothing.
  const ahead = Date.parse(response.headers.get("date") ?? "") + 500 - Date.now();
  skew = Math.abs(ahead) > 3000 ? ahead : 0;
  const answer = await response
    .text()
    .then((text) => parseJson(text) as { error?: { message?: string } } | null)
    .catch(() => undefined);
  if (response.ok && answer !== undefined) return answer as T;
  if (response.ok) throw new ApiError(0, "The server's answer was cut off.");
  throw new ApiError(response.status, answer?.error?.message ?? `The server answered with status ${response.status}.`);
}

/** How long a change that the person has walked away from still counts as the same one. */
const ABANDONED_FOR = 60_000;

/** The changes whose outcome is not known, by what they ask. */
const unanswered = new Map<string, { readonly receipt: string; abandoned?: number }>();

export class UnknownOutcome extends ApiError {
  constructor(
    { status, message }: ApiError,
    /** Call it when the person moves on. The same request on another day is then another change. */
    readonly abandon: () => void,
  ) {
    super(
      status,
      `${message} The change may have been made. You can safely try again, because the server makes it only once.`,
    );
  }
}

/** A change that happens once, though it is asked for again while its answer is on the way, or after that was lost. */
export async function change<T>(path: string, body: object, options?: SendOptions): Promise<T> {
  const asked = path + stringifyJson({ ...body, reason: undefined });
  for (const [other, { abandoned }] of unanswered) {
    if (abandoned && (other !== asked || Date.now() > abandoned + ABANDONED_FOR)) unanswered.delete(other);
  }
  // A page that is served without TLS has no `randomUUID`.
  const receipt = unanswered.get(asked)?.receipt ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  const entry = { receipt };
  unanswered.set(asked, entry);
  try {
    const answer = await send<T>("POST", path, { ...body, receipt }, options);
    unanswered.delete(asked);
    return answer;
  } catch (error) {
    const { status } = error as ApiError;
    if (status === 409) unanswered.delete(asked);
    const abandon = () => void Object.assign(entry, { abandoned: Date.now() });
    if (status === 0 || status >= 500) throw new UnknownOutcome(error as ApiError, abandon);
    abandon();
    throw error;
  }
}

export async function startSession(token: string): Promise<Principal> {
  const { proof, ...holder } = await send<Principal & { proof: string }>("POST", "session", { token, proof: true });
  localStorage.setItem(PROOF, proof);
  return holder;
}

export type Query = Readonly<Record<string, string | number | boolean | undefined>>;

/** `path` with a query of the parameters that have a value. */
export function withQuery(path: string, parameters: Query = {}): string {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined && value !== "");
  const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return query ? `${path}?${query}` : path;
}

/** A path in which every value is one segment, whatever it holds. */
export const at = (parts: TemplateStringsArray, ...values: readonly string[]): string =>
  String.raw(parts, ...values.map(encodeURIComponent));

export type LedgerRequest<K extends OperatorRequestName> = Omit<RequestOf<K>, "by">;

export function readLedger<K extends OperatorRequestName>(name: K, request: LedgerRequest<K>, options?: SendOptions) {
  return send<AnswerOf<K>>("POST", `ledger/${name}`, request, options);
}

/** Changes the ledger. A second stop does no harm, and must never pass for a copy of one that was reset since. */
export function ledger<K extends OperatorRequestName>(name: K, request: LedgerRequest<K>, options?: SendOptions) {
  const path = `ledger/${name}`;
  const stops = name === "latch" || name === "revoke";
  return stops ? send<AnswerOf<K>>("POST", path, request, options) : change<AnswerOf<K>>(path, request, options);
}
