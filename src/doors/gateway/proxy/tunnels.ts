// The part of the proxy that carries all but model calls.
import type { Egress, Onward } from "../../../host/egress.js";
import { type Interceptor, portOf, startHttpProxy } from "../../../supervisor/http-proxy.js";
import type { Listener } from "../../../supervisor/sandbox/relay.js";

/** All that the command downloads comes through here, and a package manager opens many connections. */
export const MOST_CONNECTIONS = 4096;

export interface TunnelOptions {
  readonly port: number;
  readonly authorization: string | undefined;
  readonly egress: Egress;
  readonly interceptor: Interceptor;
  /** Told the address of each site that is reached on port 443 with no other proxy between. */
  onSite?(address: string): void;
}

async function openRequest(egress: Egress, url: URL): Promise<Onward> {
  const [name, port] = [url.hostname, portOf(url)];
  if (url.protocol === "https:") return { socket: await egress.secure(await egress.connect(name, port), name) };
  return egress.forward(name, port);
}

export async function startTunnels({ port, egress, onSite, ...options }: TunnelOptions): Promise<Listener> {
  const listener = await startHttpProxy({
    ...options,
    at: { host: "127.0.0.1", port },
    name: "killcord's proxy",
    open: (url) => openRequest(egress, url),
    async dial({ name, port }) {
      const socket = await egress.connect(name, port);
      if (port === 443 && !egress.proxyFor("https", name, port)) onSite?.(socket.remoteAddress ?? "");
      return socket;
    },
  });
  listener.server.maxConnections = MOST_CONNECTIONS;
  return listener;
}
