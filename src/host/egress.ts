// How killcord reaches another host: through the user's own proxy if there is one.
import { once } from "node:events";
import { type OutgoingHttpHeaders, request } from "node:http";
import { BlockList, connect, isIP, type Socket } from "node:net";
import type { SecureContext, TLSSocket } from "node:tls";

const CONNECT_MS = 30_000;
const LOOPBACK = /^((.+\.)?localhost|127(\.\d+){3}|::1)$/;

const unbracketed = (name: string) => name.replace(/^\[|\]$/g, "");
const family = (address: string) => (isIP(address) === 6 ? "ipv6" : "ipv4");

/** Whether an entry of `NO_PROXY` covers a host: by its name or a name above it, or by its address or a range. */
export function exempts(entry: string, name: string, port: number): boolean {
  if (entry === "*") return true;
  const [, pattern = entry, digits] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  if (digits !== undefined && Number(digits) !== port) return false;
  const [base = "", prefix] = unbracketed(pattern.toLowerCase())
    .replace(/^\*?\.|\.$/g, "")
    .split("/");
  if (prefix === undefined) return name === base || name.endsWith(`.${base}`);
  if (!isIP(base) || !isIP(name) || !/^\d+$/.test(prefix) || Number(prefix) > (isIP(base) === 6 ? 128 : 32))
    return false;
  const range = new BlockList();
  range.addSubnet(base, Number(prefix), family(base));
  return range.check(name, family(name));
}

export const exemptions = (env: NodeJS.ProcessEnv) =>
  (env.no_proxy || env.NO_PROXY || "").split(/[\s,]+/).filter(Boolean);

function credentialsOf({ username, password }: URL): [string, string] | undefined {
  const decode = (text: string) =>
    text.replace(/(%[\da-f]{2})+/gi, (code) => Buffer.from(code.replaceAll("%", ""), "hex").toString());
  return username || password ? [decode(username), decode(password)] : undefined;
}

export function proxyAuthorization(proxy: URL): { "proxy-authorization"?: string } {
  const credentials = credentialsOf(proxy)?.join(":");
  return credentials ? { "proxy-authorization": `Basic ${Buffer.from(credentials).toString("base64")}` } : {};
}

async function take(socket: Socket, length: number, signal: AbortSignal): Promise<Buffer> {
  for (;;) {
    const bytes: Buffer | null = socket.read(length);
    if (bytes?.length === length) return bytes;
    if (bytes || socket.readableEnded) throw new Error("your SOCKS proxy hung up");
    await once(socket, "readable", { signal });
  }
}

/** RFC 1928 and RFC 1929. The proxy resolves the name. */
async function socksTunnel(socket: Socket, proxy: URL, name: string, port: number, signal: AbortSignal): Promise<void> {
  const counted = (text: string) => [Buffer.byteLength(text), ...Buffer.from(text)];
  const ask = (bytes: number[], length: number) => {
    socket.write(Buffer.from(bytes));
    return take(socket, length, signal);
  };
  const credentials = credentialsOf(proxy);
  const [, method] = await ask(credentials ? [5, 2, 0, 2] : [5, 1, 0], 2);
  const [, refused] = method === 2 && credentials ? await ask([1, ...credentials.flatMap(counted)], 2) : [0, method];
  if (refused) throw new Error("your SOCKS proxy refused the login");
  const [, status, , kind, first = 0] = await ask([5, 1, 0, 3, ...counted(name), port >> 8, port & 255], 5);
  if (status) throw new Error(`your SOCKS proxy answered with code ${status}`);
  await take(socket, (kind === 1 ? 3 : kind === 4 ? 15 : first) + 2, signal);
}

async function httpTunnel(socket: Socket, proxy: URL, name: string, port: number, signal: AbortSignal): Promise<void> {
  const path = `${isIP(name) === 6 ? `[${name}]` : name}:${port}`;
  const headers = { host: path, connection: "keep-alive", ...proxyAuthorization(proxy) };
  const asking = request({ method: "CONNECT", path, headers, createConnection: () => socket }).on("error", () => {});
  const [{ statusCode }, , head] = await once(asking.end(), "connect", { signal });
  if (statusCode >= 300) throw new Error(`your proxy at ${proxy.host} answered ${statusCode}`);
  if (head.length > 0) socket.unshift(head);
}

