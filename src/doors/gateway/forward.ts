// The gateway as a client: one request to an upstream, with the real key.

import {
  Agent,
  type ClientRequest,
  request as httpRequest,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type OutgoingHttpHeaders,
  type RequestOptions,
} from "node:http";
import type { Duplex, Readable } from "node:stream";
import { Egress } from "../../host/egress.js";
import { withFields } from "../../text/record.js";
import { TICKET_HEADER } from "../ticket-header.js";
import { signatureIn } from "./aws-signature.js";
import { KEY_PREFIX } from "./keys.js";
import { GatewayError } from "./refusal.js";
import type { Upstream } from "./upstreams.js";

/** Longer than the ten minutes for which the official clients wait. */
const SILENCE_MS = 15 * 60_000;
/** Idle connections are dropped before servers drop them: a request lost on a dead one would stay charged. */
const POOL = { keepAlive: true, timeout: 4000 };

const KEY_HEADERS = ["authorization", "x-api-key", "api-key", "x-goog-api-key"];
const NOT_FORWARDED = new Set([
  ...["connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "trailer", "transfer-encoding"],
  ...["upgrade", "host", "expect", "content-length", "content-encoding", "accept-encoding", "alt-svc", TICKET_HEADER],
]);

export function endToEnd(headers: IncomingHttpHeaders): OutgoingHttpHeaders {
  const kept: OutgoingHttpHeaders = {};
  for (const name in headers) if (!NOT_FORWARDED.has(name) && !name.startsWith(":")) kept[name] = headers[name];
  return kept;
}

export interface Credentials {
  readonly headers: OutgoingHttpHeaders;
  /** The client signed in to a subscription, and is not billed by the token. */
  readonly login: boolean;
}

/**
 * Swaps a key that this gateway gave out for the real one, also in `url`, where Google takes it too. Nothing else ever
 * gets the real key. With `anyKey`, a key that the client has from elsewhere, such as a file, is passed on as it is.
 */
export function authorize(sent: IncomingHttpHeaders, upstream: Upstream, url: URL, anyKey: boolean): Credentials {
  const { keys, sharedKeys, provider } = upstream;
  const headers = endToEnd(sent);
  const login =
    "chatgpt-account-id" in sent || /^Bearer sk-ant-oat/.test(sent.authorization ?? "") || provider === "codeAssist";
  const presented: string[] = [];
  const swap = (value: string) => {
    const given = value.replace(/^Bearer +/i, "");
    if (given) presented.push(given);
    return value.replace(given, () => keys.get(given) ?? given);
  };
  for (const name of KEY_HEADERS) if (sent[name]) headers[name] = swap(String(sent[name]));
  if (url?.search) url.search = url.search.replace(/(?<=[?&]key=)[^&]+/, swap);
  if (presented.some((key) => keys.has(key))) return { headers, login };

  const signature = signatureIn(sent.authorization);
  if (signature?.headers.includes("accept-encoding")) headers["accept-encoding"] = sent["accept-encoding"];
  // Google's tokens from a sign-in begin so, and the later parts of an upload have no key.
  const google = provider === "gemini" && presented.every((key) => key.startsWith("ya29.") || sharedKeys.includes(key));
  const own = anyKey || login || google || signature !== undefined || keys.size === 0;
  if (own && !presented.some((key) => key.startsWith(KEY_PREFIX))) return { headers, login };
  throw new GatewayError(401, "that key is not this run's. Use the one that killcord put in the API key's variable.");
}

/** The upstream gave no answer. */
export class NoAnswer extends GatewayError {
  constructor(url: URL, cause: NodeJS.ErrnoException, received: boolean) {
    super(502, `no answer from ${url.origin}: ${cause.code ?? cause.message}.`, received);
  }
}

export interface Outgoing<Body = Buffer> {
  readonly url: URL;
  readonly method: string;
  readonly headers: OutgoingHttpHeaders;
  readonly body: Body;
}

type Transport = { request: (url: URL, options: RequestOptions) => ClientRequest; agent: Agent };

/** Gives a request its connection once that is made, so that a failure to connect is never taken for a lost request. */
function connecting<Kind extends Agent>(agent: Kind, connect: (host: string, port: number) => Promise<Duplex>): Kind {
  const createConnection = ({ host, port }: RequestOptions, done: (error: Error | null, socket?: Duplex) => void) => {
    connect(String(host), Number(port)).then((socket) => done(null, socket), done);
  };
  return Object.assign(agent, { createConnection });
}

export class Forwarder {
  readonly egress: Egress;
  private readonly plain: Transport;
  private secure: Promise<Transport> | undefined;

  constructor(env: NodeJS.ProcessEnv) {
    this.egress = new Egress(env);
    const connect = async (hostname: string, port: number) => {
      const socket = await this.egress.open({ protocol: "http:", hostname, port: String(port) });
      return Object.assign(socket, { allowHalfOpen: false });
    };
    this.plain = { request: httpRequest, agent: connecting(new Agent(POOL), connect) };
  }

  /** Resolves when the reply begins. `signal` cuts the request, and the reply while it is read. */
  async send(sent: Outgoing<Buffer | Readable>, signal: AbortSignal): Promise<IncomingMessage> {
    const { url, method, headers, body } = sent;
    if (signatureIn(headers.authorization)?.headers.includes(":authority")) return this.sendOverHttp2(sent, signal);
    const { request, agent } = url.protocol === "https:" ? await this.overTls() : this.plain;
    const reply = await new Promise<IncomingMessage>((resolve, reject) => {
      if (signal.aborted) throw new NoAnswer(url, new Error("it was not asked"), false);
      const whole = Buffer.isBuffer(body);
      const length = whole && (body.length > 0 || method === "POST") ? { "content-length": body.length } : {};
      const outgoing = request(url, { method, agent, headers: withFields(headers, length), timeout: SILENCE_MS });
      let received = false;
      outgoing.on("socket", () => (received = true));
      outgoing.on("timeout", () => outgoing.destroy(new Error("it fell silent")));
      outgoing.on("error", (error) => reject(new NoAnswer(url, error, received)));
      let answered = false;
      outgoing.on("response", (response) => {
        answered = true;
        resolve(response);
      });
      // Node takes its error listener off the socket of a reply that has arrived whole, so an error would go uncaught.
      signal.addEventListener("abort", () => {
        outgoing.destroy(answered ? undefined : new Error("it was cut off"));
        // Node would say so only once the connection was made.
        if (!received) reject(new NoAnswer(url, new Error("it was cut off"), false));
      });
      if (whole) outgoing.end(body);
      else body.on("error", () => outgoing.destroy()).pipe(outgoing);
    });
    return reply.on("error", () => {});
  }

  private async sendOverHttp2(sent: Outgoing<Buffer | Readable>, signal: AbortSignal): Promise<IncomingMessage> {
    const { egress } = this;
    const { url, headers, body } = sent;
    const length = Buffer.isBuffer(body) ? { "content-length": body.length } : {};
    let received = false;
    try {
      const { requestOverHttp2 } = await import("./http2-client.js");
      const socket =
        url.protocol === "https:"
          ? await egress.secure(await egress.connect(url.hostname, Number(url.port) || 443), url.hostname, ["h2"])
          : await egress.open(url);
      received = !signal.aborted;
      return await requestOverHttp2(socket, { ...sent, headers: { ...headers, ...length } }, signal, SILENCE_MS);
    } catch (error) {
      throw new NoAnswer(url, error as Error, received);
    }
  }

  private overTls(): Promise<Transport> {
    const { egress } = this;
    const connect = async (host: string, port: number) => egress.secure(await egress.connect(host, port), host);
    this.secure ??= import("node:https").then((https) => ({
      request: https.request,
      agent: connecting(new https.Agent(POOL), connect),
    }));
    return this.secure;
  }

  async close(): Promise<void> {
    this.egress.close();
    this.plain.agent.destroy();
    (await this.secure)?.agent.destroy();
  }
}
