// The supervisor as its command's HTTPS proxy. It opens TLS for model hosts, and tunnels all else untouched.

import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtempSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { InputError, messageOf } from "../../../errors.js";
import { type Egress, exemptions, proxyAuthorization } from "../../../host/egress.js";
import { packageFile } from "../../../host/package-files.js";
import { removeScratch } from "../../../host/scratch.js";
import { trustVariables } from "../../../host/trust.js";
import type { Interceptor } from "../../../supervisor/http-proxy.js";
import { type Listener, listen } from "../../../supervisor/sandbox/relay.js";
import { idOf } from "../../../supervisor/tree/this-system.js";
import type { Tree } from "../../../supervisor/tree/tree.js";
import { BoundedMap } from "../../../text/bounded-map.js";
import type { Gateway } from "../gateway.js";
import type { AfterRunSettings } from "./after-run.js";
import { Authority } from "./authority.js";
import { ModelInterceptor } from "./interceptor.js";
import { ModelHosts, type ModelHostsOptions } from "./model-hosts.js";
import { preloadVariables } from "./preloads.js";
import { MOST_CONNECTIONS, startTunnels } from "./tunnels.js";

export interface ModelProxy {
  /** What the command needs in its environment. */
  readonly variables: Record<string, string>;
  /** For a sandbox, whose own proxy stands in this one's place. */
  readonly interceptor: Required<Interceptor>;
  /** Holds the trust bundles and Python's preload. */
  readonly folder: string;
  /** Watches the command for connections that go around the proxy. */
  watch(tree: Tree): void;
  /** Called once the command has ended. */
  close(): Promise<void>;
}

const inBothCases = (name: string, value: string) => ({ [name]: value, [name.toLowerCase()]: value });

/** An entry of NO_PROXY that covers a model host is taken from the command. The proxy obeys it in the command's place. */
function routingVariables(url: string, hosts: ModelHosts, egress: Egress, env: NodeJS.ProcessEnv) {
  const names = [...hosts.names, ...hosts.all.flatMap(({ name, alias }) => (alias ? [] : name))];
  const coversModelHost = (entry: string) => {
    const name = entry.toLowerCase().replace(/^\*?\.?|\.?(?<!:):\d+$/g, "");
    // Some clients match any end of a name, and not only whole labels.
    const host = hosts.find(name);
    return (host && !host.alias) || names.some((each) => each.endsWith(name) || each === `[${name}]`);
  };
  const entries = [...new Set([...exemptions(env), "localhost", "127.0.0.1", "::1"])];
  const kept = entries.filter((entry) => !coversModelHost(entry));
  const plainToo = hosts.all.some(({ plain }) => plain) || (kept.length < entries.length && egress.proxy("http"));
  return {
    ...inBothCases("HTTPS_PROXY", url),
    ...(plainToo && inBothCases("HTTP_PROXY", url)),
    ...inBothCases("NO_PROXY", kept.join(",")),
    // LiteLLM's asynchronous calls obey a proxy only when told to.
    AIOHTTP_TRUST_ENV: "True",
  };
}

/** Other users of this machine must not get the use of a proxy that needs a password. */
function passwordFor(egress: Egress): string | undefined {
  try {
    const theirs = [egress.proxy("https"), egress.proxy("http")];
    return theirs.some((proxy) => proxy?.username || proxy?.password) ? randomBytes(18).toString("hex") : undefined;
  } catch (error) {
    throw new InputError(`${messageOf(error)}. Set it to one such as http://proxy.example:3128, or unset it.`);
  }
}

/** Leaves the proxy's address and folder to a process of their own. */
async function handOver(settings: Omit<AfterRunSettings, "env">, all: NodeJS.ProcessEnv): Promise<void> {
  const env = Object.fromEntries(Object.entries(all).filter(([name]) => /_proxy$|cert|_ca_|_roots_/i.test(name)));
  const child = spawn(process.execPath, [packageFile("dist/doors/gateway/proxy/after-run.js")], {
    cwd: tmpdir(),
    env: { PATH: all.PATH, SYSTEMROOT: all.SYSTEMROOT },
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
    windowsHide: true,
  });
  child.on("error", () => removeScratch(settings.folder)).unref();
  await new Promise((resolve) =>
    child.stdin.on("error", resolve).end(JSON.stringify({ ...settings, env }), () => resolve(0)),
  );
}

export async function startModelProxy(gateway: Gateway, options: ModelHostsOptions): Promise<ModelProxy> {
  const { env, metered, listed } = options;
  const { egress } = gateway.forwarder;
  const address = new URL("http://127.0.0.1");
  const password = passwordFor(egress);
  if (password) Object.assign(address, { username: "killcord", password });
  const authorization = proxyAuthorization(address)["proxy-authorization"];
  const hosts = new ModelHosts(options);
  const authority = new Authority(hosts.names);
  const interceptor = new ModelInterceptor(gateway, hosts, authority);
  const otherSites = new BoundedMap<string, true>(10_000);
  const listeners: Listener[] = [];
  const opened = (listener: Listener) => {
    listeners.push(listener);
    return (listener.server.address() as AddressInfo).port;
  };
  let made: string | undefined;
  try {
    const folder = mkdtempSync(join(tmpdir(), "killcord-trust-"));
    made = folder;
    const sitesFile = join(folder, "sites");
    const direct = createServer({ noDelay: true }, (client) => interceptor.accept(client));
    interceptor.directPort = opened(await listen(direct, { host: "127.0.0.1", port: 0 }));
    direct.maxConnections = MOST_CONNECTIONS;
    const onSite = (site: string) => otherSites.set(site, true);
    const port = opened(await startTunnels({ port: 0, authorization, egress, interceptor, onSite }));
    const watched = metered && process.platform === "linux" && !listed;
    let tree: Tree | undefined;
    let watcher: Promise<{ stop(): void }> | undefined;
    return {
      variables: {
        ...routingVariables(`${address.href.slice(0, -1)}:${port}`, hosts, egress, env),
        ...trustVariables(authority.certificate, folder, env),
        ...preloadVariables(folder, env),
        KILLCORD_PROXY_PORT: String(interceptor.directPort),
        KILLCORD_PROXY_HOSTS: hosts.pattern,
        ...(watched && { KILLCORD_PROXY_SITES: sitesFile }),
      },
      interceptor,
      folder,
      watch(started) {
        tree = started;
        if (!watched) return;
        const { session } = gateway;
        const used = () => [...hosts.configured, ...interceptor.used.keys()];
        const advise = (text: string) => session.advise(text);
        const settings = { run: session.run, hosts, used, otherSites, sitesFile, advise };
        watcher = import("./bypass-watcher.js").then(({ BypassWatcher }) => new BypassWatcher(started, settings));
      },
      async close() {
        for (const listener of listeners.splice(0)) listener.close();
        (await watcher)?.stop();
        const left = [...(tree?.lastSeen ?? []), ...(tree?.spared ?? [])].map(idOf);
        if (!tree || left.length === 0) return removeScratch(folder);
        await handOver({ port, authorization, modelHosts: hosts.pattern, folder, left, handle: tree.handle }, env);
      },
    };
  } catch (error) {
    for (const listener of listeners) listener.close();
    if (made) removeScratch(made);
    throw new InputError(`The proxy cannot be set up, so nothing was run: ${messageOf(error)}`, { cause: error });
  }
}
