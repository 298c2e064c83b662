import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { Refused } from "../../ledger/http/protocol.js";
import { digest } from "../../text/fingerprint.js";
import type { Host } from "./host.js";
import { GateUpgradesOnly, Upgrades } from "./upgrades.js";

const MOST_CONNECTIONS = 1024;

export interface LoopbackGate {
  /** A URL with the key as its user. */
  readonly address: string;
  readonly port: number;
  idle(): Promise<void>;
  close(): Promise<void>;
}

/** Serves the gate to the processes on this machine that are given its address. */
export async function serveOnLoopback(host: () => Promise<Host>): Promise<LoopbackGate> {
  const key = `kcg_${randomBytes(24).toString("base64url")}`;
  const expected = Buffer.from(digest(`Bearer ${key}`));
  const server = createServer({ IncomingMessage: GateUpgradesOnly }, (_, response) =>
    response.writeHead(426, { connection: "close" }).end(),
  );
  server.maxConnections = MOST_CONNECTIONS;
  let made: Promise<Host> | undefined;
  const upgrades = new Upgrades(server, async ({ headers: { authorization = "" } }) => {
    if (!timingSafeEqual(Buffer.from(digest(authorization)), expected)) throw new Refused(401, "that is not its key");
    made ??= host();
    return made;
  });
  await once(server.listen({ port: 0, host: "127.0.0.1" }), "listening");
  const { port } = server.address() as AddressInfo;
  return {
    address: `http://${key}@127.0.0.1:${port}`,
    port,
    idle: () => upgrades.idle(),
    async close() {
      server.close();
      server.closeAllConnections();
      await upgrades.close();
    },
  };
}
