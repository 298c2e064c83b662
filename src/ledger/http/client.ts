import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, Unavailable } from "../../errors.js";
import { stringifyJson } from "../../text/json.js";
import type { Ledger } from "../ledger.js";
import { AGENT_REQUESTS, needsReceipt, OPERATOR_REQUESTS } from "../requests.js";
import { Endpoint } from "./endpoint.js";
import { errorOf, type Failure, PREFIX } from "./protocol.js";
import { Signals } from "./signals.js";

/** The pauses before each new try. They cover a dropped connection or a restart, not an outage. */
const BACK_OFF = [10, 100, 400, 1000];
/** No new try begins later than this. */
const LATEST_TRY = 20_000;

const UNTRUSTED = /SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY_LEAF)/;
const TRUST = "If your own authority signed it, name that one's certificate in NODE_EXTRA_CA_CERTS";

const isTransient = (status: number): boolean => status === 408 || status === 429 || status >= 502;

/** The ledger at `KILLCORD_URL`, as `KILLCORD_KEY` may use it. */
export async function httpLedger(env: NodeJS.ProcessEnv): Promise<Ledger> {
  const endpoint = await Endpoint.from(env);
  const signals = new Signals(endpoint);
  const { where } = endpoint;
  let closed = false;
  /** A request that failed may have arrived all the same, so if it is sent again it keeps its receipt. */
  const unanswered = new WeakMap<object, string>();

  async function ask(name: string, writes: boolean, request: object): Promise<unknown> {
    signals.reconnectIfSilent();
    const receipt = writes ? (unanswered.get(request) ?? randomUUID()) : undefined;
    unanswered.delete(request);
    const body = stringifyJson({ receipt, ...request });
    const began = performance.now();
    for (let tries = 0; !closed; tries++) {
      const answer = await endpoint.send("POST", PREFIX + name, body).catch((error: NodeJS.ErrnoException) => {
        const why = messageOf(error) || (error.code ?? "it cannot be reached");
        const untrusted = UNTRUSTED.test(error.code ?? "");
        const failure: Failure = { error: { message: untrusted ? `${why}. ${TRUST}` : why } };
        return { status: untrusted ? 403 : 503, body: failure };
      });
      if (answer.status === 200) return answer.body;
      // Each signal asks for events again, so long tries would overlap, and keep a process alive for the whole outage.
      const pause = name === "events" && tries > 1 ? undefined : BACK_OFF[tries];
      if (!isTransient(answer.status) || pause === undefined || performance.now() - began > LATEST_TRY) {
        if (receipt) unanswered.set(request, receipt);
        throw errorOf(answer.status, answer.body as Failure, where);
      }
      await sleep(pause);
    }
    throw new Unavailable(`The ledger at ${where} cannot be used: it has been closed.`);
  }

  const methods = [
    ...Object.entries(AGENT_REQUESTS).map(([name, row]) => [
      name,
      (request: object) => ask(name, needsReceipt(row), request),
    ]),
    // The server takes who acts from the key.
    ...Object.entries(OPERATOR_REQUESTS).map(([name, row]) => [
      name,
      ({ by: _, ...request }: { by?: string }) => ask(name, needsReceipt(row), request),
    ]),
  ];
  return {
    ...Object.fromEntries(methods),
    where,
    subscribe: (listener) => signals.subscribe(listener),
    // A process that is frozen in the middle of a request holds no lock.
    whileLocked: async (action) => action(),
    async close() {
      closed = true;
      signals.close();
      endpoint.close();
    },
  };
}
