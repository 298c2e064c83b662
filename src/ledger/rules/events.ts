import type { LedgerEvent } from "../entities.js";
import type { Context } from "./context.js";
import { limitOf } from "./listing.js";
import { enqueue, isAlerted } from "./outbox.js";
import { all, execute, lock, type Transaction, type Work } from "./transaction.js";

type Body = Omit<LedgerEvent, "id" | "at">;

export const runFields = ({ agent, thread, id }: Context): Pick<Body, "agent" | "thread" | "run"> => ({
  agent,
  thread,
  run: id,
});

export function* raise(tx: Transaction, event: Body): Work<void> {
  // Readers ask for what follows the last id that they saw, so ids must be committed in their order.
  yield* lock(tx, ["events"]);
  const { agent = null, by = null } = event;
  const body = JSON.stringify(event);
  yield* execute("INSERT INTO events (at, agent, author, body) VALUES (?, ?, ?, ?)", tx.now, agent, by, body);
  if (isAlerted(event.type)) yield* enqueue(tx, { ...event, type: event.type });
  tx.signalled = true;
  tx.durable ||= event.type !== "warn";
}

export function* listEvents(
  _: Transaction,
  request: { after?: number; agent?: string; limit?: number },
): Work<LedgerEvent[]> {
  type Row = { id: number; at: number; body: string };
  const { after, agent } = request;
  const mine = agent === undefined ? [] : [agent];
  const rows =
    after === undefined
      ? yield* all<Row>("SELECT id, at, body FROM events ORDER BY id DESC LIMIT 1")
      : yield* all<Row>(
          `SELECT id, at, body FROM events WHERE id > ? ${mine.length > 0 ? "AND (agent IS NULL OR agent = ?)" : ""}
           ORDER BY id LIMIT ?`,
          after,
          ...mine,
          limitOf(request),
        );
  return rows.map(({ id, at, body }) => {
    const event = JSON.parse(body) as Body;
    // The newest event marks where to start, whoever it is about. Another agent learns only its number.
    const foreign = agent !== undefined && event.agent !== undefined && event.agent !== agent;
    return foreign ? { id, at, type: event.type, reason: "" } : { id, at, ...event };
  });
}
