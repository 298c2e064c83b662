import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { BlockList, connect, isIP, type ListenOptions, type Socket } from "node:net";
import { networkInterfaces } from "node:os";
import type { Egress, Onward } from "../../host/egress.js";
import { type Interceptor, portOf, Refused, startHttpProxy } from "../http-proxy.js";
import { type Host, isListed, isLocalhost, readHost } from "./hosts.js";
import type { Listener } from "./relay.js";

const CONNECT_MS = 30_000;

export interface ProxyOptions {
  readonly hosts: readonly Host[];
  readonly at: ListenOptions;
  readonly egress: Egress;
  readonly interceptor?: Interceptor | undefined;
  readonly onRefused: (destination: string) => void;
  readonly resolve?: (name: string) => Promise<LookupAddress[]>;
}

/** A listed name must not lead back to this machine or to its link, whatever its DNS says. */
function isLocalAddress({ address, family }: LookupAddress): boolean {
  const local = new BlockList();
  local.addSubnet("0.0.0.0", 8);
  local.addSubnet("127.0.0.0", 8);
  local.addSubnet("169.254.0.0", 16);
  local.addSubnet("::", 127, "ipv6");
  local.addSubnet("fe80::", 10, "ipv6");
  for (const own of Object.values(networkInterfaces()).flat()) {
    if (own) local.addAddress(own.address, own.family === "IPv6" ? "ipv6" : "ipv4");
  }
  return local.check(address, family === 6 ? "ipv6" : "ipv4");
}

/** Connects to the very addresses that were checked. */
async function connectTo(name: string, port: number, addresses: LookupAddress[]): Promise<Socket> {
  const socket = connect({
    host: name,
    port,
    allowHalfOpen: true,
    autoSelectFamily: true,
    lookup: (_name, _options, answer) => answer(null, addresses),
  });
  const timer = setTimeout(() => socket.destroy(new Error(`${name}:${port} did not answer`)), CONNECT_MS).unref();
  await once(socket, "connect").finally(() => clearTimeout(timer));
  return socket;
}

/** A name that is not listed is never looked up. */
async function reach(host: Required<Host>, scheme: "http" | "https", options: ProxyOptions): Promise<Onward> {
  const { egress, resolve = (name) => lookup(name, { all: true }) } = options;
  const { port } = host;
  const refuse = (why: string) => {
    options.onRefused(`${host.name}:${port}`);
    return new Refused(`${host.name}:${port} ${why}`);
  };
  if (!isListed(options.hosts, host.name, port)) throw refuse("is not among the hosts given to --network");
  const name = host.name.replace(/^\[|\]$/g, "");
  if (!isIP(name) && !isLocalhost(host)) {
    const leadsBack = () => refuse("leads back to this machine or its link; list the address itself");
    if (!egress.proxyFor(scheme, name, port)) {
      const addresses = (await resolve(name)).filter((address) => !isLocalAddress(address));
      if (addresses.length === 0) throw leadsBack();
      return { socket: await connectTo(name, port, addresses) };
    }
    // The user's proxy chooses among the addresses, and may be the only one that can look them up.
    if ((await resolve(name).catch(() => [])).some(isLocalAddress)) throw leadsBack();
  }
  return scheme === "http" ? egress.forward(name, port) : { socket: await egress.connect(name, port) };
}

/** An HTTP proxy that leads only to `hosts`, and to those that `interceptor` takes. */
export function startProxy(options: ProxyOptions): Promise<Listener> {
  return startHttpProxy({
    at: options.at,
    interceptor: options.interceptor,
    name: "killcord's sandbox",
    dial: async (host) => (await reach(host, "https", options)).socket,
    async open(url) {
      if (url.protocol !== "http:") throw new Refused("an https: URL needs CONNECT");
      // A URL allows names that the user's proxy could cut short, and so read as another host.
      const { name } = readHost(url.hostname) ?? {};
      if (!name) throw new Refused("the URL's host is not a valid name");
      return reach({ name, port: portOf(url) }, "http", options);
    },
  });
}
