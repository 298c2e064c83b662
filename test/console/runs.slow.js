import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { NotRun } from "killcord";
import { noChromium } from "../support/browser.js";
import { scratch } from "../support/environment.js";
import { execute, openGate } from "../support/internals.js";
import { CLI, killcord, startNode } from "../support/processes.js";
import { until } from "../support/until.js";
import { button, faultsByAxe, link, setStage, shows, visit } from "./stage.js";

const HOUR = 3_600_000;

test("the run pages, in Chromium", { skip: noChromium }, async (t) => {
  const { server, faults, signedIn } = await setStage(t);
  const { ledger } = server;
  const page = await signedIn("operator:ada", "/runs");
  const runOf = async (target) => (await ledger.runs({ target })).at(-1);
  const region = (name) => page.getByRole("region", { name, exact: true });
  const costs = (cost) =>
    page
      .locator(".facts > div", { hasText: `Cost${cost}` })
      .first()
      .waitFor();
  const audit = async () => assert.deepEqual(await faultsByAxe(page), []);
  const supervise = (env, cwd, agent, ...args) =>
    startNode(t, [CLI, "run", "--agent", agent, "--", process.execPath, ...args], { env, cwd }).done;

  async function start(agent, keys, options) {
    const gate = await openGate({ policy: { version: 1, agent, rules: [{ allow: "*" }], ...keys }, ledger });
    t.after(() => gate.close());
    return gate.startRun({ door: "api", ...options });
  }
  const call = (run, name, args = {}, work = () => "Nothing.") =>
    run.perform({ scope: "tool", name, args }, work).catch((error) => error.name);

  const program = fileURLToPath(new URL("delegating-agent.js", import.meta.url));
  const { code, stdout, stderr } = await supervise(await server.envOf("agent:lead"), scratch(t), "lead", program);
  assert.deepEqual([code, stdout], [0, "Halted\n"], stderr);

  await t.test("a sub-agent counts in the list and the header, and the step that called it links to it", async () => {
    const lead = await runOf("thread:delegates");
    await page.getByRole("link", { name: /^lead delegates .* \$0\.258 · 1 child run/ }).click();
    await costs("$0.258");
    await page.getByRole("button", { name: /^tool research .* \$0\.24$/ }).click();
    await audit();
    await page.getByRole("complementary", { name: "Step" }).getByRole("link", { name: /^lead/ }).click();
    await costs("$0.24");
    await link(page, lead.id).click();
    await shows(page, "Runs that this step started");
    await visit(page, `/runs/${lead.root}`);
    await costs("$0.267");
    await link(page, "Summary").click();
    await page.getByRole("img", { name: "Spend over time, up to $0.267." }).locator("canvas").waitFor();
  });

  await t.test("Why names the call that set the latch, also for a later run on the thread", async () => {
    const halted = await runOf("thread:halts");
    await visit(page, `/runs/${halted.id}`);
    await link(region("The call that caused the stop"), "delete_account").waitFor();
    const later = await start("lead", {}, { thread: "halts" });
    assert.equal(await call(later, "wire"), "Halted");
    await later.end("halted");
    await visit(page, `/runs/${later.id}`);
    await shows(region("The call that caused the stop"), `in the run ${halted.id}`);
    await link(page, "delete_account").click();
    await page.getByRole("complementary", { name: "Step" }).getByRole("heading", { name: "delete_account" }).waitFor();
  });

  await t.test("a budget's curve counts what child runs took", async () => {
    const budgets = [
      { id: "pings", calls: 3, tools: "ping", per: "run" },
      { id: "moves", steps: 3, per: "run" },
    ];
    const parent = await start("pinger", { budgets });
    await call(parent, "ping", { n: 1 });
    const child = await start("pinger", { budgets }, { parent });
    for (const n of [2, 3]) await call(child, "ping", { n });
    await child.end("completed");
    assert.equal(await call(parent, "ping", { n: 4 }), "Halted");
    await parent.end("halted");
    await visit(page, `/runs/${parent.id}`);
    await page.getByRole("img", { name: /^This run and its child runs used 3 of the budget pings\./ }).waitFor();
    await link(region("The call that caused the stop"), "ping").waitFor();
    const { points } = await server.ok("viewer", "GET", `runs/${parent.id}/charges?budget=moves`);
    assert.equal(points.at(-1).amount, (await ledger.totals({ target: `run:${parent.id}`, budget: "moves" }))[0].spent);
  });

  await t.test("the time filter finds a run that began long ago and was halted just now", async () => {
    const [old, over] = [await start("slow", {}, { thread: "old" }), await start("slow", {}, { thread: "over" })];
    await over.end("completed");
    await server.store.transact("operator", function* () {
      yield* execute(`UPDATE runs SET started = started - ${HOUR}, active = active - ${HOUR} WHERE agent = 'slow'`);
      yield* execute(`UPDATE runs SET ended = ended - ${HOUR} WHERE id = ?`, over.id);
    });
    await visit(page, "/runs?agent=slow");
    await page.getByRole("link", { name: /^slow over/ }).waitFor();
    await page.getByLabel("Time").selectOption("5m");
    await page.getByRole("link", { name: /^slow over/ }).waitFor({ state: "detached" });
    await page.getByRole("link", { name: /^slow old running/ }).waitFor();
    await old.trip("stop", { cause: "timeout", reason: "It took too long." });
    await old.end("halted");
    await page.getByRole("link", { name: /^slow old halted/ }).waitFor();
    const first = await server.ok("viewer", "GET", "runs?agent=slow&byEnd=true&limit=1");
    const second = await server.ok("viewer", "GET", `runs?agent=slow&byEnd=true&cursor=${first.next}`);
    assert.deepEqual(
      [...first.items, ...second.items].map(({ id }) => id),
      [old.id, over.id],
    );
  });

  await t.test("a summary shows nudges, held calls, a subscription, and an effect to settle", async () => {
    const parent = await start("mailer", {}, { door: "supervisor" });
    await parent.note("login", { dollars: "at list prices: the client has its own login" }, { merge: true });
    const run = await start("mailer", { effects: ["send"] }, { parent });
    const usage = { inputTokens: 1e6, outputTokens: 0 };
    const { ticket } = await parent.admit({ scope: "model", name: "gpt-4o", estimate: usage });
    await parent.settle(ticket, { status: "ok", usage, estimated: true });
    await run.note("ask", { tool: "Bash", rule: "guard", reason: "It would delete uncommitted work." });
    await call(run, "send", {}, () => Promise.reject(new Error("It timed out.")));
    for (let turn = 0; turn < 30 && !run.halted; turn++) await call(run, "search");
    await run.end("halted");
    await parent.end("halted", { cause: "loop", rule: run.halted.rule, reason: run.halted.reason });

    await visit(page, `/runs/${parent.id}`);
    await costs("about $2.50");
    await shows(page, "The client used a subscription");
    await link(page.locator(".side-by-side"), "search").nth(2).waitFor();
    await link(page, "Summary").click();
    await shows(region("Loop findings"), "Nudge by the detector");
    await shows(region("Calls held for approval"), "It would delete uncommitted work.");
    await audit();
    await button(page, "It did not run…").click();
    await page.getByLabel("Reason").fill("The outbox is empty.");
    await button(page, "Record").click();
    await page.getByText("did not run", { exact: true }).waitFor();
    assert.equal((await ledger.effects({ target: `run:${run.id}` }))[0].state, "not-run");

    await visit(page, "/spend?agent=mailer");
    await shows(page, "$2.50 of the cost is the list price of calls on a subscription");
    await region("Halted runs").getByRole("listitem").filter({ hasText: "in a loop" }).getByText("1 run").waitFor();
    await audit();
  });

  await t.test("a run shows a call that did not run, a budget's condition, its framework and its labels", async () => {
    const budgets = [{ id: "free", calls: 9, when: 'labels.plan == "free"', per: "run" }];
    const options = { door: "pydantic-ai", thread: "trial", labels: { plan: "free" } };
    const run = await start("shop", { budgets, capture: true }, options);
    await call(run, "charge", {}, () => Promise.reject(new NotRun("The card was declined.")));
    await call(run, "lookup");
    await run.end("completed");
    await (await start("shop", {}, { thread: "paid", labels: { plan: "pro" } })).end("completed");

    await visit(page, `/runs/${run.id}`);
    await page.getByRole("button", { name: /^tool charge did not run/ }).click();
    await shows(page.getByRole("complementary", { name: "Step" }), "The card was declined.");
    assert.doesNotMatch(await page.getByRole("button", { name: /^tool lookup/ }).innerText(), /did not run/);
    await link(page, "Budgets and details").click();
    await shows(page, 'counted only when labels.plan == "free"');
    await shows(page, "Pydantic AI");
    await page.getByRole("link", { name: /^shop paid/ }).waitFor();
    await link(page, "plan=free").click();
    await page.getByRole("link", { name: /^shop paid/ }).waitFor({ state: "detached" });
    await page.getByRole("link", { name: /^shop trial/ }).waitFor();
  });

  /** A supervised command that spoils one file and makes another. */
  async function spoil(agent, env) {
    const folder = scratch(t);
    writeFileSync(join(folder, "work.txt"), "mine");
    const script = "fs.writeFileSync('work.txt', 'spoilt'); fs.writeFileSync('junk', ''); setTimeout(() => {}, 90_000)";
    const done = supervise(env, folder, agent, "-e", script);
    await until("it has written", () => existsSync(join(folder, "junk")));
    const { id } = await runOf(`agent:${agent}`);
    await visit(page, `/runs/${id}`);
    const files = () => [readFileSync(join(folder, "work.txt"), "utf8"), existsSync(join(folder, "junk"))];
    return { id, done, folder, files };
  }

  await t.test("a rollback shows who made it and when after a reload, and is undone there", async () => {
    const { done, files } = await spoil("near", {
      ...(await server.envOf("agent:near")),
      KILLCORD_HOME: server.env.KILLCORD_HOME,
    });
    await button(page, "Kill").click();
    await done;
    await shows(page, "An operator stopped the run");
    await link(page, "Processes and files").click();
    await page.getByText("Rollback options").click();
    await page.getByLabel("Only these paths").fill(" work.txt\n");
    await button(page, "Roll back…").click();
    await button(page, "Roll back 1 path").click();
    await shows(page, "Rolled back run");
    assert.deepEqual(files(), ["mine", true]);
    await page.reload();
    await shows(region("Rollbacks"), /^ada, .*\d:\d\d.*: Rolled back its files\./);
    await audit();
    await button(page, "Undo…").click();
    await button(page, "Undo the rollback of 1 path").click();
    await shows(region("Rollbacks"), "No rollback is in effect");
    await shows(page, "Undid the rollback of run");
    assert.deepEqual([files(), await button(page, "Undo…").count()], [["spoilt", true], 0]);
  });

  await t.test("a supervisor with a home of its own kills and rolls back on the console's order", async () => {
    const env = await server.envOf("agent:far");
    const { id, done, folder, files } = await spoil("far", env);
    await button(page, "Kill and roll back…").click();
    await button(page, "Kill and roll back").click();
    assert.equal((await done).code, 3);
    assert.deepEqual(files(), ["mine", false]);
    assert.ok(!existsSync(join(env.KILLCORD_HOME, "ledger.db")));
    await page.reload();
    await shows(region("Rollbacks"), /^ada, .*: Rolled back its files after the kill\. 1 restored, 1 removed/);
    const undo = await region("Rollbacks").locator(".command code").textContent();
    assert.equal(undo, `killcord rollback ${id} --undo`);
    assert.equal((await killcord(t, undo.split(" ").slice(1), { env, cwd: folder })).code, 0);
    assert.deepEqual(files(), ["spoilt", true]);
    await shows(region("Rollbacks"), "No rollback is in effect");
  });

  assert.deepEqual(faults, []);
});
