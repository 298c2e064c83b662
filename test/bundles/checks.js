// What every deployed agent must do. scripts/real-apps.js uses this too.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { until } from "../support/until.js";

/**
 * `send(thread, text)` talks to an agent of app/agents.js, and `effects` is the file in which its tool notes each refund.
 * `cord` is an operator's, on the same ledger.
 */
export async function refusesHoldsAndStops({ send, cord, effects }) {
  const paid = () => readFileSync(effects, "utf8").split("\n").filter(Boolean);
  const before = paid().length;
  const assertPaid = (...cents) => assert.deepEqual(paid().slice(before), cents);
  const answerTo = async (...request) => JSON.stringify(await send(...request));

  assert.match(await answerTo(randomUUID(), "300"), /Refunded/);
  for (const cents of ["9000", "13", "14", "15", "16"]) {
    const thread = randomUUID();
    const answer = await answerTo(thread, cents);
    assert.match(answer, /"answer".*Refused by killcord/);
    // A rule whose library is missing would refuse too, with another cause.
    assert.equal((await cord.log(`thread:${thread}`)).find(({ cause }) => cause)?.cause, "rule", answer);
  }
  assertPaid("300");

  const held = randomUUID();
  assert.deepEqual(await send(held, "1000"), { held: true });
  assertPaid("300");
  const [review] = await cord.reviews({ target: `thread:${held}` });
  await cord.approve(review.id);
  assert.match(await answerTo(held), /Refunded/);
  assertPaid("300", "1000");

  const stopped = randomUUID();
  const hanging = send(stopped, "499");
  await until("the refund has begun", () => paid().length === before + 3);
  await cord.stop(`thread:${stopped}`);
  assert.deepEqual(await hanging, { halted: true });
  assert.deepEqual(await send(stopped, "300"), { halted: true });
  assertPaid("300", "1000", "499");
}
