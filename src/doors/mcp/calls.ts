// One call, which is a `tools/call` or another request that does work: admitted,
// sent on, and settled by its answer, its cancellation or a stop.

import { isDeepStrictEqual } from "node:util";
import type { Action, Admission, Outcome, Release, Ticket } from "../../gate/action.js";
import { begin, finish, type ReviewingCaller, release } from "../../gate/perform.js";
import { refundableIfCharged } from "../../gate/refundable.js";
import type { Run } from "../../gate/run.js";
import type { Fields } from "../../text/fields.js";
import { stringifyJson } from "../../text/json.js";
import { printable } from "../../text/printable.js";
import { fieldsOf } from "../../text/record.js";
import { announce } from "../announce.js";
import { haltText, refusalText, reviewText, withheldText } from "../refusals.js";
import { actionOf, isToolCall } from "./actions.js";
import {
  asksForTask,
  CANCELLED,
  CODE,
  failure,
  type Id,
  type Message,
  MOST_IN_FLIGHT,
  messageFrom,
  protocolError,
  type Request,
  revisionOf,
  toolResult,
} from "./message.js";
import { ResultNotes } from "./notes.js";
import type { ProxySession, SessionOptions } from "./session.js";
import { cancellationOf, endOf, isTask, outcomeOf, type Question, taskIdOf } from "./tasks.js";

export interface CallOptions extends SessionOptions {
  /** How long a call waits for a review or a reset, in milliseconds. */
  readonly wait: number;
  /** Takes a line for the operator. */
  tell(line: string): void;
}

/** The caller is the client, but for a server's own requests, such as for sampling. */
export interface Peers {
  toCaller(message: Message): Promise<void>;
  toCallee(message: Message): Promise<void>;
}

interface Admitted {
  readonly run: Run;
  readonly ticket: Ticket;
  readonly round: number;
}

interface Call {
  readonly request: Request;
  readonly waiting: AbortController;
  /** Set once the server has it. */
  sent?: Admitted;
}

/** A call whose server does the work after answering. It is settled when the client learns how that ended. */
interface Task extends Admitted {
  readonly cancellation: Message;
  /** The server has said that it is done, and the result has not been fetched. */
  completed?: boolean;
  settled?: boolean;
}

/** The proxy never sees the user's turns. After this long a silence, it takes the next call to begin one. */
const NEW_TURN_MS = 5 * 60_000;
/** How often a server may ask for input before the call counts anew. */
const MOST_ROUNDS = 16;
const TASK_TEXT =
  "Refused by killcord: A rule judges this tool's result, and the result of a task cannot be held back. The task was cancelled.";

/** The callee had the call, and no answer will be passed on. */
const abandon = ({ run, ticket }: Admitted) => finish(run, ticket, { status: "unknown" });

/** The request with the arguments that a reviewer wrote, if one did. */
function asAdmitted(request: Request, { edited, action }: Ticket): Message {
  return edited ? messageFrom({ ...request.body, params: { ...request.params, arguments: action.args } }) : request;
}

export class Calls {
  readonly #calls = new Map<Id, Call>();
  /** Calls whose server asked for input. The client makes each again, with the input, and that is the same action. */
  readonly #awaitingInput: (Admitted & { readonly state: unknown })[] = [];
  readonly #admitting = new Set<Promise<void>>();
  /** Calls that have been answered, and whose results the rules have yet to release. */
  readonly #releasing = new Map<Id, AbortController>();
  readonly #tasks = new Map<unknown, Task>();
  readonly notes = new ResultNotes();
  #active = Date.now();

  constructor(
    private readonly options: CallOptions,
    private readonly session: ProxySession,
    private readonly peers: Peers,
  ) {}

  has(id: Id): boolean {
    return this.#calls.has(id) || this.#releasing.has(id);
  }

