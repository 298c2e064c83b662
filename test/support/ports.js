import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";

/** Below the ports that Linux, macOS and Windows hand out for port 0 and for connections. */
const RANGE = [20_000, 32_768];
const MOST_TRIES = 100;

/**
 * A TCP port on loopback that no other test gets while this process lives, even while nothing listens on it. The claim
 * is the UDP port of the same number, which only one process can hold.
 */
export async function reservePort() {
  for (let tries = 1; ; tries++) {
    const port = randomInt(...RANGE);
    const claim = createSocket("udp4");
    try {
      await once(claim.bind(port, "127.0.0.1"), "listening");
      const probe = createServer().listen(port, "127.0.0.1");
      await once(probe, "listening");
      await once(probe.close(), "close");
      claim.unref();
      return port;
    } catch (error) {
      claim.close();
      if (tries === MOST_TRIES) throw error;
    }
  }
}
