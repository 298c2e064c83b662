import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { blocks } from "../support/docs.js";
import { until } from "../support/until.js";
import { tryTool, workplace } from "../support/workplace.js";

test("under the reference's policy, memory approves a smaller refund and not a larger one", async (t) => {
  const place = workplace(t);
  place.write("killcord.yaml", blocks("reference/reviews.md", "yaml")[0]);
  const cord = await place.open(join(place.folder, "killcord.yaml"));
  const refund = (cents) => tryTool(cord, {}, "issue_refund", { order: "A7", cents, note: "It came broken" });
  const waiting = async () => {
    await until("a review opens", async () => (await cord.reviews()).length > 0);
    return (await cord.reviews())[0].id;
  };
  const first = refund(600);
  const id = await waiting();
  await place.ok("approve", id, "--note", "Checked with the customer");
  assert.deepEqual([await first, await refund(500)], ["ran", "ran"]);
  assert.match(await place.ok("memory"), new RegExp(`${id} +support +refund +approved`));

  const larger = refund(700);
  const next = await waiting();
  assert.match(await place.ok("reviews"), /before +\S+ approved \{"cents":600.*Checked with the customer/);
  await cord.reject(next);
  assert.equal((await larger).cause, "review");
  await place.ok("forget", id);
  assert.deepEqual(
    (await cord.memory()).map((example) => example.id),
    [next],
  );
});
