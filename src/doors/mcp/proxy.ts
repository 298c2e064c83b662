// Routes messages between a client on stdio and its server. Requests that do work pass the gate on their way.

import type { Readable, Writable } from "node:stream";
import { messageOf, Unavailable } from "../../errors.js";
import { endsWithin } from "../../host/waits.js";
import { BoundedMap } from "../../text/bounded-map.js";
import { narrowed } from "../../text/json.js";
import { jsonLimitExceeded } from "../../text/json-limits.js";
import { printable } from "../../text/printable.js";
import { fieldsOf } from "../../text/record.js";
import { announce } from "../announce.js";
import { isGated } from "./actions.js";
import { Batches } from "./batches.js";
import { type CallOptions, Calls } from "./calls.js";
import { ServerFolder } from "./folder.js";
import { linesOf, TOO_LONG, writeLine } from "./lines.js";
import {
  CANCELLED,
  CODE,
  type Id,
  idOf,
  isAmbiguous,
  isRequest,
  type Message,
  messageFrom,
  protocolError,
  readMessages,
} from "./message.js";
import { ProxySession } from "./session.js";
import type { Question } from "./tasks.js";
import type { Connect, Upstream } from "./upstream.js";

export interface ProxyOptions extends CallOptions {
  readonly input: Readable;
  readonly output: Writable;
  readonly connect: Connect;
  /** The command that `connect` starts, if it starts one. */
  readonly command?: readonly string[];
  /** Ends the server at once, as when the proxy is signalled. */
  readonly signal?: AbortSignal;
}

/** How the proxy ended: with the server's own exit code, or with its run stopped. */
export type ProxyExit = { readonly halted: boolean; readonly code: number };

const FLUSH_MS = 5000;
const MOST_ASKED = 10_000;

const cancelledBy = ({ method, params }: Message) => (method === CANCELLED ? idOf(params.requestId) : undefined);

const numberOf = (id: Id): Id => (/^-?\d{1,100}$/.test(`${id}`) ? narrowed(BigInt(id)) : Number(id));

/** Resolves once the client has left, the server has ended or the run is killed. */
export function serveProxy(options: ProxyOptions): Promise<ProxyExit> {
  return new McpProxy(options).serve();
}

class McpProxy {
  readonly #session: ProxySession;
  readonly #calls: Calls;
  /** What the server asks of the client, such as a model call. */
  readonly #serverCalls: Calls;
  readonly #folder: ServerFolder;
  readonly #batches = new Batches();
  /** The requests that await an answer, other than calls. */
  readonly #asked = new BoundedMap<Id, Question>(MOST_ASKED);
  #upstream: Upstream | undefined;

  constructor(private readonly options: ProxyOptions) {
    const toClient = (message: Message) => this.#toClient(message);
    const toServer = async (message: Message) => this.#upstream?.send(message);
    this.#session = new ProxySession(options, () => void Promise.all([this.#calls.halt(), this.#serverCalls.halt()]));
    this.#calls = new Calls(options, this.#session, { toCaller: toClient, toCallee: toServer });
    this.#serverCalls = new Calls(options, this.#session, { toCaller: toServer, toCallee: toClient });
    this.#folder = new ServerFolder(options.command ?? [], options.policy.path);
    options.output.on("error", () => options.input.destroy());
  }

