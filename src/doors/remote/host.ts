import type { CallListener } from "../../gate/call-events.js";
import { answerChecked, type Confinement } from "../../ledger/http/confinement.js";
import type { AgentRequestName, Ledger } from "../../ledger/ledger.js";
import { AGENT_REQUESTS } from "../../ledger/requests.js";
import type { Fields } from "../../text/fields.js";
import type { Origin } from "./requests.js";

/** The killcord that serves the gate: a server, a supervisor, or an agent's private one. */
export interface Host {
  /** Its agents could do all that it can anyway, so it sends the alerts that their own policies name. */
  readonly trusting?: boolean;
  /** Where judges' endpoints and keys are read. */
  readonly env: NodeJS.ProcessEnv;
  /** Whether its ledger is a server's, which a policy may insist on. */
  readonly shared: boolean;
  /** The parent of a run that names none. */
  readonly parent?: string;
  readonly onCall?: CallListener;
  /** On a server: the variables that reach its own HTTP API with the caller's key. That API decides what the key may do. */
  readonly api?: NodeJS.ProcessEnv;
  ledgerFor(origin: Origin): Promise<Ledger>;
  /** Rejects once the agent's key has ended. It can still receive a stop, and report the stopped run's end. */
  checkKey?(request: Fields): Promise<unknown>;
}

/** `ledger`, with each of an agent's requests checked as if it had come over HTTP. */
export function confined(ledger: Ledger, confinement: Confinement): Ledger {
  const checked = (Object.keys(AGENT_REQUESTS) as AgentRequestName[]).map((name) => [
    name,
    (request: object) => answerChecked(ledger, confinement, name, request, {}),
  ]);
  return { ...ledger, ...Object.fromEntries(checked) };
}
