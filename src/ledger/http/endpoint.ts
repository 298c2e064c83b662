// Where an HTTP ledger is, and how to talk to it.

import {
  type Agent,
  type ClientRequest,
  Agent as HttpAgent,
  type IncomingMessage,
  type RequestOptions,
  request,
} from "node:http";
import { urlToHttpOptions } from "node:url";
import { InputError } from "../../errors.js";
import { readBody } from "../../text/body.js";
import { parseJson } from "../../text/json.js";
import { type Failure, MAX_BODY_BYTES } from "./protocol.js";

const ANSWER_TIMEOUT = 15_000;
const MAX_SOCKETS = 64;
/** A NAT gateway drops an idle connection without a word, and a frozen process would not have heard it anyway. */
const LONGEST_IDLE = 30_000;

const isLoopback = (host: string): boolean => /^(localhost|127(\.\d{1,3}){3}|\[::1\])$/.test(host);

function urlOf(text: string, env: NodeJS.ProcessEnv): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== "http:" && url?.protocol !== "https:") {
    throw new InputError("KILLCORD_URL must be a server's address, such as https://killcord.example.com.");
  }
  if (url.protocol === "http:" && !isLoopback(url.hostname) && env.KILLCORD_ALLOW_HTTP !== "1") {
    throw new InputError(
      `KILLCORD_URL would send the key to ${url.host} unencrypted. Use https, or set KILLCORD_ALLOW_HTTP=1 if you trust that network.`,
    );
  }
  return url;
}

export class Endpoint {
  /** Its address, without credentials. */
  readonly where: string;
  readonly #base: string;
  readonly #options: RequestOptions;
  readonly #agent: Agent;
  /** By the wall clock, which also runs while the process is frozen. */
  #usedAt = Date.now();
  readonly #unanswered = new Set<ClientRequest>();

  static async from(env: NodeJS.ProcessEnv): Promise<Endpoint> {
    const { KILLCORD_URL: text = "", KILLCORD_KEY: key = "" } = env;
    if (!/^[\x21-\x7e]+$/.test(key.trim()))
      throw new InputError("KILLCORD_URL is set, so KILLCORD_KEY must hold a key for it.");
    const socketPath = text.startsWith("unix:") ? text.slice("unix:".length) : undefined;
    const url = socketPath === undefined ? urlOf(text, env) : new URL("http://localhost");
    const Pool = url.protocol === "https:" ? (await import("node:https")).Agent : HttpAgent;
    return new Endpoint(url, socketPath, key.trim(), new Pool({ keepAlive: true, maxSockets: MAX_SOCKETS }));
  }

  private constructor(url: URL, socketPath: string | undefined, key: string, agent: Agent) {
    this.#base = url.pathname.replace(/\/+$/, "");
    this.where = socketPath === undefined ? url.origin + this.#base : `unix:${socketPath}`;
    const { protocol, hostname, port } = urlToHttpOptions(url);
    const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };
    this.#options = { method: "", path: "", protocol, hostname, port, socketPath, headers, agent };
    this.#agent = agent;
  }

  /** Begins a request. It follows no redirect, so the key goes nowhere else. */
  begin(method: string, path: string, onResponse: (response: IncomingMessage) => void): ClientRequest {
    if (Date.now() - this.#usedAt > LONGEST_IDLE) {
      // A request from before a freeze would wait in vain, or give its dead connection to the next one.
      for (const stale of [...this.#unanswered, ...Object.values(this.#agent.freeSockets).flat()]) stale?.destroy();
    }
    this.#usedAt = Date.now();
    return request({ ...this.#options, method, path: this.#base + path }, onResponse);
  }

  /** One exchange of JSON. It rejects only when no whole answer came. */
  send(method: string, path: string, body?: string): Promise<{ status: number; body: unknown }> {
    return new Promise((resolve, reject) => {
      const outgoing = this.begin(method, path, (response) => {
        readBody(response, 8 * MAX_BODY_BYTES).then((bytes) => {
          if (!bytes) {
            reject(new Error("its answer is too long"));
            return void response.destroy();
          }
          const status = response.statusCode ?? 0;
          try {
            resolve({ status, body: parseJson(bytes.toString()) });
          } catch {
            const failure: Failure = { error: { message: `it answered with status ${status} and no JSON` } };
            resolve({ status: status === 200 || status === 400 ? 404 : status, body: failure });
          }
        }, reject);
      });
      const timer = setTimeout(() => outgoing.destroy(new Error("it did not answer in time")), ANSWER_TIMEOUT);
      this.#unanswered.add(outgoing);
      outgoing.on("error", reject).on("close", () => {
        clearTimeout(timer);
        this.#unanswered.delete(outgoing);
      });
      outgoing.end(body);
    });
  }

  close(): void {
    this.#agent.destroy();
  }
}
