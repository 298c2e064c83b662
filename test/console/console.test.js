import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { noChromium } from "../support/browser.js";
import { scratch } from "../support/environment.js";
import { linkTo, openGate } from "../support/internals.js";
import { CLI, startNode } from "../support/processes.js";
import { until } from "../support/until.js";
import { button, faultsByAxe, link, MARKUP, PHONE, setStage, shows, startAgent, visit } from "./stage.js";

test("the console, in Chromium", { skip: noChromium }, async (t) => {
  const { server, faults, newPage, signedIn } = await setStage(t);
  const { ledger } = server;
  const page = await newPage();
  const runOf = (target) => until(`${target} has a run`, async () => (await ledger.runs({ target }))[0]);
  const waiting = () => until("a review waits", async () => (await ledger.reviews({ state: "pending" }))[0]);
  const audits = [];
  const audit = async (of = page) => audits.push(...(await faultsByAxe(of)));

  await t.test("a link signs in, and an empty fleet says how to connect an agent", async () => {
    await page.goto("/");
    await page.getByLabel("Your token").fill("kco_wrong");
    await button(page, "Sign in").click();
    await shows(page, "That is no operator's token");
    await audit();
    await page.goto(linkTo(server.url, (await server.keyring.link({ role: "admin", name: "ada" })).secret));
    await shows(page, "Connect your first agent");
    await shows(page, `KILLCORD_URL=${server.url}`);
    assert.equal(page.url(), `${server.url}/`);
  });

  await t.test("another server on this host is sent the cookie, and cannot sign in with it", async (t) => {
    const other = createServer((request, response) => response.end(request.headers.cookie)).listen(0, "127.0.0.1");
    t.after(() => other.close());
    await once(other, "listening");
    const cookie = await (await page.request.get(`http://127.0.0.1:${other.address().port}/api/users`)).text();
    assert.match(cookie, /^killcord/);
    assert.equal((await server.request(undefined, "GET", "session", undefined, { cookie })).status, 401);
  });

  const agent = await startAgent(t, server);
  await agent.do({ thread: "refund", calls: [["refund", { cents: 70_000 }]] });
  const review = await waiting();

  await t.test("a viewer can neither stop, approve, publish nor assign", async () => {
    const viewer = await signedIn("viewer", `/reviews/${review.id}`);
    for (const name of ["Stop all", "Approve", "Reject"]) assert.ok(await button(viewer, name).isDisabled(), name);
    await shows(viewer, "A viewer cannot stop");
    await viewer.keyboard.press("a");
    await visit(viewer, "/?agent=support");
    for (const name of ["Pause", "Stop", "Kill"]) assert.ok(await button(viewer, name).isDisabled(), name);
    await visit(viewer, "/publish?template=field&step=3");
    await shows(viewer, "+version: 1");
    assert.ok(await button(viewer, "Publish").isDisabled());
    await ledger.publish({ name: "spare", text: "version: 1\nrules:\n  - deny: nothing\n", by: "setup" });
    await visit(viewer, "/graph?agent=support&node=tools");
    assert.ok(await viewer.getByLabel("Assign a policy").isDisabled());

    const acts = {
      latch: { target: "all", level: "stop" },
      decide: { id: review.id, approve: true },
      publish: { name: "mine", text: "version: 1\n" },
      assign: { agent: "support", policies: [{ policy: "spare" }] },
    };
    for (const [name, body] of Object.entries(acts)) {
      const send = async ([url, body]) => {
        const headers = { "x-killcord-proof": localStorage.getItem("killcord-proof") };
        return (await fetch(url, { method: "POST", body, headers })).status;
      };
      assert.equal(await viewer.evaluate(send, [`/api/v1/ledger/${name}`, JSON.stringify(body)]), 403, name);
    }
    await viewer.close();
    assert.deepEqual(await ledger.latches({}), []);
    assert.equal((await waiting()).id, review.id);
  });

  const ticking = agent.start({ thread: "ticking", calls: [["tick", {}]], endless: true });

  await t.test("the graph lights the node that runs", async () => {
    await until("it ticks", () => agent.ran("tick").length > 0);
    await link(page, "Graph").click();
    await page.getByRole("button", { name: /^model running/ }).waitFor();
  });

  await t.test("one click stops every agent, and the page says which runs have confirmed it", async () => {
    const gate = await openGate({ policy: { version: 1, agent: "deaf" }, ledger: await server.connect("agent:deaf") });
    const deaf = await gate.startRun({ door: "api" });
    await button(page, "Stop all").click();
    assert.equal((await ticking()).error, "Halted");
    const ticks = agent.ran("tick").length;
    await shows(page, "1 of 2 runs confirmed the stop. 1 not confirmed.");
    await page.getByRole("listitem").filter({ hasText: "not confirmed" }).filter({ hasText: deaf.id }).waitFor();
    assert.equal((await agent.do({ thread: "later", calls: [["tick", {}]] })).error, "Halted");
    await deaf.end("halted");
    await gate.close();
    await shows(page, "2 of 2 runs confirmed the stop.");
    assert.equal(agent.ran("tick").length, ticks);
  });

  await t.test("a reset needs a reason, and goes on the record", async () => {
    await link(page, "Fleet").click();
    await link(page, "support").click();
    await button(page, "Reset all…").click();
    await button(page, "Reset").click();
    await page.locator("dialog input:invalid").waitFor();
    await audit();
    assert.equal((await ledger.latches({ target: "all" })).length, 1);
    await page.getByLabel("Reason").fill("A false alarm.");
    await button(page, "Reset").click();
    await shows(page, "Stop all is on", { state: "detached" });
    await visit(page, "/settings/acts");
    await page.getByRole("row", { name: /ada reset all A false alarm/ }).waitFor();
  });

  await t.test(
    "a command that fell silent before the stop is named through a kill and a reset, until dismissed",
    async () => {
      const gate = await openGate({ policy: { version: 1, agent: "far" }, ledger: await server.connect("agent:far") });
      const process = { host: MARKUP, space: "far", pid: 7, started: "1" };
      const far = await gate.startRun({ door: "supervisor", process, lease: 1 });
      await far.leave();
      await until("it is lost", async () => (await runOf("agent:far")).state === "lost");
      const named = page
        .getByRole("listitem")
        .filter({ hasText: "no contact, may still be running" })
        .filter({ hasText: far.id });
      await link(page, "Fleet").click();
      await button(page, "Stop all").click();
      await shows(page, "0 of 1 run confirmed the stop. 1 not confirmed.");
      await button(page, "Kill all").click();
      await shows(page, "Changed to a kill");
      await page.getByRole("row", { name: /^far .*stop requested/ }).waitFor();
      await named.getByText(MARKUP).waitFor();
      await audit();
      await ledger.reset({ target: "all", by: "setup" });
      await shows(page, "Runs that may still be running");
      // The banner lists the run too, and is read by another request.
      await shows(page, "Stop all is on", { state: "detached" });
      await audit();
      await button(named, "Dismiss…").click();
      await page.getByLabel("Reason").fill("Its machine is off.");
      await button(page, "Dismiss").click();
      await shows(page, "Runs that may still be running", { state: "detached" });
      await visit(page, "/settings/acts");
      await page.getByRole("row", { name: /ada dismiss .* Its machine is off/ }).waitFor();
    },
  );

  await t.test("a review is approved on a phone, from its link, and the call runs once", async () => {
    const phone = await signedIn("operator", `/reviews/${review.id}`, { viewport: PHONE, hasTouch: true });
    await shows(phone, '"cents": 70000');
    await phone.getByLabel("Note").fill("Checked the order.");
    assert.deepEqual(agent.ran("refund"), []);
    await button(phone, "Approve").tap();
    await shows(phone, "Approved. The call runs once");
    await agent.do({ thread: "refund", resume: true });
    await agent.do({ thread: "refund", resume: true });
    await shows(phone, "Approved. killcord allowed the call once.");
    assert.deepEqual(agent.ran("refund"), [{ cents: 70_000 }]);
    await phone.close();
  });

  await t.test("a review shows like decisions, and is rejected by keyboard with a note", async () => {
    const args = { cents: 90_000, to: "a\u202eb\u{e0101}", lines: Array(60).fill(0) };
    await agent.do({ thread: "second", calls: [["refund", args]] });
    await visit(page, "/reviews");
    await shows(page, "Choose a review");
    await page.keyboard.press("j");
    await shows(page, "Checked the order.");
    await shows(page, "a\\u202eb\\u{e0101}");
    await audit();
    // Neither of these approves: an A before the arguments' end is on screen, and an A in the middle of a word.
    const scrolled = await page.locator(".detail").evaluate((detail) => {
      const press = (...keys) => keys.map((key) => dispatchEvent(new KeyboardEvent("keydown", { key })));
      detail.scrollTo(0, 0);
      press("Escape", "a");
      const { scrollTop } = detail;
      detail.scrollTo(0, detail.scrollHeight);
      press(..."bar");
      return scrollTop;
    });
    assert.ok(scrolled > 0);
    await page.keyboard.press("n");
    await page.keyboard.type("far too\n dear");
    await page.keyboard.press("Escape");
    await page.keyboard.press("r");
    await shows(page, "Rejected. The call did not run.");
    assert.match((await agent.do({ thread: "second", resume: true })).results[0], /far too dear/);
    assert.equal(agent.ran("refund").length, 1);
    await visit(page, "/settings/memory");
    await page
      .getByRole("row", { name: /far too dear/ })
      .getByRole("button", { name: "Forget…" })
      .click();
    await page.getByLabel("Reason").fill("It was a one-off.");
    await button(page, "Forget").click();
    await shows(page, "far too dear", { state: "detached" });
    assert.equal((await ledger.examples({})).length, 1);
    await audit();
  });

  await t.test("a rule that is published in the wizard and assigned on the graph refuses the next action", async () => {
    const deploy = (thread, environment) => agent.do({ thread, calls: [["deploy", { environment }]] });
    await deploy("before", "live");
    await link(page, "Policies").click();
    await link(page, "New policy").click();
    await page.getByRole("link", { name: /^Field/ }).click();
    const yaml = page.getByRole("textbox", { name: "YAML" });
    await yaml.press("ControlOrMeta+a");
    await yaml.press("Backspace");
    await page.keyboard.insertText(
      'version: 1\nrules:\n  # Kept.\n  - deny: deploy\n    id: mine\n    when: args.environment == "test"\n',
    );
    await until("the form follows the YAML", async () => (await page.getByLabel("Value").inputValue()) === "test");
    await page.getByLabel("Value").fill("live");
    await shows(page, 'args.environment == "live"');
    await audit();
    await button(page, "Try it").click();
    await page.getByLabel("Arguments, as JSON").fill('{"environment":"live"}');
    await button(page, "Try the sample").click();
    await shows(page, "draft/mine: matched");
    await button(page, "Try on past runs").click();
    await shows(page, /^1 of \d+ actions/);
    await page.getByLabel("Policy's name").fill("not-live");
    await audit();
    await button(page, "Publish").click();
    await shows(page, "This policy is not assigned");
    assert.match(
      (await ledger.policyVersions({ name: "not-live" }))[0].text,
      /# Kept\.\n {2}- deny: deploy\n {4}id: mine/,
    );

    await ledger.mandate({
      name: "locked",
      text: "version: 1\nrules:\n  - deny: none\n",
      mandatory: "all",
      by: "setup",
    });
    await link(page, "Assign it on the graph").click();
    await page.getByRole("button", { name: /^tools/ }).click();
    await page.getByRole("listitem").filter({ hasText: "locked" }).filter({ hasText: "mandatory" }).waitFor();
    assert.equal(await button(page, "Remove locked").count(), 0);
    for (const policy of ["spare", "not-live"]) await page.getByLabel("Assign a policy").selectOption(policy);
    await button(page, "Move not-live up").click();
    await button(page, "Apply").click();
    await shows(page, "The changes are applied.");
    const bound = (await ledger.bindings({ agent: "support" })).map(({ policy, node }) => [policy, node]);
    assert.deepEqual(bound, [
      ["locked", undefined],
      ["not-live", "tools"],
      ["spare", "tools"],
    ]);

    assert.match((await deploy("after", "live")).results[0], /^Refused by killcord: deploy is not allowed/);
    await deploy("elsewhere", "staging");
    assert.deepEqual(agent.ran("deploy"), [{ environment: "live" }, { environment: "staging" }]);
    const { visits, refusals } = (await ledger.topology({ agent: "support" })).counts.find(
      ({ name }) => name === "tools",
    );
    assert.ok(refusals > 0);
    await page.getByRole("button", { name: `${visits} visits · ${refusals} refused` }).waitFor();
    await audit();
  });

  await t.test("two people who edit at once do not overwrite each other", async () => {
    await button(page, "Remove spare").click();
    await ledger.assign({ agent: "support", node: "tools", policies: [{ policy: "spare" }], by: "bo" });
    await button(page, "Apply").click();
    await shows(page, "is at revision 2, by bo");
    assert.deepEqual((await ledger.assignments({}))[0].policies, [{ policy: "spare" }]);

    await visit(page, "/policies/not-live");
    await link(page, "Edit").click();
    await page.getByLabel("Value").fill("mine");
    await button(page, "Try it").click();
    await ledger.publish({ name: "not-live", text: "version: 1\nrules:\n  - deny: theirs\n", by: "bo" });
    await shows(page, "Someone has published while you were editing: version 2, by bo.");
    await shows(page, "- - deny: theirs");
    assert.ok(await button(page, "Publish").isDisabled());
    await button(page, "Replace version 2").click();
    await button(page, "Publish").click();
    await page.getByRole("heading", { name: "Version 3" }).waitFor();
    await page.getByRole("heading", { name: "Changes" }).waitFor();
    await audit();
  });

  await t.test("each template writes a valid policy that its form reads back, and objects to its sample", async () => {
    await visit(page, "/publish");
    await page.getByRole("link", { name: /^Human review/ }).waitFor();
    const paths = await page.locator(".templates a").evaluateAll((links) => links.map(({ href }) => href));
    assert.equal(paths.length, 10);
    for (const path of paths) {
      // A budget has no rule to try, and a judge needs a model.
      if (/budget|judge/.test(path)) {
        await visit(page, path);
        await page.getByRole("region", { name: "Form" }).getByRole("textbox").first().waitFor();
        await button(page, "Try it").click();
        continue;
      }
      // The sample is the one of the form that reads the text back.
      await visit(page, path.replace("step=2", "step=3"));
      await button(page, "Try the sample").click();
      await shows(page, /^draft\/\S+: matched$/);
    }
  });

  await t.test("markup in a tool's name, arguments and result shows as text", async () => {
    await agent.do({ thread: MARKUP, calls: [[MARKUP, { [MARKUP]: 1, answer: `result ${MARKUP}` }]] });
    const run = await runOf(`thread:${MARKUP}`);
    await visit(page, `/runs/${run.id}`);
    const policy = (await fetch(page.url())).headers.get("content-security-policy");
    assert.match(policy, /default-src 'none'; script-src 'self'; style-src 'self'/);
    assert.doesNotMatch(policy, /unsafe/);
    await page
      .getByRole("button", { name: /^model scripted .* 15 \$0\.002$/ })
      .first()
      .click();
    await shows(page, "killcord did not store this value.");
    await page.getByRole("button", { name: `tool ${MARKUP}` }).click();
    const step = page.getByRole("complementary", { name: "Step" });
    await step.getByText(`result ${MARKUP}`, { exact: true }).waitFor();
    await shows(step, `${JSON.stringify(MARKUP)}: 1`);
    assert.equal(await page.locator("main img, #planted").count(), 0);
    await until("the title is the page's own", async () => (await page.title()) === "Runs · killcord");
    await audit();
  });

  await t.test("a stopped run opens on why: the looping steps, or the budget's curve", async () => {
    await agent.do({ thread: "loops", calls: Array(30).fill(["search", { for: "keys", answer: "Nothing." }]) });
    await agent.do({ thread: "spends", calls: [1, 2, 3, 4].map((n) => ["ping", { n }]) });
    const open = async (cause, thread) => {
      await page.getByLabel("Cause").selectOption(cause);
      await until("one run fits", async () => (await page.locator(".list li").count()) === 1);
      await page.getByRole("link", { name: `support ${thread}` }).click();
    };
    await open("loop", "loops");
    await shows(page, "was stuck in a loop");
    await page.locator(".side-by-side").getByText("Nothing.").nth(2).waitFor();
    await shows(page, "killcord rewind thread:loops --agent support --graph FILE");
    await audit();
    await open("budget", "spends");
    await page
      .getByRole("img", { name: /used 3 of the budget few-pings.*its limit, 3\./ })
      .locator("canvas")
      .waitFor();
  });

  await t.test("a supervised run shows its processes and files, and is killed and rolled back", async (t) => {
    const folder = scratch(t);
    writeFileSync(join(folder, "work.txt"), "mine");
    const script =
      "fs.writeFileSync('work.txt', 'spoilt'); fs.writeFileSync('junk.txt', ''); setTimeout(() => {}, 90_000)";
    const env = { ...(await server.envOf("agent:coder")), ...server.env };
    const command = [CLI, "run", "--agent", "coder", "--", process.execPath, "-e", script];
    const { done } = startNode(t, command, { env, cwd: folder });
    await until("it has written", () => existsSync(join(folder, "junk.txt")));
    await visit(page, `/runs/${(await runOf("agent:coder")).id}`);
    await shows(page, "2 changed files");
    await shows(page, /^pid \d+$/);
    await button(page, "Kill").click();
    assert.equal((await done).code, 3);
    await shows(page, "1 of 1 run confirmed the stop.");
    await link(page, "Processes and files").click();
    await button(page, "Roll back…").click();
    await shows(page, "Would restore");
    await audit();
    assert.equal(readFileSync(join(folder, "work.txt"), "utf8"), "spoilt");
    await button(page, "Roll back 2 paths").click();
    await shows(page, "Rolled back run");
    assert.equal(readFileSync(join(folder, "work.txt"), "utf8"), "mine");
    assert.ok(!existsSync(join(folder, "junk.txt")));
  });

  await t.test("a key that is made in Settings works until it is revoked there", async () => {
    await visit(page, "/settings/operators");
    await button(page, "Add an operator…").click();
    await page.getByLabel("Name").fill("cy");
    await page.getByLabel("Role").selectOption("operator");
    await button(page, "Add").click();
    const token = await page.getByRole("status").locator("code").textContent();
    const ask = () => fetch(`${server.url}/api/v1/session`, { headers: { authorization: `Bearer ${token}` } });
    assert.equal((await (await ask()).json()).role, "operator");
    await audit();
    await page.getByRole("row", { name: /^cy/ }).getByRole("button", { name: "Revoke…" }).click();
    await page.getByLabel("Reason").fill("Left.");
    await button(page, "Revoke").click();
    await page.getByRole("row", { name: /^cy.*revoked/ }).waitFor();
    await until("every server refuses it", async () => (await ask()).status === 401 && (await ask()).status === 401);
  });

  await t.test("with the server gone the page says so, calls no stop done, and recovers by itself", async () => {
    await visit(page, "/");
    await link(page, "support").waitFor();
    await server.stop();
    await shows(page, "No connection to the server.");
    await button(page, "Stop all").click();
    await shows(page, "The stop was NOT confirmed.");
    await server.restart();
    await server.keyOf("agent:newcomer");
    await shows(page, "No connection to the server.", { state: "detached" });
    await link(page, "newcomer").waitFor();
    assert.deepEqual(
      (await ledger.latches({})).filter(({ target }) => target === "all"),
      [],
    );
    await audit();
  });

  await t.test("five seconds of silence on an open connection count as a lost server", async () => {
    await page.clock.install();
    // A sign of life that came while the clock jumps would start the five seconds again.
    await page.addInitScript(() => {
      window.EventSource = class extends EventSource {
        constructor(url) {
          super(url);
          this.addEventListener("alive", (event) => window.silent && event.stopImmediatePropagation());
        }
      };
    });
    const listening = page.waitForResponse("**/events?*");
    await page.reload();
    await listening;
    const silence = (silent) => page.evaluate((silent) => Object.assign(window, { silent }).Date.now(), silent);
    await page.clock.pauseAt((await silence(true)) + 5000);
    await shows(page, "No connection to the server.");
    await silence(false);
    await page.clock.resume();
    await shows(page, "No connection to the server.", { state: "detached" });
  });

  await t.test("a stop that meets an ended session is called failed, even after signing in again", async () => {
    await page.route("**/ledger/latch", async (route) => {
      await page.context().clearCookies();
      await route.fulfill({
        response: await route.fetch({ headers: { "content-type": "application/json", cookie: "" } }),
      });
    });
    await button(page, "Stop all").click();
    await page.getByLabel("Your token").fill(await server.keyOf("operator"));
    await shows(page, "nothing was stopped");
    await page.keyboard.press("Enter");
    await button(page, "Stop all").waitFor();
    await shows(page, "nothing was stopped");
    await page.unrouteAll();
    await button(page, "Stop all").click();
    await shows(page, "Stop all is on");
    assert.equal(await page.getByText("The stop was NOT confirmed.").count(), 0);
  });

  await t.test("axe found no serious fault on any of those pages, and none is wider than its screen", () =>
    assert.deepEqual(audits, []),
  );
  await t.test("no page threw, broke its content security policy or asked another host", () =>
    assert.deepEqual(faults, []),
  );
});