  begin(request: Request, cwd?: string): Promise<void> | undefined {
    const { id, params } = request;
    if (isToolCall(request) && typeof params.name !== "string") {
      return this.peers.toCaller(protocolError(id, CODE.params, 'tools/call needs the tool\'s "name".'));
    }
    if (this.#calls.size + this.#releasing.size >= MOST_IN_FLIGHT) {
      return this.peers.toCaller(
        failure(request, `Refused by killcord: ${MOST_IN_FLIGHT} calls are already in flight.`),
      );
    }
    const call: Call = { request, waiting: new AbortController() };
    this.#calls.set(id, call);
    const work = this.#admit(call, actionOf(request, cwd))
      .catch((error) => this.#answer(call, failure(request, refusalText(error))))
      .finally(() => this.#admitting.delete(work));
    this.#admitting.add(work);
  }

  /** The client has cancelled a request, which may be a call. */
  async cancel(id: Id): Promise<void> {
    this.#releasing.get(id)?.abort();
    this.#releasing.delete(id);
    const call = this.#calls.get(id);
    if (!call) return;
    this.#calls.delete(id);
    call.waiting.abort();
    if (call.sent) await abandon(call.sent);
  }

  async settle(response: Message, id: Id): Promise<void> {
    const call = this.#calls.get(id);
    if (!call?.sent) return;
    const { run, ticket } = call.sent;
    const { _meta, ...result } = fieldsOf(response.body.result);
    this.#calls.delete(id);
    if (isToolCall(call.request)) this.#active = Date.now();
    // A client of an older revision knows no such type, and would show the content.
    if (result.resultType === "input_required" && revisionOf(call.request)) {
      this.#awaitingInput.push({ ...call.sent, state: result.requestState });
      await this.#giveUpOnInput(MOST_IN_FLIGHT);
      return this.peers.toCaller(response);
    }
    const cancellation = cancellationOf(call.request, result);
    if (cancellation && !run.withholds(ticket.action.scope, ticket.action.name)) {
      await this.#beginTask(taskIdOf(result), { ...call.sent, cancellation });
      return this.peers.toCaller(response);
    }
    const withheld = await finish(run, ticket, outcomeOf(response.body));
    if (!withheld) return this.#deliver(call.request, run, response);
    if (!isTask(result)) return this.#release(call.request, call.sent, response);
    if (cancellation) void this.peers.toCallee(cancellation);
    return this.#deliver(call.request, run, failure(call.request, TASK_TEXT));
  }

  async #beginTask(id: unknown, task: Task): Promise<void> {
    const earlier = [...this.#tasks];
    const { name, args } = task.ticket.action;
    this.#tasks.set(id, task);
    for (const [at, [otherId, other]] of earlier.entries()) {
      const forgotten = otherId === id || at <= earlier.length - MOST_IN_FLIGHT;
      if (forgotten && otherId !== id) this.#tasks.delete(otherId);
      // A task that is started again and again, and whose result nobody fetches, is a loop too.
      const repeated = other.ticket.action.name === name && isDeepStrictEqual(other.ticket.action.args, args);
      if (forgotten || repeated) await this.#settleTask(other, { status: "ok", result: "A task was started." });
    }
  }

  async #settleTask(task: Task, outcome: Outcome): Promise<void> {
    if (task.settled) return;
    task.settled = true;
    await finish(task.run, task.ticket, outcome);
  }

  /** Passes on the answer to a request about a task. */
  async followTask(request: Question, response: Message): Promise<void> {
    const task = this.#tasks.get(request.taskId);
    const state = fieldsOf(response.body.result);
    if (task && state.status === "completed") task.completed = true;
    const outcome = endOf(request, response);
    if (!task || !outcome) return this.peers.toCaller(response);
    this.#tasks.delete(request.taskId);
    this.#active = Date.now();
    await this.#settleTask(task, outcome);
    const { name } = task.ticket.action;
    const result = request.method === "tasks/result" ? this.#noted(name, task.run, state) : undefined;
    const inner = result ? undefined : this.#noted(name, task.run, fieldsOf(state.result));
    const noted = result ?? (inner && { ...state, result: inner });
    return this.peers.toCaller(noted ? messageFrom({ ...response.body, result: noted }) : response);
  }

  /** Nothing more will be heard of the tasks. */
  async #abandonTasks(): Promise<void> {
    const tasks = [...this.#tasks.values()];
    this.#tasks.clear();
    await Promise.all(tasks.map((task) => this.#settleTask(task, { status: task.completed ? "ok" : "unknown" })));
  }

  /** A tool's result with what the run has to tell the model, if it has anything. */
  #noted(tool: unknown, run: Run, result: Fields): Fields | undefined {
    if (!Array.isArray(result.content) && !result.structuredContent) return undefined;
    const notes = [...run.notes(), ...(run.halted ? [haltText(run.halted)] : [])];
    return notes.length > 0 ? this.notes.add(tool, result, notes) : undefined;
  }

  #deliver(request: Request, run: Run, response: Message): Promise<void> {
    const noted = this.#noted(request.params.name, run, fieldsOf(response.body.result));
    return this.peers.toCaller(noted ? toolResult(request, noted) : response);
  }

  /** It is not waited for: a review must not hold up the server's other messages. */
  #release(request: Request, { run, ticket: { action } }: Admitted, response: Message): void {
    const waiting = new AbortController();
    this.#releasing.set(request.id, waiting);
    const key = response.body.error ? "error" : "result";
    const { _meta, ...result } = fieldsOf(response.body[key]);
    const responseFor = (answer: Release): Message => {
      if (answer.kind === "deny") return failure(request, answer.error.message);
      if (answer.kind === "review") return failure(request, withheldText(answer));
      const cleared = { _meta: answer.mask(_meta), ...fieldsOf(answer.result) };
      return messageFrom({ jsonrpc: "2.0", id: request.id, [key]: cleared });
    };
    const ask = (caller: ReviewingCaller) => release(run, action, result, caller);
    const work = this.#awaitingReview(`The result of ${printable(action.name)}`, waiting, ask)
      .then(responseFor)
      .catch((error) => failure(request, refusalText(error)))
      .then((released) => (this.#releasing.delete(request.id) ? this.#deliver(request, run, released) : undefined))
      .finally(() => this.#admitting.delete(work));
    this.#admitting.add(work);
  }

  /** Ends every wait. Resolves once each call has been refused or sent. */
  async flush(): Promise<void> {
    for (const { waiting } of this.#calls.values()) waiting.abort();
    for (const waiting of this.#releasing.values()) waiting.abort();
    await Promise.all(this.#admitting);
  }

  /** No answer will come any more. */
  async abandon(): Promise<void> {
    const calls = [...this.#calls.values()];
    await Promise.all(calls.map((call) => this.#cutShort(call, "The MCP server ended before it answered.")));
    await Promise.all([this.flush(), this.#giveUpOnInput(0), this.#abandonTasks()]);
  }

  async #admit(call: Call, action: Action): Promise<void> {
    const { request } = call;
    const run = await this.session.run();
    const continued = this.#continued(request, action, run);
    const admission = continued ? { kind: "allow" as const, ...continued } : await this.#ask(run, action, call.waiting);
    switch (admission.kind) {
      case "allow":
        if (this.#calls.get(request.id) !== call || run.halted) {
          await finish(run, admission.ticket, { status: continued ? "unknown" : "not-run" });
          if (run.halted) throw run.halted;
          return;
        }
        call.sent = { run, ticket: admission.ticket, round: (continued?.round ?? 0) + 1 };
        // A server that has stopped reading must not hold up the proxy's end.
        return void this.peers.toCallee(asAdmitted(request, admission.ticket));
      case "repeat": {
        const { note, result } = admission;
        if (asksForTask(request))
          return this.#answer(call, failure(request, `${note}\nIts result was: ${stringifyJson(result)}`));
        return this.#answer(call, toolResult(request, this.notes.add(action.name, fieldsOf(result), [note])));
      }
      default: {
        const text = admission.kind === "review" ? reviewText(admission) : admission.error.message;
        return this.#answer(call, failure(request, [text, ...run.notes()].join("\n")));
      }
    }
  }

  async #ask(run: Run, action: Action, waiting: AbortController): Promise<Admission> {
    if (action.scope === "mcp") await this.#beforeToolCall(run, action);
    return this.#awaitingReview(printable(action.name), waiting, (caller) =>
      begin(run, refundableIfCharged(run, action), caller),
    );
  }

  async #beforeToolCall(run: Run, action: Action): Promise<void> {
    const { env, policy } = this.options;
    if (env.KILLCORD_GATEWAY) await announce(env, { policy: policy.version, call: action });
    const alone = () => [...this.#calls.values()].filter(({ request }) => isToolCall(request)).length === 1;
    const silent = Date.now() - this.#active > NEW_TURN_MS && alone();
    this.#active = Date.now();
    if (silent) await run.hear([], { fresh: true });
  }

  /** Puts a question to the gate, and waits for its review for as long as a call may wait. */
  async #awaitingReview<T extends Admission | Release>(
    what: string,
    waiting: AbortController,
    question: (caller: ReviewingCaller) => Promise<T>,
  ): Promise<T> {
    const { env, wait, tell } = this.options;
    const { signal } = waiting;
    const timer = setTimeout(() => waiting.abort(), wait);
    try {
      const first = await question({ reviews: "return", deadline: signal });
      if (first.kind !== "review") return first;
      tell(`${what} needs approval: killcord approve ${first.review}`);
      if (wait === 0 || env.KILLCORD_UNATTENDED) return first;
      const second = await question({ reviews: "wait", deadline: signal });
      return second.kind === "deny" && signal.aborted ? first : second;
    } finally {
      clearTimeout(timer);
    }
  }

  #continued({ params }: Request, { scope, name, args }: Action, run: Run): Admitted | undefined {
    if (run.status.latch || (params.requestState ?? params.inputResponses) === undefined) return undefined;
    const at = this.#awaitingInput.findIndex(
      ({ ticket: { action }, state, round }) =>
        round < MOST_ROUNDS &&
        state === params.requestState &&
        action.scope === scope &&
        action.name === name &&
        isDeepStrictEqual(action.args, args),
    );
    return at < 0 ? undefined : this.#awaitingInput.splice(at, 1)[0];
  }

  async #giveUpOnInput(keep: number): Promise<void> {
    const oldest = this.#awaitingInput.splice(0, this.#awaitingInput.length - keep);
    await Promise.all(oldest.map(abandon));
  }

  /** Cuts short what is in flight under a run that has halted. */
  async halt(): Promise<void> {
    for (const { cancellation } of this.#tasks.values()) void this.peers.toCallee(cancellation);
    const cut = [...this.#calls.values()].map((call) => {
      const halted = call.sent?.run.halted;
      if (!halted) return undefined;
      const params = { requestId: call.request.id, reason: halted.message };
      void this.peers.toCallee(messageFrom({ jsonrpc: "2.0", method: CANCELLED, params }));
      return this.#cutShort(call, haltText(halted));
    });
    await Promise.all([...cut, this.#giveUpOnInput(0), this.#abandonTasks()]);
  }

  async #cutShort(call: Call, why: string): Promise<void> {
    this.#calls.delete(call.request.id);
    call.waiting.abort();
    const outcome = call.sent ? "The call was under way, and its outcome is unknown." : "The call did not run.";
    const answered = this.peers.toCaller(failure(call.request, `${why}\n${outcome}`));
    await Promise.all([call.sent && abandon(call.sent), answered]);
  }

  async #answer(call: Call, response: Message): Promise<void> {
    if (this.#calls.get(call.request.id) !== call) return;
    this.#calls.delete(call.request.id);
    await this.peers.toCaller(response);
  }
}
