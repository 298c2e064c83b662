// The gateway's own errors, in the shape that the client's API gives them.
import type { ServerResponse } from "node:http";
import { BudgetBusy, Denied, Halted, messageOf } from "../../errors.js";
import { DROPPED_HEADER } from "../ticket-header.js";
import { cloudCallAt } from "./cloud-paths.js";
import type { Framing } from "./framings/framing.js";

/** The responses that have begun as a stream. */
export const openStreams = new WeakMap<ServerResponse, Framing>();

/** A request that cannot be forwarded, or whose answer cannot be. */
export class GatewayError extends Error {
  constructor(
    readonly status: number,
    message: string,
    /** The upstream may have received the request, and may then bill it. */
    readonly received = false,
  ) {
    super(`killcord's gateway: ${message}`);
  }
}

const TYPES: Readonly<Record<number, string>> = {
  401: "authentication_error",
  402: "billing_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  429: "rate_limit_error",
};

/** Google's name for a status, and AWS's. */
function cloudNamesOf(status: number): readonly [google: string, aws: string] {
  if (status === 429) return ["RESOURCE_EXHAUSTED", "ThrottlingException"];
  if (status >= 500) return ["UNAVAILABLE", "InternalServerException"];
  if (status === 401) return ["UNAUTHENTICATED", "UnrecognizedClientException"];
  if (status === 402 || status === 403) return ["PERMISSION_DENIED", "AccessDeniedException"];
  return ["INVALID_ARGUMENT", "ValidationException"];
}

function statusOf(refusal: Denied | Halted, { req }: ServerResponse): number {
  if (refusal instanceof BudgetBusy) return 429;
  // Codex retries every status but 400.
  if (/^codex/i.test(String(req.headers.originator))) return 400;
  return refusal.cause === "budget" ? 402 : 403;
}

/** Ends the response with `error`: by its status if there is still time, and else as an event of the stream. */
export function refuse(response: ServerResponse, error: unknown): void {
  if (response.writableEnded || response.destroyed) return;
  const refusal = error instanceof Denied || error instanceof Halted ? error : undefined;
  const known = refusal ?? (error instanceof GatewayError ? error : new GatewayError(500, messageOf(error)));
  const status = refusal ? statusOf(refusal, response) : known.status;
  const code = `killcord_${refusal?.cause ?? "gateway"}`;
  const type = TYPES[status] ?? (status < 500 ? "invalid_request_error" : "api_error");
  const { message } = known;
  const { method = "", url = "" } = response.req;
  const call = cloudCallAt(method, url.replace(/\?.*/s, ""));
  const [google, aws] = cloudNamesOf(status);
  const body = JSON.stringify(
    call?.cloud === "google" && call.api !== "messages"
      ? { error: { code: status, message, status: google } }
      : { type: "error", code, message, error: { type, code, message } },
  );
  const framing = openStreams.get(response);
  if (!response.headersSent) {
    const retry = status < 500 && status !== 429 ? { "x-should-retry": "false" } : {};
    const named = call?.cloud === "aws" ? { "x-amzn-errortype": aws } : {};
    const dropped = error instanceof GatewayError && error.received ? { [DROPPED_HEADER]: "true" } : {};
    response.writeHead(status, { "content-type": "application/json", ...retry, ...named, ...dropped }).end(body);
  } else if (framing) {
    response.end(framing.close(body));
  } else {
    response.destroy();
  }
}