  async serve(): Promise<ProxyExit> {
    const { connect, input, tell } = this.options;
    let code = 1;
    try {
      await this.#session.run().catch((error) => {
        if (!(error instanceof Unavailable)) throw error;
        tell(`${printable(error.reason)} Calls are refused until that is fixed.`);
      });
      this.#upstream = await connect((text) => this.#fromServer(text), this.#session);
      code = await this.#untilEnd(this.#upstream);
    } catch (error) {
      await this.#upstream?.kill();
      await this.#finish(1);
      throw error;
    } finally {
      input.destroy();
    }
    return this.#finish(code);
  }

  async #untilEnd(upstream: Upstream): Promise<number> {
    const { signal, tell } = this.options;
    const left = this.#relayClient().then(async () => {
      await endsWithin(FLUSH_MS, this.#calls.flush());
      await upstream.close();
      return 0;
    });
    const signalled = new Promise<"signal">((resolve) => {
      if (signal?.aborted) resolve("signal");
      signal?.addEventListener("abort", () => resolve("signal"));
    });
    const end = await Promise.race([upstream.ended, left, signalled, this.#session.killed]);
    if (typeof end === "number") return upstream.close().then(() => end);
    if (end !== "signal") tell(`Killed: ${printable(end.reason)}`);
    const survivors = await upstream.kill();
    if (survivors.length > 0) tell(`These processes of the server could not be ended: ${survivors.join(", ")}.`);
    return survivors.length > 0 ? 1 : 0;
  }

  async #finish(code: number): Promise<ProxyExit> {
    await endsWithin(FLUSH_MS, Promise.all([this.#calls.abandon(), this.#serverCalls.abandon()]));
    return { halted: await this.#session.end(code !== 0), code };
  }

  async #relayClient(): Promise<void> {
    const refuse = (code: number, text: string) => this.#toClient(protocolError(undefined, code, text));
    try {
      for await (const line of linesOf(this.options.input)) {
        const read = line === TOO_LONG ? undefined : readMessages(line);
        if (line === TOO_LONG) await refuse(CODE.request, "The message is over killcord's limit of 64 MiB.");
        else if (!read) await refuse(CODE.parse, `The line ${jsonLimitExceeded(line) ?? "is not a JSON-RPC message"}.`);
        else if (read.batch) this.#batches.expect(read.messages.filter(isRequest).map(({ id }) => id));
        for (const message of read?.messages ?? []) await this.#fromClient(message);
      }
    } catch (error) {
      if (!this.options.input.destroyed) this.options.tell(`The client's input failed: ${printable(messageOf(error))}`);
    }
  }

  async #fromClient(message: Message): Promise<void> {
    const fault = this.#faultOf(message);
    if (fault) return this.#toClient(protocolError(message.id, CODE.request, `Refused by killcord: ${fault}`));
    this.#folder.notice(message);
    if (isRequest(message)) {
      if (isGated(message)) return this.#calls.begin(message, this.#folder.cwd);
      const { id, method, params } = message;
      this.#asked.set(id, { method, taskId: idOf(params.taskId) });
    } else if (message.id !== undefined && this.#serverCalls.has(message.id)) {
      return this.#serverCalls.settle(message, message.id);
    }
    const cancelled = cancelledBy(message);
    if (cancelled === undefined) return this.#upstream?.send(message);
    this.#asked.delete(cancelled);
    await Promise.all([this.#calls.cancel(cancelled), this.#upstream?.send(message)]);
    await this.#write(this.#batches.line(cancelled));
  }

  #faultOf(message: Message): string | undefined {
    const { id, method, body } = message;
    if (isAmbiguous(message)) return "the message has a key twice, or in the wrong case.";
    if (body.method !== undefined && method === undefined) return "its method must be text.";
    if (method === "tools/call" && id === undefined) return "tools/call needs an id.";
    if (method && id !== undefined && this.#awaits(id)) return "a request in flight has the same id.";
    return undefined;
  }

  #awaits(id: Id): boolean {
    return this.#calls.has(id) || this.#asked.has(id);
  }

  async #fromServer(text: string): Promise<void> {
    const read = readMessages(text);
    if (!read) return this.#passUnread(text);
    for (const message of read.messages) {
      const { id, method, body } = message;
      const cancelled = cancelledBy(message);
      if (cancelled !== undefined) await this.#serverCalls.cancel(cancelled);
      if (method && isRequest(message) && isGated(message)) await this.#serverCalls.begin(message);
      else if (method || (id === undefined && !("result" in body))) await this.#toClient(message);
      else if (id !== undefined) await this.#answered(message, id);
    }
  }

  /**
   * Clients match ids loosely: the official ones take "1" for 1. So an answer passes only under the very id that was
   * asked, and one that nothing awaits is dropped, or it could bring a result past its rule or after a stop.
   */
  async #answered(given: Message, givenId: Id): Promise<void> {
    const id = this.#awaits(givenId) ? givenId : numberOf(givenId);
    const response = id === givenId ? given : messageFrom({ ...given.body, id });
    const request = this.#asked.get(id);
    this.#asked.delete(id);
    if (!request) return this.#calls.settle(response, id);
    if (request.method.startsWith("tasks/")) return this.#calls.followTask(request, response);
    return this.#toClient(request.method === "tools/list" ? await this.#listed(response) : response);
  }

  /** Some servers print a banner. What to make of it is the client's business, unless it could be a result in disguise. */
  async #passUnread(text: string): Promise<void> {
    const { resultRules } = this.#session.policy;
    // A laxer parser than ours reads NaN, for one.
    const judged =
      resultRules.some(({ scopes, observed }) => !observed && scopes.includes("mcp")) && /^[[\s]*\{/.test(text);
    const fault =
      jsonLimitExceeded(text) ?? (judged ? "is not valid JSON, so the rules on results cannot judge it" : undefined);
    // Which request it answers cannot be known, so that one would wait for ever.
    if (fault) throw new Unavailable(`The server sent a message that ${fault}.`);
    return this.#write(text);
  }

  /** A page of tools without those that no arguments could get past the rules. */
  async #listed(response: Message): Promise<Message> {
    const { policy, env } = this.options;
    const result = fieldsOf(response.body.result);
    if (!Array.isArray(result.tools)) return response;
    const nameOf = (tool: unknown) => `${idOf(fieldsOf(tool).name)}`;
    const tools = result.tools
      .filter((tool) => policy.mode === "observe" || policy.mayAllow("mcp", nameOf(tool)))
      .map((tool) => this.#calls.notes.listed(tool));
    if (env.KILLCORD_GATEWAY) await announce(env, { policy: policy.version, tools: tools.map(nameOf) });
    return result.tools.every((tool, at) => tool === tools[at])
      ? response
      : messageFrom({ ...response.body, result: { ...result, tools } });
  }

  #toClient(message: Message): Promise<void> {
    return this.#write(message.method ? message.text : this.#batches.line(message.id, message));
  }

  async #write(line: string | undefined): Promise<void> {
    if (line !== undefined) await writeLine(this.options.output, line);
  }
}
