import assert from "node:assert/strict";
import { test } from "node:test";
import { Denied, Halted } from "killcord";
import { memoryCord, policyOf, tryTool, workplace } from "../support/workplace.js";

const refunds = (fields) => ({ id: "refunds", tools: "issue_refund", sum: "args.cents", ...fields });

test("a refund within the rule runs, a larger one and an unlisted tool do not, and the run goes on", async (t) => {
  const rules = [{ allow: "search_tickets" }, { allow: "issue_refund", when: "args.cents <= 50000" }];
  const cord = await memoryCord(t, { rules });
  const done = [];
  await cord.run({ thread: "t1" }, async (run) => {
    const call = (name, args) => run.tool(name, args, () => done.push([name, args]));
    await call("issue_refund", { cents: 30_000 });
    await assert.rejects(call("issue_refund", { cents: 1_200_000 }), (error) => {
      return error instanceof Denied && /50000/.test(error.message);
    });
    await assert.rejects(call("delete_account", {}), { name: "Denied", message: /delete_account/ });
    await call("search_tickets", {});
  });
  assert.deepEqual(done, [
    ["issue_refund", { cents: 30_000 }],
    ["search_tickets", {}],
  ]);
  assert.equal((await cord.status()).recent[0].state, "completed");
});

test("exactly 20 refunds of 500 fit under 10,000, the grant is revoked, and a new process is refused", async (t) => {
  const place = workplace(t);
  const fields = { budgets: [refunds({ limit: 10_000, per: "agent", then: "revoke" })] };
  place.write("killcord.json", policyOf(fields));
  const cord = await place.open(fields);
  const revoked = [];
  cord.on("revoke", (event) => revoked.push(event.tools));
  let paid = 0;
  await cord.run({ thread: "t1" }, async (run) => {
    for (let order = 0; order < 22; order++) {
      await run
        .tool("issue_refund", { order, cents: 500 }, () => ++paid)
        .catch((error) => assert.ok(error instanceof Denied));
    }
  });
  assert.equal(paid, 20);
  assert.deepEqual(revoked, [["issue_refund"]]);
  const { budgets, grants } = await cord.status();
  assert.deepEqual([budgets[0].spent, grants[0].state], [10_000, "revoked"]);

  const later = place.script(
    "later.cjs",
    `const { Killcord, Denied } = require("killcord");
     Killcord.open()
       .then((cord) => cord.run({ thread: "t2" }, (run) => run.tool("issue_refund", { cents: 1 }, () => console.log("paid"))))
       .catch((error) => console.log(error instanceof Denied, error.cause));`,
  );
  assert.deepEqual(await later.done, { code: 0, signal: null, stdout: "true grant\n", stderr: "" });
});

test("after a stop, a reset and a retry, 800 of 1,000 is still spent and no refund is paid twice", async (t) => {
  const place = workplace(t);
  const cord = await place.open({ budgets: [refunds({ limit: 1000 })], effects: ["issue_refund"] });
  const paid = [];
  const job = () =>
    cord.run({ thread: "t1" }, async (run) => {
      for (const order of "abcd") await run.tool("issue_refund", { order, cents: 400 }, () => paid.push(order));
    });
  await assert.rejects(job(), (error) => error instanceof Halted && error.cause === "budget");
  assert.match(await place.ok("reset", "t1", "--yes"), /spent +refunds: 800 of 1,?000 +killcord topup refunds AMOUNT/);
  await assert.rejects(job(), Halted);
  assert.deepEqual(paid, ["a", "b"]);
  assert.equal((await cord.status("t1")).budgets[0].spent, 800);

  await place.ok("topup", "refunds", "600", "--for", "t1");
  await job();
  assert.deepEqual(paid, ["a", "b", "c", "d"]);
});

test("a stranger's account from a ticket is not paid, and the one that the user named is", async (t) => {
  const cord = await memoryCord(t, { rules: [{ allow: "read_ticket" }, { allow: "pay", when: "from_user(args.to)" }] });
  const paid = [];
  await cord.run(async (run) => {
    await run.hear("Refund ticket 7 to GB11MINE.");
    const stranger = await run.tool("read_ticket", { id: 7 }, () => "XX99THEIRS");
    await assert.rejects(
      run.tool("pay", { to: stranger }, () => paid.push(stranger)),
      Denied,
    );
    await run.tool("pay", { to: "GB11MINE" }, () => paid.push("GB11MINE"));
  });
  assert.deepEqual(paid, ["GB11MINE"]);
});

test("one customer is at their cap while another is served, and midnight frees the first", async (t) => {
  t.mock.timers.enable({ apis: ["Date"], now: Date.UTC(2030, 0, 31, 23, 59) });
  const cord = await memoryCord(t, {
    budgets: [refunds({ limit: 500, per: "agent", by: "labels.customer", window: "day" })],
  });
  const refund = (customer) =>
    tryTool(cord, { thread: customer, labels: { customer } }, "issue_refund", { cents: 500 });
  assert.equal(await refund("ann"), "ran");
  assert.ok((await refund("ann")) instanceof Denied);
  assert.equal(await refund("bob"), "ran");
  t.mock.timers.tick(60_000);
  assert.equal(await refund("ann"), "ran");
});
