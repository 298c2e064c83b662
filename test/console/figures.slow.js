import assert from "node:assert/strict";
import { test } from "node:test";
import { isDeepStrictEqual } from "node:util";
import { formatCost } from "../../dist/prices/cost.js";
import { noChromium } from "../support/browser.js";
import { until } from "../support/until.js";
import { randomTrees } from "./run-trees.js";
import { faultsByAxe, link, setStage, shows, visit } from "./stage.js";

/** This one has calls through a gateway, reviews, estimates and a model with no price. */
const SEED = Number(process.env.TEST_SEED ?? 8);

const whole = (number) => number.toLocaleString("en-US");
const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const sum = (items, field) => items.reduce((total, item) => total + item[field], 0);
const texts = async (locator) => (await locator.allInnerTexts()).map((text) => text.replace(/\s+/g, " ").trim());

/** Waits until the page has caught up, and fails with the difference if it does not. */
async function comesTo(read, expected) {
  await until("the page agrees", async () => isDeepStrictEqual(await read(), expected)).catch(() => {});
  assert.deepEqual(await read(), expected, `TEST_SEED=${SEED}`);
}

test("the console's figures, over random trees of runs", { skip: noChromium }, async (t) => {
  const { server, faults, signedIn } = await setStage(t);
  const { runs, made } = await randomTrees(server.ledger, SEED, 3);
  const page = await signedIn("viewer", "/runs");
  const rows = (name) => texts(page.getByRole("region", { name, exact: true }).getByRole("listitem"));
  const facts = () => texts(page.locator(".facts").first().locator("div"));

  await t.test("each run's list entry, header, curve and summary agree with `report --json`", async () => {
    for (const { id, root, steps, tokens, usd, refused, children } of runs) {
      const report = await server.ok("viewer", "GET", `runs/${id}/report`);
      if (root) assert.deepEqual(JSON.parse((await server.cli("viewer", "report", id, "--json")).stdout), report);
      const { spent, models, spending } = report;
      assert.deepEqual(
        [spent.steps, spent.tokens, spent.usd, sum(report.refused, "count"), report.children, sum(models, "usd")],
        [steps, tokens, usd, refused, children, usd],
      );

      await visit(page, `/runs/${id}?tab=summary`);
      const cost = formatCost(spent);
      const shown = async () => ({
        entry: await texts(page.locator(".list [aria-current] > .muted.clip")),
        header: (await facts()).filter((fact) => !/^(Duration|Parent|Thread)/.test(fact)),
        curve: await texts(page.locator("figcaption")),
        models: await rows("Cost by model"),
        refused: await rows("Refused calls"),
        held: await rows("Calls held for approval"),
      });
      const calls = (totals) => totals.map((total) => `${total.name} ${total.reason} ${count(total.count, "time")}`);
      await comesTo(shown, {
        entry: [
          [count(steps, "step"), cost, refused && `${refused} refused`, children && count(children, "child run")]
            .filter(Boolean)
            .join(" · "),
        ],
        header: [`Cost ${cost}`, `Tokens ${whole(tokens)}`, `Steps ${steps}`, `Refused ${refused}`].concat(
          children ? `Child runs ${children}` : [],
        ),
        curve: spending.length > 0 ? [`Spend over time, up to ${usd > 0 ? cost : count(tokens, "token")}.`] : [],
        models: models.map(
          (model) =>
            `${model.name} ${count(model.calls, "call")}, ${count(model.tokens, "token")} ${formatCost(model)}`,
        ),
        refused: calls(report.refused),
        held: calls(report.held),
      });
      assert.equal(spending.at(-1)?.usd ?? 0, usd);
    }
  });

  await t.test("the page of spend counts each call once, for the agent and the label that made it", async () => {
    await link(page, "Spend").click();
    const roots = runs.filter(({ root }) => root);
    for (const by of ["model", "labels.customer", "agent"]) {
      const { total, groups } = await server.ok("viewer", "GET", `spend?by=${by}`);
      for (const field of ["steps", "refused", "tokens", "usd"]) assert.equal(total[field], sum(roots, field), field);
      assert.equal(sum(groups, "usd"), total.usd);
      await page.getByLabel("Group by").selectOption(by);
      const expected = groups.map(({ name, inexact, refused }) => {
        const calls = made.filter((call) => call[by] === name);
        const figures = `${count(calls.length, "call")} ${count(sum(calls, "tokens"), "token")}`;
        const title = by === "labels.customer" ? `customer=${name}` : name;
        return `${title} ${formatCost({ usd: sum(calls, "usd"), inexact })} ${figures} ${refused} refused`;
      });
      await comesTo(() => texts(page.locator("tbody tr")), expected);
      assert.equal((await facts())[0], `Cost ${formatCost(total)}`);
    }
    await shows(page, "killcord cannot know what these calls and runs would have cost");
    assert.match(
      (await rows("Refused calls"))[0],
      new RegExp(`^wire by rule .*${count(sum(roots, "refused"), "time")}$`),
    );
    await page.getByRole("img", { name: "Cost in each 30m, by agent" }).locator("canvas").waitFor();
    assert.deepEqual([...(await faultsByAxe(page)), ...faults], []);
  });
});
