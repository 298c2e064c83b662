import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { docsPage } from "../support/docs.js";
import { until } from "../support/until.js";
import { tryTool, workplace } from "../support/workplace.js";

/** Writes the page's files into the project, and returns its commands as lists of words. */
function follow(place, page) {
  const text = docsPage(page);
  for (const [, name, body] of text.matchAll(/^```yaml\n# (\S+)\n(.*?)^```/gms)) place.write(name, body);
  const lines = [...text.matchAll(/^```sh\n(.*?)\n```/gms)].flatMap(([, block]) => block.split("\n"));
  return lines.map((line) =>
    line
      .match(/"[^"]*"|\S+/g)
      .slice(1)
      .map((word) => word.replaceAll('"', "")),
  );
}

const COMMANDS = [
  "push refunds.yaml --for agent:support --group money --reason cap",
  "list --for agent:support",
  "log refunds",
  "show refunds@1",
  "push refunds.yaml --base 1",
  "restore refunds@1",
  "assign refunds --for all --scope tool --only issue_* --position 1",
  "assign refunds@1 --for agent:billing --node tools",
  "unassign refunds --for agent:support",
  "push refunds.yaml --mandatory --for all",
].map((line) => ["policy", ...line.split(" ")]);

test("the policy commands change what one open run may do", async (t) => {
  const place = workplace(t);
  place.write("refunds.yaml", "rules:\n  - { deny: issue_refund, id: too-large, when: args.cents > 50000 }\n");
  const cord = await place.open({ loops: "off" });
  await cord.run({}, async (run) => {
    const refund = () => run.tool("issue_refund", { cents: 60000 }, () => "ran").catch(({ rule }) => rule);
    assert.equal(await refund(), "ran");
    for (const words of COMMANDS) {
      assert.match(await place.ok(...words), /refund/);
      assert.equal(await refund(), words[1] === "unassign" ? "ran" : "refunds/too-large", words.join(" "));
    }
    await assert.rejects(cord.unassign("refunds", { for: "agent:support" }), /mandatory/);
    place.write("refunds.yaml", "rules: []\n");
    const { version, diff } = await cord.push(join(place.folder, "refunds.yaml"), { mandatory: true });
    assert.deepEqual([version, /^\+rules: \[\]$/m.test(diff), await refund()], [2, true, "ran"]);
    assert.match(await place.ok("policy", "restore", "refunds@1", "--mandatory"), /Published refunds@3/);
    assert.equal(await refund(), "refunds/too-large");
  });
  await assert.rejects(cord.assign("refunds", { for: "all", scopes: ["tools"] }), /scopes are a list of/);
  const stray = await place.cli("policy", "push", "refunds.yaml", "--only", "x");
  assert.deepEqual([stray.code, /takes no --only/.test(stray.stderr)], [2, true]);
});

test("the page on reviews approves a call, and memory covers a smaller one until it is forgotten", async (t) => {
  const place = workplace(t);
  const [list, approve, memory, forget] = follow(place, "reviews.md");
  const cord = await place.open(join(place.folder, "killcord.yaml"));
  const refund = (cents) => tryTool(cord, {}, "issue_refund", { order: "A7", cents, note: "It came broken" });
  const waiting = async () => {
    await until("a review opens", async () => (await cord.reviews()).length > 0);
    return (await cord.reviews())[0].id;
  };
  const first = refund(600);
  const id = await waiting();
  const run = (words) => place.ok(...words.map((word) => (word === "ID" ? id : word)));
  await run(approve);
  assert.deepEqual([await first, await refund(500)], ["ran", "ran"]);
  assert.match(await run(memory), new RegExp(`${id} +support +refund +approved`));

  const larger = refund(700);
  const next = await waiting();
  assert.match(await run(list), /before +\S+ approved \{"cents":600.*Checked with the customer/);
  await cord.reject(next);
  assert.equal((await larger).cause, "review");
  await run(forget);
  assert.deepEqual(
    (await cord.memory()).map((example) => example.id),
    [next],
  );
});
