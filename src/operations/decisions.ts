// An operator's decision on one entry: a review, an example, or an effect whose outcome is unknown.
import { InputError } from "../errors.js";
import type { Act, Effect, Review } from "../ledger/entities.js";
import type { Ledger, RequestOf } from "../ledger/ledger.js";
import type { Example, LikeDecision } from "../ledger/memory.js";
import { printable } from "../text/printable.js";

async function fullId(ledger: Ledger, list: "reviews" | "effects" | "examples", typed: string): Promise<string> {
  const command = list === "examples" ? "memory" : list;
  // An empty id, from an unset shell variable, is the start of every id.
  if (typeof typed !== "string" || typed === "") throw new InputError(`The id is empty. See: killcord ${command}`);
  const ids = (await ledger[list]({ id: typed, limit: 10 })).map(({ id }) => id);
  if (ids.includes(typed)) return typed;
  const [first, second] = ids;
  if (first === undefined) {
    throw new InputError(`None of the ${list} in ${ledger.where} is "${printable(typed)}". See: killcord ${command}`);
  }
  if (second === undefined) return first;
  throw new InputError(`"${printable(typed)}" is the start of more than one id. Say which:\n  ${ids.join("\n  ")}`);
}

/** Adds what people decided before to the first 50 that wait. An agent's key is shown none. */
export async function withLikeDecisions(ledger: Ledger, reviews: readonly Review[]) {
  const like = new Map<string, LikeDecision[]>();
  for (const { id } of reviews.filter(({ state }) => state === "pending").slice(0, 50)) {
    like.set(id, await ledger.likeDecisions({ review: id, limit: 3 }).catch(() => []));
  }
  return reviews.map((review) => ({ ...review, like: like.get(review.id) }));
}

/** A rejection's `reason` is the note that the model reads. */
export async function decide(ledger: Ledger, request: RequestOf<"decide">): Promise<Review> {
  return ledger.decide({ ...request, id: await fullId(ledger, "reviews", request.id) });
}

export async function forget(ledger: Ledger, request: Act & { id: string }): Promise<Example> {
  return ledger.forget({ ...request, id: await fullId(ledger, "examples", request.id) });
}

export async function resolve(ledger: Ledger, request: Act & { id: string; ran: boolean }): Promise<Effect> {
  if (typeof request.ran !== "boolean") throw new InputError("Say whether the effect ran: `ran` is true or false.");
  return ledger.resolve({ ...request, id: await fullId(ledger, "effects", request.id) });
}
