// A door inside a supervised process tells the gateway which of its tickets a model request belongs to.
import { AsyncLocalStorage } from "node:async_hooks";
import { subscribe } from "node:diagnostics_channel";
import type { Ticket } from "../gate/action.js";

export const TICKET_HEADER = "x-killcord-ticket";
/** On the gateway's error for a request that the provider received and did not answer. Other errors are not billed. */
export const DROPPED_HEADER = "x-killcord-dropped";

/** Names a model call that another door has admitted. It exempts nothing: the gateway meters the request anyway. */
export interface TicketReference {
  readonly run: string;
  readonly action: number;
  /** The version of the policy by which that door will judge the reply's tool calls. */
  readonly policy: string;
}

interface TicketRun {
  readonly id: string;
  readonly policy: { readonly version: string };
}

interface FetchRequest {
  readonly origin: string | URL;
  addHeader(name: string, value: string): void;
}

export function formatTicketHeader(run: TicketRun, ticket: Ticket): string {
  return new URLSearchParams({ run: run.id, action: String(ticket.id), policy: run.policy.version }).toString();
}

export function parseTicketHeader(header: string | string[] | undefined): TicketReference | undefined {
  if (typeof header !== "string") return undefined;
  const { run, action, policy } = Object.fromEntries(new URLSearchParams(header));
  return run && policy && /^\d{1,15}$/.test(action ?? "") ? { run, action: Number(action), policy } : undefined;
}

/** Whether a request to `url` comes to the gateway of the run that `env` is inside: by its address, or by its proxy. */
export function reachesGateway(url: URL, env: NodeJS.ProcessEnv): boolean {
  if (env.KILLCORD_GATEWAY?.startsWith(`${url.origin}/`)) return true;
  const hosts = env.KILLCORD_PROXY_HOSTS;
  return !!hosts && new RegExp(hosts).test(`${url.hostname}:${url.port || (url.protocol === "https:" ? 443 : 80)}`);
}

let current: AsyncLocalStorage<string> | undefined;

/** Runs `request`, and marks each `fetch` that it aims at the supervisor's gateway as belonging to `ticket`. */
export function withTicketHeader<T>(run: TicketRun, ticket: Ticket, request: () => T): T {
  if (!process.env.KILLCORD_GATEWAY) return request();
  if (!current) {
    current = new AsyncLocalStorage();
    subscribe("undici:request:create", (message) => {
      const header = current?.getStore();
      const { request } = message as { request: FetchRequest };
      if (header && reachesGateway(new URL(request.origin), process.env)) request.addHeader(TICKET_HEADER, header);
    });
  }
  return current.run(formatTicketHeader(run, ticket), request);
}
