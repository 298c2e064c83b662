// What every deployed agent must do. scripts/real-apps.js uses this too.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { until } from "../support/until.js";

/**
 * `send(thread, text)` talks to an agent of app/agents.js, and `effects` is the file in which its tool notes each refund.
 * `cord` is an operator's, on the same ledger. `name` keeps the threads apart from those of other agents.
 */
export async function refusesHoldsAndStops({ name, send, cord, effects }) {
  const paid = () => readFileSync(effects, "utf8").split("\n").filter(Boolean);
  const before = paid().length;
  const assertPaid = (...cents) => assert.deepEqual(paid().slice(before), cents);
  const answerTo = async (...request) => JSON.stringify(await send(...request));

  assert.match(await answerTo(`${name}-allowed`, "300"), /Refunded/);
  for (const cents of ["9000", "13", "14", "15", "16"]) {
    const answer = await answerTo(`${name}-${cents}`, cents);
    assert.match(answer, /"answer".*Refused by killcord/);
    assert.equal((await cord.log(`thread:${name}-${cents}`)).find(({ cause }) => cause)?.cause, "rule", answer);
  }
  assertPaid("300");

  assert.deepEqual(await send(`${name}-held`, "1000"), { held: true });
  assertPaid("300");
  const [review] = await cord.reviews({ target: `thread:${name}-held` });
  await cord.approve(review.id);
  assert.match(await answerTo(`${name}-held`), /Refunded/);
  assertPaid("300", "1000");

  const hanging = send(`${name}-stopped`, "499");
  await until("the refund has begun", () => paid().length === before + 3);
  await cord.stop(`thread:${name}-stopped`);
  assert.deepEqual(await hanging, { halted: true });
  assert.deepEqual(await send(`${name}-stopped`, "300"), { halted: true });
  assertPaid("300", "1000", "499");
}
