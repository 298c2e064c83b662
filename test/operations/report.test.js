import assert from "node:assert/strict";
import { test } from "node:test";
import { reportText } from "../support/heavy-internals.js";
import { memoryCord } from "../support/workplace.js";

test("a report does not show a call that ran as denied, when only its result was withheld", async (t) => {
  const cord = await memoryCord(t, { rules: [{ allow: "*" }, { deny: "*", when: 'result == "classified"' }] });
  await cord.run((run) => run.tool("send_email", {}, () => "classified").catch(() => {}));
  assert.match(reportText(await cord.report("last")), /1 +tool send_email +ok\n.*s +result of tool send_email +deny/);
});

test("a report tells a model call that failed from one that killcord never saw", async (t) => {
  const cord = await memoryCord(t, { rules: [{ allow: "*" }] });
  await cord.run((run) => run.tool("look", {}, () => "Done."));
  assert.match(reportText(await cord.report("last")), /saw no model call/);
  const fail = () => Promise.reject(new Error("No credit."));
  const id = await cord.run((run) =>
    run.model("gpt-5", { inputTokens: 10, outputTokens: 10 }, fail).catch(() => run.id),
  );
  assert.match(reportText(await cord.report(id)), /\$0\.00\n +no model call succeeded.*model gpt-5 +error/s);
});
