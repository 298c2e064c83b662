// A door inside a supervised process tells the gateway which of its tickets a model request belongs to.
import { AsyncLocalStorage } from "node:async_hooks";
import { subscribe } from "node:diagnostics_channel";
import type { Ticket } from "../gate/action.js";

export const VOUCHER_HEADER = "x-killcord-ticket";

/** Names a model call that another door has admitted. It exempts nothing: the gateway meters the request anyway. */
export interface Voucher {
  readonly run: string;
  readonly action: number;
  /** The version of the policy by which that door will judge the reply's tool calls. */
  readonly policy: string;
}

interface Vouching {
  readonly id: string;
  readonly policy: { readonly version: string };
}

interface FetchRequest {
  readonly origin: string | URL;
  addHeader(name: string, value: string): void;
}

export function writeVoucher(run: Vouching, ticket: Ticket): string {
  return new URLSearchParams({ run: run.id, action: String(ticket.id), policy: run.policy.version }).toString();
}

export function readVoucher(header: string | string[] | undefined): Voucher | undefined {
  if (typeof header !== "string") return undefined;
  const { run, action, policy } = Object.fromEntries(new URLSearchParams(header));
  return run && policy && /^\d{1,15}$/.test(action ?? "") ? { run, action: Number(action), policy } : undefined;
}

let vouched: AsyncLocalStorage<{ readonly gateway: string; readonly header: string }> | undefined;

/** Runs `request`, and marks each `fetch` that it aims at the supervisor's gateway as belonging to `ticket`. */
export function vouch<T>(run: Vouching, ticket: Ticket, request: () => T): T {
  const gateway = process.env.KILLCORD_GATEWAY;
  if (!gateway) return request();
  if (!vouched) {
    vouched = new AsyncLocalStorage();
    subscribe("undici:request:create", (message) => {
      const call = vouched?.getStore();
      const { request } = message as { request: FetchRequest };
      if (call?.gateway.startsWith(new URL("/", request.origin).href)) request.addHeader(VOUCHER_HEADER, call.header);
    });
  }
  return vouched.run({ gateway, header: writeVoucher(run, ticket) }, request);
}
