// The proxy that a supervised command finds in HTTPS_PROXY. Its owner says how a connection leaves, and which ones it takes.
import { createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import type { ListenOptions, Socket } from "node:net";
import { type Duplex, pipeline } from "node:stream";
import { messageOf } from "../errors.js";
import type { Onward } from "../host/egress.js";
import { type Host, readHost } from "./sandbox/hosts.js";
import { type Listener, listen, splice } from "./sandbox/relay.js";

/** Answers for some hosts itself. */
export interface Interceptor {
  /** A port on 127.0.0.1 that takes a connection to any of those hosts, with no tunnel asked for. */
  readonly directPort?: number;
  /** What takes over a tunnel to `host`, if it is one of those. */
  tunnelFor(host: Required<Host>): ((client: Duplex) => void) | undefined;
  /** Takes a request for a whole URL if it is for one of those, and says whether it did. */
  takes(asked: IncomingMessage, reply: ServerResponse, url: URL): boolean;
}

export interface HttpProxyOptions {
  readonly at: ListenOptions;
  /** Who speaks in its errors. */
  readonly name: string;
  readonly interceptor?: Interceptor | undefined;
  /** The `Proxy-Authorization` that it asks for. */
  readonly authorization?: string | undefined;
  dial(host: Required<Host>): Promise<Socket>;
  /** For a request that names a whole `http:` or `https:` URL. */
  open(url: URL): Promise<Onward>;
}

export class Refused extends Error {}

export const portOf = (url: URL) => Number(url.port || (url.protocol === "https:" ? 443 : 80));

const CHALLENGE = 'Basic realm="killcord"';

const statusOf = (error: unknown) => (error instanceof Refused ? 403 : 502);

const isAuthorized = ({ headers }: IncomingMessage, { authorization }: HttpProxyOptions) =>
  authorization === undefined || headers["proxy-authorization"] === authorization;

async function tunnel(asked: IncomingMessage, client: Duplex, head: Buffer, options: HttpProxyOptions): Promise<void> {
  const fail = (status: string, body = "") =>
    client.resume().end(`HTTP/1.1 ${status}\r\nConnection: close\r\n\r\n${body}`);
  client.on("error", () => {});
  if (!isAuthorized(asked, options)) return void fail(`407 Not connected\r\nProxy-Authenticate: ${CHALLENGE}`);
  try {
    const { name, port } = readHost(asked.url ?? "") ?? {};
    if (!name || !port || name.startsWith("*")) throw new Refused("a tunnel needs a host and a port");
    const intercept = options.interceptor?.tunnelFor({ name, port });
    const upstream = intercept ? undefined : await options.dial({ name, port });
    if (client.destroyed) return void upstream?.destroy();
    client.write("HTTP/1.1 200 Connection established\r\n\r\n");
    if (head.length > 0) client.unshift(head);
    if (upstream) splice(client, upstream);
    else intercept?.(client);
  } catch (error) {
    fail(`${statusOf(error)} Not connected`, `${options.name}: ${messageOf(error)}.\n`);
  }
}

async function forward(asked: IncomingMessage, reply: ServerResponse, options: HttpProxyOptions): Promise<void> {
  if (!isAuthorized(asked, options)) return void reply.writeHead(407, { "proxy-authenticate": CHALLENGE }).end();
  const fail = (error: unknown) => {
    if (reply.headersSent) reply.destroy();
    else
      reply.writeHead(statusOf(error), { "content-type": "text/plain" }).end(`${options.name}: ${messageOf(error)}.\n`);
  };
  try {
    const url = new URL(URL.canParse(asked.url ?? "") ? (asked.url ?? "") : "about:blank");
    if (options.interceptor?.takes(asked, reply, url)) return;
    if (!/^https?:$/.test(url.protocol)) throw new Refused("this is a proxy, for http: URLs and CONNECT");
    const { socket, proxyHeaders } = await options.open(url);
    if (reply.destroyed) return void socket.destroy();
    reply.on("close", () => socket.destroy());
    const kept = Object.entries(asked.headers).filter(([name]) => !name.startsWith("proxy-"));
    const headers = { ...Object.fromEntries(kept), ...proxyHeaders, host: url.host, connection: "close" };
    const path = (proxyHeaders ? url.origin : "") + url.pathname + url.search;
    const onward = request({ method: asked.method, path, headers, createConnection: () => socket }, (answer) => {
      try {
        pipeline(answer, reply.writeHead(answer.statusCode ?? 502, answer.rawHeaders), () => {});
      } catch (error) {
        fail(error);
      }
    });
    asked.on("error", () => onward.destroy()).pipe(onward.on("error", fail));
  } catch (error) {
    fail(error);
  }
}

export function startHttpProxy(options: HttpProxyOptions): Promise<Listener> {
  const server = createServer({ requestTimeout: 0 }, (asked, reply) => forward(asked, reply, options));
  server.on("connect", (asked, client, head) => tunnel(asked, client, head, options));
  return listen(server, options.at);
}
