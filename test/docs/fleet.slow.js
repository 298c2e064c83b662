import assert from "node:assert/strict";
import { test } from "node:test";
import { parse } from "yaml";
import { blocks, GUIDE, openGuide } from "../support/docs.js";
import { loadPolicy } from "../support/internals.js";
import { reservePort } from "../support/ports.js";
import { startNode } from "../support/processes.js";
import { testServer } from "../support/server.js";

test("the guide to a fleet stops an agent through a server", GUIDE, async (t) => {
  const port = await reservePort();
  const guide = openGuide(t, "guides/run-a-fleet.md", {
    edit: (text) => text.replace("killcord serve", `killcord serve --port ${port}`).replace(":4242", `:${port}`),
  });
  await guide.follow();
});

test("the guide to published policies changes what an agent may do", GUIDE, (t) =>
  openGuide(t, "guides/publish-policies.md").follow(),
);

test("the guide to alerts receives one, and its log has no credential", GUIDE, (t) =>
  openGuide(t, "guides/alerts-and-traces.md").follow(),
);

test("each setting in the guide to alerts turns something on", () => {
  for (const example of blocks("guides/alerts-and-traces.md", "yaml")) {
    const { sinks, capture } = loadPolicy(parse(example));
    assert.ok(sinks.length + capture.fields.length > 0, example);
  }
});

test("the HTTP API's example stops an agent", async (t) => {
  const server = await testServer(t);
  const args = ["--input-type=module", "-e", blocks("reference/http-api.md", "js")[0]];
  const { stderr } = await startNode(t, args, { env: await server.envOf("operator:ada") }).done;
  const [latch] = await server.ledger.latches({});
  assert.deepEqual([stderr, latch.target, latch.by], ["", "agent:support", "ada"]);
});
