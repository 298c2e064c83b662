import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { workplace } from "../support/workplace.js";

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
