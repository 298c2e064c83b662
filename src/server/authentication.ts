// Who is asking. A program sends a key. A browser sends a cookie, which counts only from the server's own pages.

import type { IncomingMessage } from "node:http";
import { isIP } from "node:net";
import { Unavailable } from "../errors.js";
import { Refused } from "../ledger/http/protocol.js";
import type { Holder, ServerKeyring } from "../ledger/keys.js";
import { SESSION_LASTS } from "../ledger/rules/keys.js";
import { BoundedMap } from "../text/bounded-map.js";
import { digest } from "../text/fingerprint.js";
import { printable } from "../text/printable.js";

/** How long a key is cached without asking the ledger, and so how long another server's revocation can take. */
const CACHE_TTL = 1000;
const MAX_CACHED = 20_000;
const WARNING_INTERVAL = 60_000;

export const NO_WORKING_KEY = "The key is unknown to this server, has expired or was revoked";

type Credential = readonly [secret: string, kind: "key" | "session"];

export class Authenticator {
  readonly #cache = new BoundedMap<string, { until: number; holder: ReturnType<ServerKeyring["holderOf"]> }>(
    MAX_CACHED,
  );
  readonly #urls: readonly URL[];
  #nextWarning = 0;

  /** `urls` are the addresses, besides an IP address and localhost, at which it may be reached. */
  constructor(
    private readonly keyring: ServerKeyring,
    urls: readonly string[],
    private readonly warn: (text: string) => void,
  ) {
    this.#urls = urls.map((url) => new URL(url));
  }

  /** For what is asked of the database on behalf of anyone. Where it is, and why it failed, goes only to the log. */
  async hidingDetails<T>(asking: Promise<T>): Promise<T> {
    try {
      return await asking;
    } catch (error) {
      if (!(error instanceof Unavailable)) throw error;
      if (performance.now() >= this.#nextWarning) {
        this.#nextWarning = performance.now() + WARNING_INTERVAL;
        this.warn(printable(error.reason));
      }
      throw new Unavailable("The server cannot reach its database. Its log says why.");
    }
  }

  /** A name that is not the server's own is how a page elsewhere would reach it through DNS. */
  checkHost({ headers: { host = "" } }: IncomingMessage): void {
    const name = host.replace(/:\d+$/, "").toLowerCase();
    if (name === "localhost" || isIP(name.replace(/^\[(.*)\]$/, "$1"))) return;
    if (this.#urls.some(({ hostname }) => hostname === name)) return;
    throw new Refused(403, `This server does not answer to the name "${name}". To add that name, start it with --url`);
  }

  checkOrigin({ headers: { origin, host } }: IncomingMessage): void {
    if (origin === undefined || origin === `http://${host}` || origin === `https://${host}`) return;
    if (this.#urls.some((url) => url.origin === origin)) return;
    throw new Refused(403, "A page on another site may not use this server");
  }

  /** Cookies know no ports, so two servers on one machine need two names. */
  #cookieName({ headers: { host = "" } }: IncomingMessage): string {
    return `killcord${/:\d+$/.exec(host)?.[0].replace(":", "_") ?? ""}`;
  }

  /** The session's secret. Another port of this host is sent the cookie too, so a page may keep the rest as its proof. */
  sessionOf(request: IncomingMessage): string | undefined {
    const start = `${this.#cookieName(request)}=`;
    const cookies = request.headers.cookie?.split(/;\s*/);
    const cookie = cookies?.find((each) => each.startsWith(start))?.slice(start.length);
    const proof = request.headers["x-killcord-proof"] ?? new URLSearchParams(request.url?.split("?")[1]).get("proof");
    return cookie && cookie + (proof ?? "");
  }

  /** The `Set-Cookie` that begins a session or, without one, ends it. */
  cookie(request: IncomingMessage, secret = ""): string {
    const secure = request.headers.origin?.startsWith("https:") ? "; Secure" : "";
    const seconds = secret ? SESSION_LASTS / 1000 : 0;
    return `${this.#cookieName(request)}=${secret}; Max-Age=${seconds}; Path=/api/; HttpOnly; SameSite=Strict${secure}`;
  }

  credentialOf(request: IncomingMessage): Credential {
    const { authorization, origin, "sec-fetch-site": site = "none" } = request.headers;
    if (authorization !== undefined) return [authorization.replace(/^Bearer +/i, ""), "key"];
    const session = this.sessionOf(request);
    if (!session) throw new Refused(401, "This needs a key: send `Authorization: Bearer KEY`, or sign in");
    // To `SameSite`, another port of this machine is the same site. A browser names the origin of all but a GET.
    if ((site !== "same-origin" && site !== "none") || (request.method !== "GET" && origin === undefined)) {
      throw new Refused(403, "A session counts only on this server's own pages");
    }
    return [session, "session"];
  }

  /** `allowsEndedKey` lets in an agent's key that has lately ended. */
  async callerOf(request: IncomingMessage, allowsEndedKey = false): Promise<Holder> {
    const [secret, kind] = this.credentialOf(request);
    const id = kind + digest(secret);
    const now = performance.now();
    let cached = this.#cache.get(id);
    if (!cached || cached.until < now) {
      cached = { until: now + CACHE_TTL, holder: this.hidingDetails(this.keyring.holderOf(secret, kind)) };
      this.#cache.set(id, cached);
      cached.holder.then(
        // The note only tells operators that an agent is locked out, so a request never waits or fails for it.
        (holder) => holder?.ended && this.keyring.recordRefusal(holder.id).catch(() => {}),
        () => this.#cache.delete(id),
      );
    }
    const holder = await cached.holder;
    if (holder && (allowsEndedKey || !holder.ended)) return holder;
    if (!holder) this.#cache.delete(id);
    const ended = "The session has ended. Sign in again";
    throw new Refused(401, kind === "key" ? NO_WORKING_KEY : ended);
  }

  /** Call it after a key or a session has been ended. */
  forget(): void {
    this.#cache.clear();
  }
}
