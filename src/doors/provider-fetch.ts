// Wraps the global `fetch`, to read what providers say of a call's cost, and to count a guarded run's direct calls. It
// does so as it loads, since an SDK's client keeps the `fetch` that it was made with. Any other request passes as it is.

import { AsyncLocalStorage } from "node:async_hooks";
import { setImmediate as nextTurn } from "node:timers/promises";
import { Denied, Halted, messageOf } from "../errors.js";
import { hostedIn } from "../formats/langchain/hosted-tools.js";
import { formatAt, type ProviderReply, usageOfCall } from "../formats/reply-usage.js";
import type { Action, Caller, Ticket } from "../gate/action.js";
import { beginOrThrow, finish, finishOrThrow, runIsOver } from "../gate/perform.js";
import { currentRun, type Run } from "../gate/run.js";
import { isOwnRequest } from "../host/own-request.js";
import { shared } from "../host/shared-state.js";
import type { Usage } from "../prices/price.js";
import { type Fields, listOf, parseFields, stringOf } from "../text/fields.js";
import { stringifyJson } from "../text/json.js";
import { fieldsOf, withFields } from "../text/record.js";
import { isCounted, isMetered } from "./direct-calls.js";
import { type Charge, type Meter, safeLimit, withDropped } from "./meter.js";
import { outputLimitOf, withOutputLimit } from "./output-limit.js";
import { DROPPED_HEADER, withTicketHeader } from "./ticket-header.js";

type Fetch = typeof fetch;
type Target = Parameters<Fetch>[0];

