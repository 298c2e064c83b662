// A route is one row of the server's table. Authentication, the checks of its input and the OpenAPI document come from it.
import type { IncomingMessage, ServerResponse } from "node:http";
import type { z } from "zod";
import type { Confinement } from "../ledger/http/confinement.js";
import { type Holder, OPERATOR_ROLES, type Role, type ServerKeyring } from "../ledger/keys.js";
import type { Ledger } from "../ledger/ledger.js";
import type { Shaped } from "../ledger/shapes/fields.js";
import type { Store } from "../ledger/store.js";
import type { EventFeed } from "../operations/event-feed.js";
import type { Activity } from "./activity.js";
import type { Authenticator } from "./authentication.js";
import type { Metrics } from "./metrics.js";
import type { Ownership } from "./ownership.js";
import type { Signals } from "./signals.js";

/** What a server has, from its start to its end. */
export interface Services {
  readonly ledger: Ledger;
  readonly store: Store;
  readonly keyring: ServerKeyring;
  readonly authenticator: Authenticator;
  readonly ownership: Ownership;
  readonly events: EventFeed;
  readonly signals: Signals;
  readonly activity: Activity;
  readonly metrics: Metrics;
  readonly routes: readonly Route[];
  readonly env: NodeJS.ProcessEnv;
  /** The address that people reach it at. */
  readonly url: string;
  /** Aborts when the server closes. */
  readonly closing: AbortSignal;
}

export interface Call {
  readonly server: Services;
  readonly ledger: Ledger;
  readonly caller: Holder;
  /** The name to record an act under. It comes from the key, never from the request. */
  readonly by: string;
  /** Refuses, with 403, what is not the calling agent's own. It refuses an operator nothing. */
  readonly own: Confinement;
  /** Add it to a request to the ledger, and the client can send that request again without its happening twice. */
  readonly receipt: { receipt?: string };
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
}

/** An operator's role admits the roles above it too. No operator's role admits an agent, nor the other way round. */
export type Audience = "anyone" | Role | readonly Role[];

export interface Route<Input extends z.ZodType = z.ZodType, Output extends z.ZodType = z.ZodType, Who = Audience> {
  readonly method: "GET" | "POST" | "PUT" | "DELETE";
  /** Such as `/api/v1/runs/{id}`. */
  readonly path: string;
  readonly role: Who;
  readonly summary: string;
  /** One object: the path's parameters, with the query of a GET or a DELETE, or else with the JSON body. */
  readonly input: Input;
  readonly output: Output;
  /** The answer's media type, if the handler writes the response itself. `output` is then one message of it. */
  readonly writes?: "text/event-stream" | "text/plain";
  /** It also answers an agent's key that ended within the last day, whose runs must still receive a stop. */
  readonly allowsEndedKey?: boolean;
  /** The most bytes in its body. Default: 1 MiB. */
  readonly largest?: number;
  handle(
    input: z.output<Input>,
    call: Who extends "anyone" ? Pick<Call, "server" | "ledger" | "request" | "response"> : Call,
    // biome-ignore lint/suspicious/noConfusingVoidType: a route that `writes` returns nothing
  ): Promise<Shaped<Output> | void> | Shaped<Output> | void;
}

export function route<Input extends z.ZodType, Output extends z.ZodType, const Who extends Audience>(
  definition: Route<Input, Output, Who>,
): Route {
  return definition as unknown as Route;
}

/** Every role that a route admits. */
export function rolesOf({ role }: Pick<Route, "role">): Role[] {
  const named: readonly Role[] = role === "anyone" ? ["agent", "viewer"] : typeof role === "string" ? [role] : role;
  return named.flatMap((least): Role[] =>
    least === "agent" ? [least] : OPERATOR_ROLES.slice(OPERATOR_ROLES.indexOf(least)),
  );
}