/** A connection on which to send a request. With `proxyHeaders` it leads to another proxy, which needs the whole URL. */
export interface Onward {
  readonly socket: Socket;
  readonly proxyHeaders?: OutgoingHttpHeaders;
}

export class Egress {
  private readonly steps = new Set<AbortController>();
  private trust: Promise<SecureContext> | undefined;

  constructor(private readonly env: NodeJS.ProcessEnv) {}

  /** The user's proxy for one scheme. Programs disagree on which case wins, and most take the lower. */
  proxy(scheme: "http" | "https"): URL | undefined {
    const names = [`${scheme}_proxy`, "all_proxy"].flatMap((name) => [name, name.toUpperCase()]);
    const variable = names.find((name) => this.env[name]?.trim());
    const value = variable && this.env[variable]?.trim();
    if (!value) return undefined;
    const url = value.includes("://") ? value : `http://${value}`;
    if (/^(https?|socks5?h?):/i.test(url) && URL.canParse(url)) return new URL(url);
    throw new Error(`${variable} is not the URL of an HTTP or SOCKS5 proxy`);
  }

  proxyFor(scheme: "http" | "https", host: string, port: number): URL | undefined {
    const name = unbracketed(host);
    const direct = LOOPBACK.test(name) || exemptions(this.env).some((entry) => exempts(entry, name, port));
    return direct ? undefined : this.proxy(scheme);
  }

  /** A connection to a proxy itself, or to a host with nothing between. */
  async open(url: Pick<URL, "protocol" | "hostname" | "port">): Promise<Socket> {
    const port = Number(url.port) || ({ "http:": 80, "https:": 443 }[url.protocol] ?? 1080);
    const host = unbracketed(url.hostname);
    const socket = connect({
      host,
      port,
      allowHalfOpen: true,
      noDelay: true,
      keepAlive: true,
      keepAliveInitialDelay: 60_000,
    });
    await this.within(socket, (signal) => once(socket, "connect", { signal }));
    return url.protocol === "https:" ? this.secure(socket, host) : socket;
  }

  /** A connection that leads to the host. */
  async connect(host: string, port: number, scheme: "http" | "https" = "https"): Promise<Socket> {
    const proxy = this.proxyFor(scheme, host, port);
    const socket = await this.open(proxy ?? { protocol: "tcp:", hostname: host, port: String(port) });
    const tunnel = proxy?.protocol.startsWith("socks") ? socksTunnel : httpTunnel;
    if (proxy) await this.within(socket, (signal) => tunnel(socket, proxy, unbracketed(host), port, signal));
    return socket;
  }

  /** A connection for one request without TLS. Many proxies refuse a tunnel to port 80. */
  async forward(host: string, port: number): Promise<Onward> {
    const proxy = this.proxyFor("http", host, port);
    if (!proxy?.protocol.startsWith("http")) return { socket: await this.connect(host, port, "http") };
    return { socket: await this.open(proxy), proxyHeaders: proxyAuthorization(proxy) };
  }

  /** Starts TLS on a connection, and checks that the other end is `name`. */
  async secure(socket: Socket, name: string, ALPNProtocols?: string[]): Promise<TLSSocket> {
    this.trust ??= import("./trust.js").then(({ upstreamTrust }) => upstreamTrust(this.env));
    const [secureContext, tls] = await Promise.all([this.trust, import("node:tls")]);
    const host = unbracketed(name);
    // An HTTP client that keeps a connection which its server has closed would lose the next request on it.
    socket.allowHalfOpen = false;
    const secured = tls.connect({
      socket,
      host,
      servername: isIP(host) ? undefined : host,
      secureContext,
      ALPNProtocols,
    });
    await this.within(secured, (signal) => once(secured, "secureConnect", { signal }));
    return secured;
  }

  /** Gives up the connections that are still being made. */
  close(): void {
    for (const step of this.steps) step.abort();
  }

  /** Takes one step of making a connection, which is closed if the step fails or takes too long. */
  private async within(socket: Socket, step: (signal: AbortSignal) => Promise<unknown>): Promise<void> {
    const control = new AbortController();
    const timer = setTimeout(() => control.abort(), CONNECT_MS);
    this.steps.add(control);
    socket.on("error", () => {});
    try {
      await step(control.signal);
    } catch (error) {
      socket.destroy();
      throw control.signal.aborted ? new Error("the connection timed out") : error;
    } finally {
      clearTimeout(timer);
      this.steps.delete(control);
    }
  }
}
