// Handles the requests of one agent's process.
import { type Halted, InputError, Unavailable } from "../../errors.js";
import { finish } from "../../gate/perform.js";
import { checked } from "../../ledger/http/exchange.js";
import { operatorName } from "../../operations/operator.js";
import type { Labels } from "../../policy/subject.js";
import { type Fields, stringOf } from "../../text/fields.js";
import { credentialPatterns } from "../../traces/credentials/for-python.js";
import { refuseIfRunning } from "../conversation/running-thread.js";
import { isCounted } from "../direct-calls.js";
import { PATTERNS, readsOf, withStandIns } from "./concealed.js";
import { Gates } from "./gates.js";
import type { Host } from "./host.js";
import { Redactions } from "./redactions.js";
import { RemoteRun } from "./remote-run.js";
import { type Ask, REQUESTS, type Request } from "./requests.js";
import { Routers } from "./routers.js";

const MOST_RUNS = 10_000;

type Op = keyof typeof REQUESTS;
type Handlers = { readonly [K in Op]: (request: Request<K>, ask: Ask, id: number) => unknown };

export class RequestHandler {
  readonly #gates: Gates;
  readonly #runs = new Map<string, Promise<RemoteRun>>();
  readonly #routers = new Routers();
  #turn: Promise<unknown> | undefined;

  constructor(
    private readonly host: Host,
    private readonly onHalt: (run: string, halted: Halted) => void,
  ) {
    this.#gates = new Gates(host);
  }

  readonly #handlers: Handlers = {
    start: async (request, ask) => {
      const { run } = await (this.#runs.get(request.run) ?? this.#keep(request.run, this.#start(request, ask)));
      const { spans, capture } = run.policy;
      const alerts = this.#gates.alerts.wanted;
      const reads = request.mark && readsOf(run);
      return { reads, thread: run.thread, observes: run.lenient, spans, captures: capture.fields.length > 0, alerts };
    },
    admit: async (request, ask, id) => (await this.#of(request)).admit(request, ask, id),
    withdraw: async ({ call, scope, name, ...request }) => {
      const { run } = await this.#of(request);
      await finish(run, run.ticketFor({ call, scope, name }), { status: "not-run" });
    },
    settle: async (request, ask, id) => (await this.#of(request)).settle(request, ask, id !== 0),
    release: async (request, ask, id) => (await this.#of(request)).release(request, ask, id),
    hear: async ({ texts, fresh, ...request }) => (await this.#settled(request)).run.hear(texts, { fresh }),
    input: async (request) => (await this.#of(request)).input(request),
    see: async (request) => (await this.#settled(request)).run.see(request.step),
    notes: async (request) => (await this.#settled(request)).run.notes(),
    counts: async ({ name, host, ...request }) => isCounted((await this.#of(request)).run, name, host),
    begin: async (request, ask) => (await this.#of(request)).beginSpan(request, ask),
    finish: async (request, ask) => (await this.#of(request)).endSpan(request, ask),
    end: async (request) => (await this.#take(request)).end(request),
    leave: async (request) => (await this.#take(request)).leave(),
    route: (request) => this.#routers.check(request),
    patterns: () => ({ ...PATTERNS, credentials: credentialPatterns() }),
    deliver: (_, ask) => this.#gates.alerts.deliver(ask),
    flush: () => this.#gates.alerts.flush(),
    operate: async (request) => (await import("./operate.js")).operate(this.host, request),
    branch: async ({ kept, ...request }) => {
      const { ledger, thread, agent } = (await this.#of(request)).run;
      await ledger.abandon({ thread, agent, kept });
    },
    refresh: async (request) => (await this.#of(request)).run.watcher.refresh(),
    abandon: (request, ask) => this.#abandon(request, ask),
  };

  async answer(message: Fields, ask: Ask, id: number): Promise<unknown> {
    const op = stringOf(message.op) as Op;
    if (!Object.hasOwn(REQUESTS, op)) {
      throw new InputError(
        "This killcord does not know that request, and may be older than its client. Upgrade killcord.",
      );
    }
    const handle = this.#handlers[op] as (request: unknown, ask: Ask, id: number) => unknown;
    const take = () => handle(checked<unknown>(REQUESTS[op], withStandIns(message)), ask, id);
    return this.host.checkKey ? this.#inOrder(this.host.checkKey(message), take) : take();
  }

  async close(): Promise<void> {
    await this.#turn;
    const runs = [...this.#runs.values()];
    this.#runs.clear();
    await Promise.allSettled(runs.map(async (run) => (await run).leave()));
    await this.#gates.close();
  }

  /** A key's check may overtake an earlier one, and requests must be taken in the order that they came, and before a close. */
  async #inOrder(check: Promise<unknown>, take: () => unknown): Promise<unknown> {
    const taken = Promise.allSettled([this.#turn, check])
      .then(() => check)
      .then(() => ({ answer: take() }));
    this.#turn = Promise.allSettled([taken]).then(() => {});
    return (await taken).answer;
  }

  async #of({ run: id }: { readonly run: string }): Promise<RemoteRun> {
    const run = await this.#runs.get(id);
    if (!run) throw new Unavailable("The run that this action belongs to has ended.");
    return run;
  }

  async #settled(request: { readonly run: string }): Promise<RemoteRun> {
    const run = await this.#of(request);
    await run.settling;
    return run;
  }

  #take(request: { readonly run: string }): Promise<RemoteRun> {
    const run = this.#of(request);
    this.#runs.delete(request.run);
    return run;
  }

  #keep(id: string, starting: Promise<RemoteRun>): Promise<RemoteRun> {
    this.#runs.set(id, starting);
    starting.catch(() => this.#runs.delete(id));
    return starting;
  }

  async #start(request: Request<"start">, ask: Ask): Promise<RemoteRun> {
    if (this.#runs.size >= MOST_RUNS) throw new Unavailable(`This process has ${MOST_RUNS} live runs.`);
    const { run: id, door, thread, labels, parent, path, process } = request;
    const topology = request.topology ? await this.#gates.topology(request.topology, ask) : undefined;
    const above = parent && parent !== id ? await this.#runs.get(parent) : undefined;
    const opened = await this.#gates.open(request, ask);
    const redactions = request.redacts ? new Redactions(id) : undefined;
    const start = () =>
      opened.gate.startRun({
        ...{ id, door, thread, path, process, labels: labels as Labels, topology: topology?.digest },
        parent: (above ? above.run : parent) ?? this.host.parent ?? null,
        onCall: this.host.onCall,
        details: { language: "python", cwd: request.cwd },
        redact: redactions?.redact,
      });
    const run = await (above ? above.run.enter(start, above.stepOf(request.step)) : start());
    void opened.gate.announce({ door, topology, process });
    const halt = (): void => run.halted && this.onHalt(id, run.halted);
    run.signal.addEventListener("abort", halt);
    halt();
    return new RemoteRun(run, opened, request, redactions);
  }

  /** The ledger's part of a rewind. */
  async #abandon(request: Request<"abandon">, ask: Ask): Promise<unknown> {
    const { thread, kept } = request;
    const ledger = await this.host.ledgerFor(request);
    const agent = request.source ? (await this.#gates.open(request, ask)).gate.policy.agent : undefined;
    await refuseIfRunning(ledger, thread, agent);
    return ledger.abandon({ thread, agent, kept, by: operatorName() });
  }
}
