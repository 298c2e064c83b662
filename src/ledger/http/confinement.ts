// What a client may do with an agent's requests, once they are known to be well formed.
import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import type { Claim, OpenRunRequest } from "../claims.js";
import type { LedgerEvent } from "../entities.js";
import type { AgentRequestName, Ledger, RequestOf } from "../ledger.js";
import { AGENT_REQUESTS } from "../requests.js";
import * as shapes from "../shapes/index.js";
import { checked, receiptOf } from "./exchange.js";
import { Refused, SANDBOX_SENDS_NOTHING } from "./protocol.js";

type AbandonRequest = RequestOf<"abandon">;

/** Each check throws `Refused`. */
export interface Confinement {
  /** Tells this client's receipts from any other's. */
  readonly sender: string;
  opening(opening: OpenRunRequest): Promise<OpenRunRequest>;
  run(id: string): Promise<void>;
  /** Whether the ledger has no such run, which is so once it has been pruned. */
  gone?(id: string): Promise<boolean>;
  agent(name: string): void;
  claim?(claim: Claim): void;
  /** It may not touch the outbox, where it could drop the alert of its own stop. */
  readonly sandboxed?: true;
  abandoning(request: AbandonRequest): Promise<AbandonRequest>;
  sees(event: LedgerEvent): boolean | Promise<boolean>;
}

export const isAgentRequest = (name: string): name is AgentRequestName => Object.hasOwn(AGENT_REQUESTS, name);

const built = new Map<AgentRequestName, shapes.z.ZodType<object>>();

export function agentShape(name: AgentRequestName): shapes.z.ZodType<object> {
  const shape = built.get(name) ?? AGENT_REQUESTS[name].input(shapes);
  built.set(name, shape);
  return shape;
}

export async function answerAgent(
  ledger: Ledger,
  confinement: Confinement,
  name: AgentRequestName,
  body: unknown,
): Promise<unknown> {
  const asked = checked<object>(agentShape(name), body);
  return answerChecked(ledger, confinement, name, asked, receiptOf(body, confinement.sender));
}

/** `given` has the shape of the request `name`. */
export async function answerChecked(
  ledger: Ledger,
  confinement: Confinement,
  name: AgentRequestName,
  given: object,
  receipt: { receipt?: string },
): Promise<unknown> {
  if (name === "events") return eventsFor(ledger, confinement, given);
  if (name === "admit") confinement.claim?.(given as Claim);
  if (name === "rejudgeReviews" && confinement.sandboxed)
    throw new Refused(403, "a sandbox cannot read other runs' reviews");
  let request = given;
  if (name === "openRun") request = await confinement.opening(given as OpenRunRequest);
  else if (name === "abandon") request = await confinement.abandoning(given as AbandonRequest);
  else if (name === "heartbeat") confinement.agent((given as RequestOf<typeof name>).agent);
  else if (name === "enlist" || name === "collect" || name === "dispose") {
    if (confinement.sandboxed) throw new Refused(403, SANDBOX_SENDS_NOTHING);
    confinement.agent((given as { agent: string }).agent);
  } else if (name === "addSpans") {
    const { events } = given as RequestOf<typeof name>;
    request = { ...given, events: await ownOf(confinement, events, ({ run }) => run) };
  } else if (name === "pulse") {
    request = { pulses: await ownOf(confinement, (given as RequestOf<typeof name>).pulses, ({ run }) => run) };
  } else if (name === "standing") {
    request = { runs: await ownOf(confinement, (given as RequestOf<typeof name>).runs, (run) => run) };
  } else await confinement.run((given as RequestOf<typeof name>).run);
  return ledger[name]({ ...request, ...receipt } as never);
}

/** One request covers all of a process's runs, so a run that is gone must not keep a stop from the others. */
async function ownOf<T>(confinement: Confinement, items: readonly T[], runOf: (item: T) => string): Promise<T[]> {
  const own = new Set<string>();
  for (const run of new Set(items.map(runOf))) {
    if (await confinement.gone?.(run)) continue;
    await confinement.run(run);
    own.add(run);
  }
  return items.filter((item) => own.has(runOf(item)));
}

async function eventsFor(
  ledger: Ledger,
  confinement: Confinement,
  request: RequestOf<"events">,
): Promise<LedgerEvent[]> {
  let events = await ledger.events(request);
  // The newest event marks where to start, whoever it is about. Another's gives only its number away.
  if (request.after === undefined) return events.map(({ id, at, type }) => ({ id, at, type, reason: "" }));
  for (let last = events.at(-1); last; last = events.at(-1)) {
    const seen: LedgerEvent[] = [];
    for (const event of events) if (await confinement.sees(event)) seen.push(event);
    if (seen.length > 0) return seen;
    // However many are about others, a stop does not wait behind them.
    await yieldToEventLoop();
    events = await ledger.events({ ...request, after: last.id });
  }
  return [];
}
