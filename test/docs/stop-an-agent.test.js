import assert from "node:assert/strict";
import { test } from "node:test";
import { blocks, GUIDE, openGuide } from "../support/docs.js";
import { tryTool, workplace } from "../support/workplace.js";

const PAGE = "guides/stop-an-agent.md";

test("the guide to stopping an agent prints what it shows", GUIDE, (t) => openGuide(t, PAGE).follow());

test("the guide's other commands bring a blocked agent back", async (t) => {
  const place = workplace(t);
  const budgets = [{ id: "refunds", tools: "issue_refund", sum: "args.cents", limit: 400, then: "revoke" }];
  const cord = await place.open({ budgets, effects: ["send_email"] });
  const options = { thread: "ticket-7", labels: { customer: "acme" } };
  for (const order of [1, 2]) await tryTool(cord, options, "issue_refund", { order, cents: 400 });
  await assert.rejects(
    cord.run(options, (run) => run.tool("send_email", {}, () => Promise.reject(new Error("timed out")))),
  );

  const [{ id }] = await cord.effects();
  // A rewind needs a graph, and a dismissal a lost run. Their own tests have those.
  const commands = blocks(PAGE, "sh")
    .join("")
    .matchAll(/^npx killcord (?!rewind|dismiss)(.*)/gm);
  for (const [, line] of commands) assert.notEqual(await place.ok(...line.replace("ID", id).split(" ")), "");
  assert.equal(await tryTool(cord, options, "send_email"), "ran");
  assert.equal(await tryTool(cord, options, "issue_refund", { order: 2, cents: 400 }), "ran");
});