/** In characters. Of a longer reply or event, the framework's own report is charged. */
const LONGEST_PART = 64 * 2 ** 20;
/** A stream may have a running total in every event. The first and the latest are enough. */
const MOST_PARTS = 50;
/** An event with a usage, or one that says that the usage after it is the last. */
const HAS_USAGE = /"usage(Metadata)?": ?\{|"finish_reason": ?"/;

/** The call whose request this is, or `seen` for one that has been dealt with, as when one wrapper calls another. */
const current = shared("modelCall", () => new AsyncLocalStorage<WatchedCall | "seen">());
const meters = new WeakMap<Run, Meter>();

/** Keeps the parts of a reply that tell its usage, as they pass to the client. */
class UsageCollector {
  readonly #decoder = new TextDecoder();
  readonly #events: string[] = [];
  #rest = "";

  constructor(
    private readonly path: string,
    private readonly streamed: boolean,
  ) {}

  add(bytes: Uint8Array): void {
    if (this.#rest.length > LONGEST_PART) return;
    const text = this.#decoder.decode(bytes, { stream: true });
    this.#rest += text;
    if (!this.streamed || !text.includes("\n")) return;
    const lines = this.#rest.split("\n");
    this.#rest = lines.pop() ?? "";
    this.#events.push(...lines.filter((line) => HAS_USAGE.test(line)));
    this.#events.splice(1, this.#events.length - MOST_PARTS);
  }

  get reply(): ProviderReply {
    const texts = [...this.#events, this.#rest].map((text) => text.replace(/^data:/, ""));
    return { path: this.path, streamed: this.streamed, parts: listOf(texts.map(parseFields)) };
  }
}

/** An admitted model call, and the replies that its requests get. */
export class WatchedCall {
  readonly #collectors: UsageCollector[] = [];
  /** What its requests that got no answer are charged. The provider may bill them all the same. */
  readonly #dropped: Usage[] = [];
  /** A reply began, and broke off. */
  #brokeOff = false;
  /** The admission of a retry, while the gate decides. */
  #admitting: Promise<void> | undefined;
  #retried = false;
  /** Why a retry did not go out. Its caller gets this in place of the SDK's error. */
  #refused: unknown;
  over = false;

  constructor(
    readonly run: Run,
    /** A retry of a request that may have been billed has a ticket of its own. */
    public ticket: Ticket,
    private readonly meter: Meter,
    private readonly caller: Caller = {},
  ) {}

  /** Runs the call, or a step of its stream. */
  during<T>(work: () => T): T {
    return current.run(this, () => withTicketHeader(this.run, this.ticket, work));
  }

  /** The charge for the call, which has ended. `reported` is its framework's count, and `written` all of its reply. */
  async charge(reported: Usage | undefined, written: unknown): Promise<Charge> {
    this.over = true;
    return withDropped(this.#dropped, this.meter.used(this.ticket, await this.#usage({ reported }), written));
  }

  /**
   * The charge for a call that did not end well, and may have been `cutOff` after it had `written` so much. A framework
   * may also throw over a reply that was whole, as when it cannot parse the answer.
   */
  chargeOfFailure(cutOff: boolean, written?: unknown): Promise<Charge> {
    this.over = true;
    return this.#chargeSoFar(cutOff || this.#brokeOff, written);
  }

  async #chargeSoFar(cutOff: boolean, written?: unknown): Promise<Charge> {
    const final = await this.#usage({ finalOnly: true });
    const chargedAlready = this.#dropped.length > 0 && this.#collectors.length === 0;
    return withDropped(this.#dropped, this.meter.failed(this.ticket, final, cutOff && !chargedAlready, written));
  }

  /** Sends one of its requests. After one that may have been billed for nothing, the gate is asked again. */
  async send({ url, signal, send, read }: Outgoing): Promise<Response> {
    await noticeClosedConnections();
    if ((this.#dropped.length > 0 || this.#brokeOff) && !signal?.aborted) this.#admitting ??= this.#admitRetry();
    await this.#admitting;
    const refused = this.#refused ?? this.run.halted;
    if (refused) return refusal(refused);
    const { ticket } = this;
    const body = this.#retried ? await withinTicket(url, await read(), ticket, this.meter) : undefined;
    const sent = !signal?.aborted;
    try {
      const response = await withTicketHeader(this.run, ticket, () => send(body));
      if (response.status === 502 && response.headers.has(DROPPED_HEADER)) this.#noteDrop(ticket);
      return this.tap(response, url.pathname);
    } catch (error) {
      if (sent && (signal?.aborted || wasCutOff(error))) this.#noteDrop(ticket);
      throw error;
    }
  }

  /** One charge covers all the requests that went out under `ticket`, as those of a batch do. */
  #noteDrop(ticket: Ticket): void {
    if (this.over || this.#admitting || ticket !== this.ticket || this.#dropped.length > 0) return;
    const { usage } = this.meter.failed(ticket, undefined, true, "");
    if (usage) this.#dropped.push(usage);
  }

  /** Charges the attempts so far, and takes a new ticket, as the gateway does for each request. */
  async #admitRetry(): Promise<void> {
    const { run, ticket } = this;
    const { estimate, attempt = 1 } = ticket.action;
    try {
      await finish(run, ticket, { status: "unknown", ...(await this.#chargeSoFar(true, "")) });
      this.#dropped.length = this.#collectors.length = 0;
      [this.#brokeOff, this.#retried] = [false, true];
      const retry = withFields(ticket.action, { estimate: this.meter.again(estimate), attempt: attempt + 1 });
      // A framework cannot be interrupted from inside its client, so a review is waited for.
      this.ticket = await beginOrThrow(run, retry, { ...this.caller, onReview: undefined });
      if (this.over) await finish(run, this.ticket, { status: "not-run" });
      if (this.over) throw runIsOver();
    } catch (error) {
      this.#refused = error;
    } finally {
      this.#admitting = undefined;
    }
  }

  /** Settles the call, whose framework has thrown, and throws what its caller should see. */
  async fail(thrown: unknown, began = false, written?: unknown): Promise<never> {
    const [error, caller] = [this.#refused ?? thrown, this.caller];
    const cutOff = began || this.run.signal.aborted || caller.signal?.aborted === true;
    const charge = this.over ? {} : await this.chargeOfFailure(cutOff, written);
    const threw = () => ({ status: cutOff ? "unknown" : "error", ...charge }) as const;
    return finishOrThrow<never>(this.run, this.ticket, { error }, caller, { threw });
  }

  /** Settles the call if its stream was left before its end. */
  async drop(written: unknown): Promise<void> {
    if (this.over) return;
    await finish(this.run, this.ticket, { status: "unknown", ...(await this.chargeOfFailure(true, written)) });
  }

  #usage(options: Parameters<typeof usageOfCall>[2]): Promise<Usage | undefined> {
    const replies = this.#collectors.map(({ reply }) => reply);
    return usageOfCall(this.ticket.action.name, replies, options);
  }

  /** The same response. `ended` is awaited before its reader learns that the body is over. */
  tap(response: Response, path: string, ended?: (whole: boolean) => Promise<void>): Response {
    if (!response.ok || !(response.body instanceof ReadableStream)) return response;
    const collector = new UsageCollector(path, /event-stream/.test(response.headers.get("content-type") ?? ""));
    this.#collectors.push(collector);
    const reader = response.body.getReader();
    const brokeOff = () => {
      this.#brokeOff ||= this.#collectors.includes(collector);
      return ended?.(false);
    };
    const body = new ReadableStream<Uint8Array>({
      async pull(controller) {
        const { done, value } = await reader.read().catch(async (error) => {
          await brokeOff();
          throw error;
        });
        if (done) {
          await ended?.(true);
          return controller.close();
        }
        collector.add(value);
        controller.enqueue(value);
      },
      cancel: (reason) => Promise.all([reader.cancel(reason), ended?.(false)]).then(() => {}),
    });
    const { url, redirected, type } = response;
    const kept = { url: { value: url }, redirected: { value: redirected }, type: { value: type } };
    return Object.defineProperties(new Response(body, response), kept);
  }
}

/** From now on, the direct calls that are made inside `run` are its actions. */
export const countDirectCalls = (run: Run, meter: Meter): void => void meters.set(run, meter);

/** SDKs take a `fetch` that throws for a fault of the network, and try again. */
function refusal(reason: unknown): Response {
  const error = { type: "killcord", message: messageOf(reason) };
  return Response.json({ error }, { status: 402, headers: { "x-should-retry": "false" } });
}

/** Whether `fetch` failed after it had connected, so that the provider may have the request. */
function wasCutOff(error: unknown): boolean {
  const { code, syscall } = fieldsOf(fieldsOf(error).cause);
  return syscall === "read" || code === "UND_ERR_SOCKET" || code === "UND_ERR_HEADERS_TIMEOUT";
}

/**
 * After blocking work, Node 20 sends a request on a connection that the provider has closed meanwhile, and the request
 * would be charged as dropped. Between two turns, the event loop reads its sockets.
 */
async function noticeClosedConnections(): Promise<void> {
  await nextTurn();
  await nextTurn();
}

/** A retry's body with a lower limit on its output, if its ticket has less room than the body asks for. */
async function withinTicket(url: URL, { stream, ...body }: Fields, ticket: Ticket, meter: Meter) {
  const format = formatAt(url.pathname);
  const limit = safeLimit(ticket, outputLimitOf(body).maxTokens, meter.completionsOf(ticket));
  if (!format || !limit || Object.keys(body).length === 0) return undefined;
  // Without `stream`, the format changes nothing else.
  (await import("../formats/wire-formats.js")).WIRE_FORMATS[format].open(body, new Map()).output?.limit(limit);
  return stringifyJson({ ...body, stream });
}

/** The model that a request is for. An app's own API may have the same path, so the body must be a model API's too. */
function modelIn(url: URL, body: Fields): string | undefined {
  const inPath = /\/models\/([^/]+):\w+$/.exec(url.pathname)?.[1];
  if (inPath) return inPath;
  const input = /\/(messages|completions)$/.test(url.pathname)
    ? listOf(body.messages).some(({ role }) => role)
    : (body.input ?? body.previous_response_id);
  return input ? stringOf(body.model) : undefined;
}

function actionOf(name: string, url: URL, body: Fields, meter: Meter): Action {
  const limit = embeds(url) ? { maxTokens: 0 } : outputLimitOf(body);
  const estimate = meter.estimateBatch(
    name,
    { prompts: [body], ...limit },
    undefined,
    listOf(body.tools).flatMap(hostedIn),
  );
  // No rule on answers can be applied to it, and it gives the agent none.
  return { scope: "model", name, args: body, estimate, withholds: true };
}

const embeds = ({ pathname }: URL): boolean => formatAt(pathname) === "embeddings";

/** A request to what may be a model API. */
interface Outgoing {
  readonly url: URL;
  readonly signal: AbortSignal | undefined;
  /** Its body, which is empty unless it is JSON. */
  read(): Promise<Fields>;
  send(body?: string): Promise<Response>;
}

async function directCall(run: Run, meter: Meter, { url, signal, send, read }: Outgoing) {
  const body = await read();
  const name = modelIn(url, body);
  if (!name || signal?.aborted || !(await isCounted(run, name, url.hostname))) return send();
  let ticket: Ticket;
  try {
    ticket = await beginOrThrow(run, actionOf(name, url, body, meter), { signal });
  } catch (error) {
    signal?.throwIfAborted();
    if (error instanceof Denied || error instanceof Halted) return refusal(error);
    throw error;
  }
  await noticeClosedConnections();
  const call = new WatchedCall(run, ticket, meter);
  const limit = safeLimit(ticket, outputLimitOf(body).maxTokens);
  const response = await send(limit ? stringifyJson(withOutputLimit(body, limit)) : undefined).catch(async (error) => {
    await (signal?.aborted || wasCutOff(error) ? call.drop("") : finish(run, ticket, { status: "error" }));
    throw error;
  });
  if (!response.ok) await finish(run, ticket, { status: "error" });
  return call.tap(response, url.pathname, async (whole) => {
    if (whole && !call.over) await finish(run, ticket, { status: "ok", ...(await call.charge(undefined, "")) });
    else await call.drop("");
  });
}

const wrappers = new WeakSet<Fetch>();

export function watched(original: Fetch): Fetch {
  if (wrappers.has(original)) return original;
  function fetch(this: unknown, ...given: Parameters<Fetch>): Promise<Response> {
    const [target, init] = given;
    const [call, run] = [current.getStore(), currentRun()];
    // Under a supervisor, its gateway counts the direct calls.
    const meter = run && !process.env.KILLCORD_GATEWAY ? meters.get(run) : undefined;
    // A call of another copy of killcord is left to that copy's wrapper.
    const url = (call ? call instanceof WatchedCall : meter) ? modelApiAt(target, init) : undefined;
    if (!url) return original.apply(this, given);

    const send = (body?: string) => original.apply(this, body ? [target, withBody(target, init, body)] : given);
    const signal = init?.signal ?? (target instanceof Request ? target.signal : undefined);
    const read = async () => parseFields(stringOf(init?.body ?? (await textOf(target)))) ?? {};
    return current.run("seen", async () => {
      // A client that was not given the run's signal goes on with its retries after a stop.
      if (call instanceof WatchedCall && call.run.halted) return refusal(call.run.halted);
      if (call instanceof WatchedCall && !call.over && !embeds(url)) return call.send({ url, signal, read, send });
      // Work that a run leaves behind is no longer its own, unless the run was stopped.
      if (!run || !meter || !isMetered(run) || (run.closed && !run.halted)) return send();
      return directCall(run, meter, { url, signal, read, send });
    });
  }
  wrappers.add(fetch);
  return Object.assign(fetch, original);
}

function modelApiAt(target: Target, init: RequestInit | undefined): URL | undefined {
  const request = target instanceof Request ? target : undefined;
  const [address, method] = [request?.url ?? String(target), init?.method ?? request?.method];
  if (String(method).toUpperCase() !== "POST" || isOwnRequest(init ?? {}) || !URL.canParse(address)) return undefined;
  const url = new URL(address);
  return formatAt(url.pathname) && url;
}

/** A request's body, unless it is an upload, which may be endless or wait for the reply. */
async function textOf(target: Target): Promise<string> {
  if (!(target instanceof Request) || !/json|text\/plain/.test(target.headers.get("content-type") ?? "")) return "";
  let copy: Request | undefined;
  try {
    copy = target.clone();
    // This mode is refused for a body that is a stream.
    return await new Request(copy, { mode: "no-cors" }).text();
  } catch {
    copy?.body?.cancel().catch(() => {});
    return "";
  }
}

function withBody(target: Target, init: RequestInit | undefined, body: string): RequestInit {
  const headers = new Headers(init?.headers ?? (target instanceof Request ? target.headers : undefined));
  headers.delete("content-length");
  return { ...init, headers, body };
}

globalThis.fetch &&= watched(globalThis.fetch);
