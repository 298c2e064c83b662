import assert from "node:assert/strict";
import { test } from "node:test";
import { blocks } from "../support/docs.js";
import { tryTool, workplace } from "../support/workplace.js";

test("each example of the API prints what its last comments say", async (t) => {
  for (const example of blocks("api.md", "js")) {
    const stdout = /(^\/\/ .*\n)+$(?![\s\S])/m.exec(example)[0].replace(/^\/\/ /gm, "");
    assert.deepEqual(await workplace(t).script("example.mjs", example).done, {
      code: 0,
      signal: null,
      stdout,
      stderr: "",
    });
  }
});

test("the steps after a stop bring the agent back", async (t) => {
  const place = workplace(t);
  const budgets = [{ id: "refunds", tools: "issue_refund", sum: "args.cents", limit: 400, then: "revoke" }];
  const cord = await place.open({ budgets, effects: ["send_email"] });
  const thread = { thread: "ticket-7" };
  for (const order of [1, 2]) await tryTool(cord, thread, "issue_refund", { order, cents: 400 });
  await assert.rejects(
    cord.run(thread, (run) => run.tool("send_email", {}, () => Promise.reject(new Error("timed out")))),
  );
  await cord.stop("ticket-7");

  const [{ id }] = await cord.effects();
  for (const line of blocks("after-a-stop.md", "sh").join("").trim().split("\n")) {
    const words = line.match(/"[^"]*"|\S+/g).map((word) => (word === "ID" ? id : word.replaceAll('"', "")));
    assert.notEqual(await place.ok(...words.slice(1)), "");
  }
  assert.equal(await tryTool(cord, thread, "send_email"), "ran");
  assert.equal(await tryTool(cord, thread, "issue_refund", { order: 2, cents: 400 }), "ran");
});
