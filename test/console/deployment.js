// The server as a fleet runs it: two servers on one Postgres, behind a proxy that ends TLS and takes them in turn.
import { postgresStore } from "../support/heavy-internals.js";
import { startPostgres } from "../support/postgres.js";
import { testServer } from "../support/server.js";
import { tlsProxy } from "../support/tls-proxy.js";

/** As `testServer`. Browsers and child processes go through the proxy. `request`, `ok` and `connect` do not. */
export async function deployedServer(t, options) {
  const cluster = await startPostgres();
  const stores = [await postgresStore(cluster.url), await postgresStore(cluster.url)];
  const { url, servers, certificate } = await tlsProxy(t);
  const first = await testServer(t, { ...options, store: stores[0], urls: [url] });
  const second = await testServer(t, { env: first.env, ...options, store: stores[1], urls: [url] });
  servers.push(first.url, second.url);
  t.after(async () => {
    for (const store of stores) await store.close();
    await cluster.close();
  });
  return {
    ...first,
    url,
    envOf: async (who) => ({ ...(await first.envOf(who)), KILLCORD_URL: url, NODE_EXTRA_CA_CERTS: certificate }),
    stop: () => Promise.all([first.stop(), second.stop()]),
    restart: () => Promise.all([first.restart(), second.restart()]),
  };
}
