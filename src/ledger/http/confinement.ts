// What a client may do with an agent's requests, once they are known to be well formed.
import type { Opening } from "../claims.js";
import type { LedgerEvent } from "../entities.js";
import type { AgentRequests, Ledger } from "../ledger.js";
import { checked, receiptOf } from "./exchange.js";
import { AGENT_SHAPES } from "./shapes.js";

type Abandoning = Parameters<AgentRequests["abandon"]>[0];

/** Each check throws `Refused`. */
export interface Confinement {
  /** Tells this client's receipts from any other's. */
  readonly sender: string;
  opening(opening: Opening): Promise<Opening>;
  run(id: string): Promise<void>;
  abandoning(request: Abandoning): Promise<Abandoning>;
  sees(event: LedgerEvent): boolean;
}

export const isAgentRequest = (name: string): name is keyof AgentRequests => Object.hasOwn(AGENT_SHAPES, name);

export async function answerAgent(
  ledger: Ledger,
  confinement: Confinement,
  name: keyof AgentRequests,
  body: unknown,
): Promise<unknown> {
  if (name === "events") return eventsFor(ledger, confinement, checked(AGENT_SHAPES.events, body));
  let request: object;
  if (name === "openRun") request = await confinement.opening(checked(AGENT_SHAPES.openRun, body));
  else if (name === "abandon") request = await confinement.abandoning(checked(AGENT_SHAPES.abandon, body));
  else {
    const asked = checked<Parameters<AgentRequests[typeof name]>[0]>(AGENT_SHAPES[name], body);
    const runs = "run" in asked ? [asked.run] : "runs" in asked ? asked.runs : asked.pulses.map(({ run }) => run);
    for (const run of runs) await confinement.run(run);
    request = asked;
  }
  return ledger[name]({ ...request, ...receiptOf(body, confinement.sender) } as never);
}

async function eventsFor(
  ledger: Ledger,
  confinement: Confinement,
  request: Parameters<AgentRequests["events"]>[0],
): Promise<LedgerEvent[]> {
  let events = await ledger.events(request);
  // The newest event marks where to start, whoever it is about. Another's gives only its number away.
  if (request.after === undefined) return events.map(({ id, at, type }) => ({ id, at, type, reason: "" }));
  for (let last = events.at(-1); last; last = events.at(-1)) {
    const seen = events.filter((event) => confinement.sees(event));
    if (seen.length > 0) return seen;
    events = await ledger.events({ ...request, after: last.id });
  }
  return [];
}
