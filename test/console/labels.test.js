import assert from "node:assert/strict";
import { test } from "node:test";
import { noChromium } from "../support/browser.js";
import { openGate } from "../support/internals.js";
import { until } from "../support/until.js";
import { button, faultsByAxe, MARKUP, setStage, shows, visit } from "./stage.js";

test("the console stops one customer's runs, resets the stop, and notes a key", { skip: noChromium }, async (t) => {
  const { server, faults, signedIn } = await setStage(t);
  const policy = { version: 1, agent: "support", rules: [{ allow: "*" }] };
  const gate = await openGate({ policy, ledger: await server.connect("agent:support") });
  async function start(customer) {
    const run = await gate.startRun({ door: "test", labels: { customer } });
    t.after(() => run.leave());
    return run;
  }
  const [acme, other] = [await start(MARKUP), await start("other")];
  const page = await signedIn("admin", "/");
  const section = page.getByRole("region", { name: "Stops on labels" });
  async function stop(value, before) {
    await button(page, "Stop by label…").click();
    // As it is copied from a policy, and pasted with spaces.
    await page.getByLabel("Label", { exact: true }).fill("labels.customer");
    await page.getByLabel("Value").fill(` ${value} `);
    await before?.();
    await button(page, "Apply").click();
    await shows(section, `label:customer=${value}`);
  }

  await button(page, "Stop by label…").click();
  await page.getByLabel("Label", { exact: true }).fill("customer=other");
  await page.getByLabel("Value").fill("other");
  await button(page, "Apply").click();
  await shows(page, "Type only the label's name");
  await button(page, "Cancel").click();

  await stop(MARKUP);
  await until("its run is aborted", () => acme.signal.aborted);
  assert.deepEqual([(await start(MARKUP)).halted?.level, other.halted], ["stop", undefined]);
  await shows(section, "for every agent");
  await stop("typo", async () => assert.deepEqual(await faultsByAxe(page), []));
  await shows(section, "No run has had this label yet");

  await visit(page, "/?agent=support");
  const panel = page.getByRole("complementary", { name: "Agent support" });
  await button(panel, "Revoke…").click();
  const typed = { Tool: " pay ", "Label (optional)": "customer", "Value (optional)": "other", Reason: "unpaid" };
  for (const [label, text] of Object.entries(typed))
    await page.getByRole("dialog").getByLabel(label).first().fill(text);
  await button(page, "Revoke").click();
  await shows(panel, "for label:customer=other");
  const pay = async (run) => (await run.admit({ scope: "tool", name: "pay", args: {} })).kind;
  assert.deepEqual([await pay(other), await pay(await start("third"))], ["deny", "allow"]);
  await button(panel, "Grant…").click();
  await page.getByLabel("Reason").fill("paid");
  await button(page, "Grant").click();
  await until("it is granted", async () => (await server.ledger.grants({})).every(({ state }) => state === "granted"));
  await button(panel, "Grant…").waitFor({ state: "detached" });

  await button(panel, "Reset…").click();
  await page.getByLabel("Reason").fill("settled");
  await button(page, "Reset").click();
  await section.getByText(MARKUP).waitFor({ state: "detached" });
  assert.equal((await start(MARKUP)).halted, undefined);

  await visit(page, "/settings/agents");
  await button(page, "Add an agent…").click();
  await page.getByLabel("Name").fill("support");
  await page.getByLabel("Note").fill("eu-west");
  await button(page, "Add").click();
  await page.getByRole("row", { name: /^support.*eu-west/ }).waitFor();
  assert.deepEqual([await page.locator("#planted").count(), faults], [0, []]);
});
