// This file also runs inside the sandbox, so it imports only from Node.
import { once } from "node:events";
import { connect, createServer, type ListenOptions, type NetConnectOpts, type Server, type Socket } from "node:net";
import type { Duplex } from "node:stream";

const MAX_CONNECTIONS = 512;

/** Joins two connections. Each side's end reaches the other after its data, and a failure of either breaks both. */
export function splice(a: Duplex, b: Duplex): void {
  for (const [from, to] of [[a, b] as const, [b, a] as const]) {
    from.on("error", () => to.destroy()).on("close", () => from.readableEnded || to.destroy());
    from.pipe(to);
  }
}

export interface Listener {
  readonly server: Server;
  close(): void;
}

/** Starts `server`. Closing it breaks its connections too. */
export async function listen(server: Server, at: ListenOptions): Promise<Listener> {
  const sockets = new Set<Socket>();
  server.maxConnections = MAX_CONNECTIONS;
  server.on("connection", (socket) => sockets.add(socket.on("close", () => sockets.delete(socket))));
  await once(server.listen(at), "listening");
  // A failure to accept one connection is no reason to end the run.
  server.on("error", () => {});
  return {
    server,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

export function relay(from: ListenOptions, to: NetConnectOpts): Promise<Listener> {
  const options = { allowHalfOpen: true, noDelay: true };
  return listen(
    createServer(options, (socket) => splice(socket, connect({ ...to, ...options }))),
    from,
  );
}
