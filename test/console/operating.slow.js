// What an operator changes in the console: budgets, keys and policies.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { noChromium } from "../support/browser.js";
import { all, openGate } from "../support/internals.js";
import { until } from "../support/until.js";
import { button, faultsByAxe, link, loseAnswer, setStage, shows, visit } from "./stage.js";

const DAY = 86_400_000;
const rulesOf = (...rules) => `version: 1\nrules:\n${rules.map((rule) => `  - ${rule}\n`).join("")}`;

test("operating a fleet from the console", { skip: noChromium }, async (t) => {
  const { server, faults, signedIn } = await setStage(t);
  const { ledger, keyring } = server;
  const page = await signedIn("admin:ada", "/");
  const dialog = page.getByRole("dialog");
  const secrets = page.getByRole("region", { name: "New secrets" });
  const audit = async () => faults.push(...(await faultsByAxe(page)));
  const keysOf = async (name) => (await keyring.list({})).filter((key) => key.name === name);
  const inRow = (id, name) => button(page.getByRole("row").filter({ has: page.getByText(id, { exact: true }) }), name);
  const post = (key, path, body) =>
    fetch(`${server.url}/api/v1/${path}`, {
      method: "POST",
      headers: { authorization: `Bearer ${key}` },
      body: JSON.stringify(body),
    });

  async function submit(verb, fields = {}) {
    for (const [label, value] of Object.entries(fields)) await dialog.getByLabel(label).fill(value);
    await button(dialog, verb).click();
  }
  const closed = () => dialog.waitFor({ state: "detached" });
  async function takeSecret() {
    const [secret] = /kc[ao]_\S+/.exec(await secrets.locator("code").first().textContent());
    await button(secrets, "Dismiss").first().click();
    return secret;
  }
  const holderOf = (secret) => keyring.holderOf(secret, "key");
  async function runOf(agent, policy) {
    const gate = await openGate({ policy: { agent, rules: [{ allow: "*" }], loops: "off", ...policy }, ledger });
    t.after(() => gate.close());
    const run = await gate.startRun({ door: "api" });
    return { run, call: (name, args, result = "ok") => run.perform({ scope: "tool", name, args }, () => result) };
  }

  const shop = await runOf("shop", { capture: true, budgets: [{ id: "many", calls: 100, per: "agent" }] });
  await shop.call("lookup", { id: 1 }, "Her card is 4111 1111 1111 1111.");
  await shop.call("lookup", { id: 2 }, "Nothing private.");
  await shop.call("issue_refund", { amount: 5 });
  await shop.call("issue_refund", { cents: 500 });
  await shop.run.end("completed");

  await t.test("a top-up is made once after a lost answer, and after a double click", async () => {
    const limit = async () => (await ledger.totals({ budget: "many" }))[0].limit;
    await visit(page, "/?agent=shop");
    await button(page, "Top up…").click();
    await submit("Top up", { "By how much": "1,50", Reason: "Busy." });
    await shows(dialog, "Give an amount above zero, such as 1000.");
    await loseAnswer(page, "ledger/topup");
    await submit("Top up", { "By how much": "1,000" });
    await shows(dialog, "You can safely try again");
    await submit("Top up", { Reason: "Busy, and no answer came." });
    await closed();
    assert.equal(await limit(), 1100);

    await button(page, "Top up…").click();
    await dialog.getByLabel("By how much").fill("1,000");
    await dialog.getByLabel("Reason").fill("Busy.");
    const answers = [];
    page.on("response", (response) => response.url().endsWith("/topup") && answers.push(response.status()));
    await button(dialog, "Top up").evaluate((button) => [button.click(), button.click()]);
    await until("both clicks are answered", () => answers.length === 2);
    assert.deepEqual([answers, await limit()], [[200, 200], 2100]);

    await closed();
    await loseAnswer(page, "ledger/topup");
    await button(page, "Top up…").click();
    await submit("Top up", { "By how much": "5", Reason: "Busy." });
    await shows(dialog, "You can safely try again");
    await submit("Cancel");
    // The same top-up, asked for afresh much later, is another one.
    await page.evaluate(() => {
      const { now } = Date;
      Date.now = () => now() + 3_600_000;
    });
    await button(page, "Top up…").click();
    await submit("Top up", { "By how much": "5", Reason: "Busy." });
    await closed();
    assert.equal(await limit(), 2110);
    await page.reload();
  });

  await t.test("copies of a request make one key and get one secret, which the ledger does not hold", async () => {
    const token = await server.keyOf("admin:ada");
    const request = { name: "twin", role: "agent", receipt: "r1" };
    const copies = await Promise.all([1, 2, 3, 4].map(async () => (await post(token, "keys", request)).json()));
    const [{ key, id }] = copies;
    assert.deepEqual(copies, Array(4).fill(copies[0]));
    assert.deepEqual([(await holderOf(key)).id, (await keysOf("twin")).length], [id, 1]);
    for (const table of ["receipts", "keys", "events"]) {
      const rows = JSON.stringify(await server.store.transact("read", () => all(`SELECT * FROM ${table}`)));
      assert.ok(rows.includes(id) && !rows.includes(key.slice(4)) && !rows.includes(token.slice(4)), table);
    }
    const second = await keyring.add({ role: "admin", name: "ada", by: "setup" });
    const refused = await post(second.key, "keys", request);
    assert.deepEqual([refused.status, (await keysOf("twin")).length], [409, 1]);
    assert.match((await refused.json()).error.message, /Only the session or token that asked/);
  });

  await t.test("a blank name and an expiry of 0 get a sentence that says what to fix", async () => {
    await visit(page, "/settings/agents");
    await button(page, "Add an agent…").click();
    for (const [Name, expires, sentence] of [
      ["  ", "", "Type a name. It cannot be blank."],
      ["far", "0", "The expiry must be above 0, such as 90d."],
      ["far", "30", "Add a unit to 30, as in 30m, 30h or 30d."],
      ["far", "9999999w", 'The field "expires" must be at most'],
    ]) {
      await submit("Add", { Name, "Expires in": expires });
      await shows(dialog, sentence);
    }
    await loseAnswer(page, "keys");
    await submit("Add", { "Expires in": "90d" });
    await shows(dialog, "You can safely try again");
    await submit("Add");
    assert.deepEqual([(await holderOf(await takeSecret())).name, (await keysOf("far")).length], ["far", 1]);
  });

  await t.test("a secret stays in view far down a list, and a second rotation keeps the first lifetime", async () => {
    const [{ id }] = await keysOf("far");
    for (let n = 0; n < 30; n++) await keyring.add({ role: "agent", name: `filler-${n}`, by: "setup" });
    await page.getByRole("row", { name: /^filler-29/ }).waitFor();
    for (const shown of [1, 2]) {
      await inRow(id, "Rotate…").click();
      await submit("Rotate");
      await closed();
      assert.equal(await secrets.getByRole("status").count(), shown);
    }
    assert.ok(await page.locator("main").evaluate((main) => main.scrollTop > 0));
    const { y, height } = await secrets.locator("code").first().boundingBox();
    assert.ok(y > 0 && y + height < page.viewportSize().height);
    await link(page, "Policies").click();
    await audit();
    const lifetimes = (await keysOf("far")).slice(0, 2).map(({ at, expires }) => expires - at);
    assert.deepEqual(lifetimes, [90 * DAY, 90 * DAY]);
    for (const _ of [1, 2]) assert.equal((await holderOf(await takeSecret())).name, "far");
    await secrets.waitFor({ state: "detached" });
  });

  await t.test(
    "an agent whose key has ended shows as locked out, also when only one process has that key",
    async () => {
      const { run } = await runOf("worker");
      const [first, second] = await Promise.all(
        [1, 2].map(() => keyring.add({ role: "agent", name: "worker", by: "bo" })),
      );
      const row = page.getByRole("row", { name: /^worker/ });
      async function revoke({ id }, warning) {
        await visit(page, "/settings/agents");
        await inRow(id, "Revoke…").click();
        await shows(dialog, warning);
        await submit("Revoke", { Reason: "It leaked." });
        await closed();
        await visit(page, "/?agent=worker");
      }
      await revoke(first, "worker keeps 1 other key.");
      await row.getByText("connected").waitFor();
      assert.equal((await holderOf(second.key)).ended, undefined);
      assert.equal((await post(first.key, "ledger/pulse", { pulses: [] })).status, 401);
      await row.getByText("partly locked out").waitFor();
      await revoke(second, "worker has no other key.");
      await row.getByText("locked out", { exact: true }).waitFor();
      await shows(page, "This agent has no other key, so the server refuses all its calls.");
      assert.equal(await row.getByText("connected").count(), 0);
      await run.end("completed");
    },
  );

  const yaml = page.getByRole("textbox", { name: "YAML" });

  await t.test("a budget's limit shows its unit, and its form keeps the keys that it has no field for", async () => {
    const text = "version: 1\nloops:\n  judge: { provider: ollama, model: m }\nbudgets:\n  - usd: 20\n    warn: 0.5\n";
    await ledger.publish({ name: "cap", text, by: "setup" });
    await visit(page, "/publish?edit=cap");
    assert.equal(await page.getByLabel("Limit, in dollars").inputValue(), "20");
    await page.getByLabel("Count", { exact: true }).selectOption("time");
    await page.getByLabel("Limit, in seconds").waitFor();
    await shows(page, "That is 20s.");
    await page.getByLabel("Count", { exact: true }).selectOption("calls");
    await page.getByLabel("Limit, in calls").fill("1,000");
    await page.getByLabel("Count only when").fill('labels.plan == "free"');
    await page.getByLabel("Separate totals by").fill("labels.user");
    await audit();
    await button(page, "Try it").click();
    await loseAnswer(page, "ledger/publish");
    await button(page, "Publish").click();
    await shows(page, "You can safely try again");
    await shows(page, "The texts are the same.");
    await button(page, "Publish").click();
    await page.getByRole("heading", { name: "Version 2" }).waitFor();
    const budget = 'calls: 1000\n    warn: 0.5\n    when: labels.plan == "free"\n    by: labels.user\n';
    assert.equal((await ledger.policyVersions({ name: "cap" }))[0].text, text.replace(/usd.*/s, budget));
    assert.equal(await page.getByText("Your drafts").count(), 0);
  });

  await t.test("a draft is kept through other pages, a reload and a new sign-in, until it is discarded", async () => {
    await visit(page, "/publish?edit=cap");
    await page.getByLabel("Limit, in calls").fill("77");
    await link(page, "Runs").click();
    await page.goBack();
    await shows(yaml, "calls: 77");
    await visit(page, "/graph?agent=shop");
    await page.getByLabel("Assign a policy").selectOption("cap");
    await visit(page, "/settings/account");
    // Until the new page has loaded, the old one may show a form too.
    await Promise.all([page.waitForEvent("load"), button(page, "Sign out").click()]);
    await page.getByLabel("Your token").fill(await server.keyOf("admin:ada"));
    await page.keyboard.press("Enter");
    await link(page, "Policies").waitFor();
    await visit(page, "/graph?agent=shop");
    await shows(page, "These changes are not applied yet.");
    await button(page, "Remove cap").waitFor();
    await link(page, "Policies").click();
    await page.getByRole("link", { name: /^cap draft from version 2/ }).click();
    await shows(yaml, "calls: 77");
    await button(page, "Discard…").click();
    await submit("Discard");
    await shows(yaml, "calls: 1000");
    assert.equal(await page.getByLabel("Limit, in calls").inputValue(), "1000");
  });

  await t.test("Restore and Group stay open when someone else is quicker, and undo nothing unasked", async () => {
    const cap = async () => (await ledger.policies({ name: "cap" }))[0];
    await visit(page, "/policies/cap?version=1");
    await button(page, "Restore…").click();
    await dialog.getByLabel("Reason").fill("It was better.");
    await ledger.publish({ name: "cap", text: rulesOf("deny: theirs"), by: "bo" });
    await shows(dialog, "bo has just published version 3.");
    await submit("Restore");
    await shows(dialog, "is at version 3, by bo");
    await audit();
    assert.equal((await cap()).version, 3);
    await dialog.getByLabel("Replace that change").check();
    await submit("Restore");
    await closed();
    assert.equal((await cap()).version, 4);

    await button(page, "Group…").click();
    await ledger.publish({ name: "cap", group: "theirs", by: "bo" });
    await submit("Move", { Group: "mine" });
    await shows(dialog, "It is now in the group theirs, and your change was not made.");
    assert.equal((await cap()).group, "theirs");
    await dialog.getByLabel("Replace that change").check();
    await submit("Move");
    await shows(page, "in the group mine");
  });

  await t.test("whoever moved a policy first is told, on any page, that someone else has moved it again", async () => {
    const news = page.getByRole("region", { name: "Changes after yours" });
    await news.waitFor({ state: "detached" });
    await link(page, "Runs").click();
    await ledger.publish({ name: "cap", group: "theirs", by: "bo" });
    await shows(news, "bo changed the policy cap after you did. The policy cap is in the group theirs.");
    await page.reload();
    await news.waitFor();
    await audit();
    await button(news, "Dismiss").click();
    await news.waitFor({ state: "detached" });
  });

  await t.test(
    "a draft is tried on past results and missing fields, and says why a judge gave no answer",
    async (t) => {
      let asked = 0;
      const judge = createServer((request, response) => {
        asked++;
        if (request.url.startsWith("/fails")) response.writeHead(500).end();
      }).listen(0, "127.0.0.1");
      t.after(() => judge.close().closeAllConnections());
      await once(judge, "listening");
      async function tryOnPast(rule, ...expected) {
        await visit(page, "/publish?template=field");
        await yaml.press("ControlOrMeta+a");
        await yaml.press("Backspace");
        await page.keyboard.insertText(rulesOf(rule));
        await button(page, "Try it").click();
        await button(page, "Try on past runs").click();
        for (const text of expected) await shows(page.getByRole("status"), text);
      }
      await tryOnPast("mask: lookup", "1 of 4 actions", "result of lookup", /allow → mask/);
      await tryOnPast("{ deny: issue_refund, when: args.cents > 1000 }", "1 of 4 actions", /args\.cents is missing/);

      const rule = "{ deny: '*', id: rude, timeout: TIME, judge: { provider: openai, model: m, question: 'Rude?' } }";
      server.env.JUDGE_BASE_URL = `http://127.0.0.1:${judge.address().port}/fails`;
      await tryOnPast(
        rule.replace("TIME", "50s"),
        "cannot tell what would have happened to 4 of 4 actions",
        /4 actions: The rule draft\/rude has a judge that failed .*HTTP 500/,
      );
      await audit();
      server.env.JUDGE_BASE_URL = `http://127.0.0.1:${judge.address().port}/hangs`;
      asked = 0;
      await tryOnPast(rule.replace("TIME", "300ms"), /4 actions: .* no answer came within 300ms/);
      assert.ok(asked <= 1);
      await button(page, "Try the sample").click();
      await shows(page, /did not run because the rule draft\/rude could not be checked: no answer came/);

      await tryOnPast("{ deny: lookup, when: labels.plan == 'free' }");
      await page.getByLabel("Labels, as JSON").fill('{"plan": "free"}');
      await page.getByLabel("Action's name").fill("lookup");
      await button(page, "Try the sample").click();
      await shows(page, /^draft\/\S+: matched$/);

      await page.getByLabel("Policy's name").fill("  ");
      await button(page, "Publish").click();
      await shows(page, "Type a name for the policy.");
    },
  );

  await t.test("whoever rotates their own token with no grace sees the new one and stays signed in", async () => {
    const old = await server.keyOf("admin:ada");
    const { id } = await holderOf(old);
    const elsewhere = await keyring.signIn(old);
    await visit(page, "/settings/operators");
    await inRow(id, "Rotate…").click();
    await loseAnswer(page, "keys/*/rotate");
    await submit("Rotate", { "The old token works for": "" });
    await page.getByRole("row").filter({ hasText: "replaced by" }).filter({ hasText: "expired" }).waitFor();
    await submit("Rotate");
    const { name, role } = await holderOf(await takeSecret());
    assert.deepEqual([name, role], ["ada", "admin"]);
    assert.deepEqual(
      [await holderOf(old), await keyring.holderOf(elsewhere.secret, "session")],
      [undefined, undefined],
    );
    await page.reload();
    await button(page, "Add an operator…").waitFor();
  });

  assert.deepEqual(faults, []);
});
