import assert from "node:assert/strict";
import { test } from "node:test";
import { noChromium } from "../support/browser.js";
import { openGate } from "../support/internals.js";
import { button, faultsByAxe, MARKUP, setStage, shows, visit } from "./stage.js";

const refund = (n) => ({
  scope: "tool",
  name: "refund",
  args: { currency: "USD", reason: "damaged", order: { id: `${"0".repeat(50)}-10${n}` }, cents: 60_000 + n * 500 },
});

test("the review page", { skip: noChromium }, async (t) => {
  const { server, signedIn, faults } = await setStage(t);
  const ledger = await server.connect("agent:support");
  const start = async (thread, keys) => {
    const policy = { agent: "support", rules: [{ review: "refund" }], loops: "off", ...keys };
    const run = await (await openGate({ policy, ledger })).startRun({
      door: "test",
      thread,
      labels: { customer: thread },
    });
    t.after(() => run.leave());
    return run;
  };
  const ask = (run, action) =>
    run.admit({ ...action, acceptEdit: (args) => args }, { reviews: "return", durable: true });
  const [runs, ids] = [[], []];
  for (let n = 0; n < 10; n++) {
    runs.push(await start(`c${n}`));
    ids.push((await ask(runs[n], refund(n))).review);
  }
  const page = await signedIn("operator", `/reviews/${ids[0]}`);

  await t.test("ten refunds that wait show the arguments in which they differ, and their labels", async () => {
    await shows(page, "cents: 64500");
    const rows = await page.locator(".list .item").allInnerTexts();
    assert.equal(rows.length, 10);
    for (const [n, row] of rows.reverse().entries()) {
      for (const text of [`cents: ${60_000 + n * 500}`, `-10${n}"`, `customer=c${n}`])
        assert.ok(row.includes(text), row);
      assert.doesNotMatch(row, /USD|damaged/);
    }
  });

  await t.test("an operator edits the arguments, is told of a mistake, and the call runs with the edit", async () => {
    await button(page, "Edit arguments").click();
    const field = page.getByLabel("Edited arguments");
    const approve = button(page, "Approve edited call");
    const text = await field.inputValue();
    await field.fill(text.replace("60000", "20,000"));
    await shows(page, "not valid JSON");
    assert.ok(await approve.isDisabled());
    await field.fill(text.replace("60000", '"20000"'));
    await approve.click();
    await shows(page, "args.cents is a number in the call, but a string in the edit");
    await field.fill(text.replace("60000", "20000"));
    await shows(page, "cents: 60000 → 20000");
    assert.deepEqual(await faultsByAxe(page), []);
    await approve.click();
    await shows(page, "Approved with these arguments instead");
    assert.equal((await ask(runs[0], refund(0))).ticket.action.args.cents, 20_000);
  });

  await t.test("a review says who decided it, why it is void, or that it expired", async () => {
    await server.request("operator:shop", "POST", "ledger/decide", { id: ids[1], approve: false, decidedBy: MARKUP });
    await visit(page, `/reviews/${ids[1]}`);
    await shows(page, `Decided by ${MARKUP}, through shop.`);

    await runs[2].hear(["Never mind."], { fresh: true });
    await runs[2].end("completed");
    await visit(page, "/reviews?show=void");
    await page.locator(".list .item", { hasText: "void" }).click();
    await shows(page, "The user sent a new message");
    assert.equal(await button(page, "Approve").count(), 0);

    await ask(await start("late", { reviews: { expires: "1ms" } }), refund(1));
    await visit(page, "/reviews?show=expired");
    await page.locator(".list .item", { hasText: "expired" }).click();
    await shows(page, "This review expired. The action did not run.");
  });

  assert.deepEqual(faults, []);
});
