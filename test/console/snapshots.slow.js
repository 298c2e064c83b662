import assert from "node:assert/strict";
import { test } from "node:test";
import { noChromium } from "../support/browser.js";
import { loopingSession, PLANTED } from "../support/coding-session.js";
import { button, deployed, faultsByAxe, link, setStage, shows } from "./stage.js";

const skip = noChromium || (process.platform === "win32" && "needs a POSIX shell");

test("an operator reads a step's diff in the console, and rolls files and git back to it", { skip }, async (t) => {
  const { server, faults, signedIn } = await setStage(t);
  const env = { ...(deployed && (await server.envOf("agent:coder"))), KILLCORD_HOME: server.env.KILLCORD_HOME };
  const { id, sh } = await loopingSession(t, { env });

  const { items, next } = await server.ok("viewer", "GET", `runs/${id}/snapshots?limit=2`);
  assert.deepEqual([items.map(({ files }) => files), next], [[["app.js"], ["old.txt"]], "2"]);
  const { files } = await server.ok("operator", "GET", `runs/${id}/diff?to=2&paths=old.txt`);
  assert.deepEqual(files, [{ path: "old.txt", added: 0, removed: 1 }]);
  assert.equal((await server.request("viewer", "GET", `runs/${id}/diff`)).status, 403);
  assert.equal((await server.request("operator", "POST", `runs/${id}/rollback`, { to: 99 })).status, 400);

  const page = await signedIn("operator", `/runs/${id}?tab=snapshots`);
  await page.getByRole("listitem").filter({ hasText: "Bash: git" }).getByText("before the loop").waitFor();
  await link(page, "Bash: app.js").first().click();
  await shows(page, `+${PLANTED}`);
  await button(page, "Roll back to 1…").click();
  await shows(page, "Would put back in git");
  assert.deepEqual([...(await faultsByAxe(page)), ...faults], []);
  assert.equal(await page.locator("#planted").count(), 0);
  await button(page, "Roll back 4 paths and git").click();
  await shows(page, "Rolled back run");
  await link(page, "Summary").click();
  await shows(page.getByRole("region", { name: "Files that the agent changed" }), "app.js");
  await shows(page.getByRole("region", { name: "Files that changed between its calls" }), "notes.txt");
  await shows(page.getByRole("region", { name: "Refused calls" }), "Bash (curl)");
  assert.equal(sh("git log --format=%s; git status -s; cat app.js"), `First\n M app.js\n?? notes.txt\none\n${PLANTED}`);

  const headers = { authorization: `Bearer ${await server.keyOf("operator")}` };
  const request = { method: "POST", headers, body: JSON.stringify({ undo: true, receipt: "twice" }) };
  const undo = async () => (await fetch(`${server.url}/api/v1/runs/${id}/rollback`, request)).json();
  const [first, ...copies] = [...(await Promise.all([undo(), undo()])), await undo()];
  assert.deepEqual([first.undo, first.complete, ...copies], [true, true, first, first]);
  assert.equal((await server.ok("viewer", "GET", `runs/${id}/rollbacks`)).items.length, 2);
});
