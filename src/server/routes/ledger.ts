// The ledger's own requests, by which the doors and the command line use a server as they would a file.

import { z } from "zod";
import type { AdmitResult, Pulse } from "../../ledger/claims.js";
import { agentShape, answerChecked } from "../../ledger/http/confinement.js";
import { MAX_BODY_BYTES, PREFIX } from "../../ledger/http/protocol.js";
import type { AgentRequestName, OperatorRequestName } from "../../ledger/ledger.js";
import { AGENT_REQUESTS, needsReceipt, OPERATOR_REQUESTS } from "../../ledger/requests.js";
import * as shapes from "../../ledger/shapes/index.js";
import { checkToolNames } from "../../operations/grants.js";
import { AGENT_ACCESS, type AgentAccess } from "../agent-access.js";
import { receiptField, receiptFor } from "../receipts.js";
import { type Route, route } from "../route.js";

/** The requests by which a stopped run reports its end. */
const REPORTS: readonly AgentRequestName[] = ["settle", "note", "endRun"];

function agentRoute(name: AgentRequestName): Route {
  // Few have a role as well: no operator's token can run an agent.
  const { role } = AGENT_REQUESTS[name];
  return route({
    method: "POST",
    path: PREFIX + name,
    role: role ? ["agent", role] : ["agent"],
    summary: `Internal: killcord's own client sends "${name}" for the key's agent. The answer can change in any release`,
    input: agentShape(name),
    output: z.unknown(),
    largest: MAX_BODY_BYTES,
    allowsEndedKey: name === "standing" || REPORTS.includes(name),
    async handle(input, { server, ledger, caller, own, receipt }) {
      if (caller.ended && name !== "standing") await server.ownership.checkEndedKey(caller, (input as Pulse).run);
      if ("runs" in input) await server.ownership.preload(input.runs as string[]);
      else if ("pulses" in input) await server.ownership.preload((input.pulses as Pulse[]).map(({ run }) => run));
      const answer = await answerChecked(ledger, own, name, input, receipt);
      if (name === "admit") server.metrics.ruled(caller.name, (answer as AdmitResult).kind);
      if (name === "endRun") server.ownership.forget((input as Pulse).run);
      return answer;
    },
  });
}

function operatorRoute(name: OperatorRequestName): Route {
  const row = OPERATOR_REQUESTS[name];
  const { role, summary, tightens } = row;
  const agent = AGENT_ACCESS[name] as AgentAccess<object, unknown> | undefined;
  const changes = needsReceipt(row);
  const fields = (row.input(shapes) as z.ZodType as z.ZodObject).extend(changes ? { receipt: receiptField } : {});
  return route({
    method: "POST",
    path: PREFIX + name,
    role: agent ? ["agent", role] : [role],
    summary,
    output: row.output(shapes),
    // A `dryRun` or an `expires` that was passed over would do more than was meant.
    input: changes && !tightens ? fields.strict() : fields,
    handle(asked, call) {
      const { ledger, caller, by } = call;
      if (name === "revoke") checkToolNames(asked.tools as string[]);
      const act = changes ? { by, receipt: receiptFor(call, name, asked) } : {};
      const ask = (request: object) => ledger[name]({ ...request, ...act } as never);
      return agent && caller.role === "agent" ? agent(asked, ask, call) : ask(asked);
    },
  });
}

export default [
  ...(Object.keys(AGENT_REQUESTS) as AgentRequestName[]).map(agentRoute),
  ...(Object.keys(OPERATOR_REQUESTS) as OperatorRequestName[]).map(operatorRoute),
];
