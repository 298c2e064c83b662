// What an agent's key may have of the operators' requests. It is refused any that is not here.

import type { Selector } from "../ledger/entities.js";
import { Refused } from "../ledger/http/protocol.js";
import type { AnswerOf, OperatorRequestName, RequestOf } from "../ledger/ledger.js";
import { splitTarget } from "../operations/target.js";
import type { Call } from "./route.js";

export type AgentAccess<Request, Answer> = (
  request: Request,
  ask: (request: Request) => Promise<Answer>,
  call: Call,
) => Promise<Answer>;

/** The same request, about the calling agent alone. */
async function ownOnly<Request extends Partial<Selector>, Answer>(
  request: Request,
  ask: (own: Request) => Promise<Answer>,
  { own, caller }: Call,
) {
  const { kind, name } = splitTarget(request.target ?? "all");
  own.agent(request.agent ?? caller.name);
  if (kind === "agent") own.agent(name);
  if (kind === "run") await own.run(name);
  return ask({ ...request, target: kind === "all" ? `agent:${caller.name}` : request.target, agent: caller.name });
}

/** For a list that also gives what lies above its target. */
async function ownEntries<Request extends Partial<Selector>, Entry extends { readonly agent?: string }>(
  request: Request,
  ask: (own: Request) => Promise<Entry[]>,
  call: Call,
) {
  return (await ownOnly(request, ask, call)).filter(({ agent }) => agent === call.caller.name);
}

async function ownRun<Request extends { readonly run: string }, Answer>(
  request: Request,
  ask: (own: Request) => Promise<Answer>,
  { own }: Call,
) {
  await own.run(request.run);
  return ask(request);
}

export const AGENT_ACCESS: {
  readonly [K in OperatorRequestName]?: AgentAccess<Omit<RequestOf<K>, "by">, AnswerOf<K>>;
} = {
  async runs(request, ask, call) {
    if (request.parent !== undefined) await call.own.run(request.parent);
    return ownOnly(request, ask, call);
  },
  records: ownOnly,
  effects: ownOnly,
  reviews: ownOnly,
  unconfirmed: ownEntries,
  totals: ownEntries,
  async grants(request, ask, call) {
    // A label's grant may be for every agent.
    return (await ownOnly(request, ask, call)).filter(({ agent }) => agent === "" || agent === call.caller.name);
  },
  async latch(request, ask, call) {
    if (request.target === "all") throw new Refused(403, "An agent's key can stop only that agent");
    if (request.order?.rollback) throw new Refused(403, "Only an operator can order a rollback");
    // The first kill stands, so a long grace of the agent's choosing would outlast an operator's kill.
    return ownOnly({ ...request, order: undefined }, ask, call);
  },
  revoke(request, ask, { own, caller }) {
    const { agent = request.target && caller.name } = request;
    own.agent(agent ?? caller.name);
    return ask({ ...request, agent });
  },
  async latches(request, ask, call) {
    const latches = await ownOnly(request, ask, call);
    return latches.filter(({ agent = call.caller.name }) => agent === call.caller.name);
  },
  async find(request, ask, { ledger, caller: { name: agent } }) {
    const found: Selector[] = [];
    for (const { target } of await ask(request)) {
      const own = target === `agent:${agent}` || (await ledger.runs({ target, agent, limit: 1 })).length > 0;
      if (own) found.push({ target });
    }
    return found;
  },
  timeline: ownRun,
  recordRollback: ownRun,
};
