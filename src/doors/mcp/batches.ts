// The proxy takes a client's batch apart, to judge each call. JSON-RPC wants the answers back as one list.
import type { Id, Message } from "./message.js";

interface Batch {
  readonly awaited: Set<Id>;
  readonly answers: string[];
}

export class Batches {
  readonly #byId = new Map<Id, Batch>();

  expect(ids: readonly Id[]): void {
    const batch: Batch = { awaited: new Set(ids), answers: [] };
    for (const id of ids) this.#byId.set(id, batch);
  }

  /** The line to send now that `id` is answered, or cancelled, if there is one yet. */
  line(id: Id | undefined, answer?: Message): string | undefined {
    const batch = id === undefined ? undefined : this.#byId.get(id);
    if (id === undefined || !batch) return answer?.text;
    this.#byId.delete(id);
    batch.awaited.delete(id);
    if (answer) batch.answers.push(answer.text);
    return batch.awaited.size === 0 && batch.answers.length > 0 ? `[${batch.answers.join(",")}]` : undefined;
  }
}
