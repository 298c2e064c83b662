// An operator's word on one entry: a review, or an effect whose outcome is unknown.
import { InputError } from "../errors.js";
import type { Effect, Review } from "../ledger/entities.js";
import type { Act, Ledger } from "../ledger/ledger.js";
import { printable } from "../text/printable.js";

async function fullId(ledger: Ledger, list: "reviews" | "effects", typed: string): Promise<string> {
  // An empty id, from an unset shell variable, is the start of every id.
  if (typeof typed !== "string" || typed === "") throw new InputError(`The id is empty. See: killcord ${list}`);
  const ids = (await ledger[list]({ id: typed, limit: 10 })).map(({ id }) => id);
  if (ids.includes(typed)) return typed;
  const [first, second] = ids;
  if (first === undefined) {
    throw new InputError(`None of the ${list} in ${ledger.where} is "${printable(typed)}". See: killcord ${list}`);
  }
  if (second === undefined) return first;
  throw new InputError(`"${printable(typed)}" is the start of more than one id. Say which:\n  ${ids.join("\n  ")}`);
}

/** A rejection's `reason` is the note that the model reads. */
export async function decide(ledger: Ledger, request: Act & { id: string; approve: boolean }): Promise<Review> {
  return ledger.decide({ ...request, id: await fullId(ledger, "reviews", request.id) });
}

export async function resolve(ledger: Ledger, request: Act & { id: string; ran: boolean }): Promise<Effect> {
  if (typeof request.ran !== "boolean") throw new InputError("Say whether the effect ran: `ran` is true or false.");
  return ledger.resolve({ ...request, id: await fullId(ledger, "effects", request.id) });
}
