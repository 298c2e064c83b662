import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { root } from "../../scripts/root.js";
import { blocks } from "../support/docs.js";
import { scratch, scrubbedEnv } from "../support/environment.js";
import { startNode } from "../support/processes.js";

const models = new URL("../support/sdk-models.js", import.meta.url);
const script = JSON.stringify(
  [30000, 1200000].map((cents, order) => ({ name: "issue_refund", args: { order, cents } })),
);
const STAND_INS = {
  "ai-sdk": `globalThis.AI_SDK_DEFAULT_PROVIDER = { languageModel: (modelId) => models.aiModel(${script}, { modelId }) };`,
  "openai-agents": `const sdk = await import("@openai/agents"), model = models.agentsModel(${script});
    sdk.setTracingDisabled(true);
    sdk.setDefaultModelProvider({ getModel: () => model });`,
};

for (const [name, standIn] of Object.entries(STAND_INS)) {
  test(`the example for ${name} pays the small refund alone`, async (t) => {
    const cwd = join(root, "examples", name);
    const code = `const models = await import("${models}"); ${standIn} process.argv[2] = "Go."; await import("./agent.js");`;
    const { stdout, stderr } = await startNode(t, ["--input-type=module", "-e", code], {
      cwd,
      env: scrubbedEnv(scratch(t)),
    }).done;
    assert.equal(stdout, "Refunded 30000 cents on order 0.\nDone.\n", stderr);
  });
}

test("the guide quotes the example for OpenAI Agents", () => {
  const program = readFileSync(join(root, "examples/openai-agents/agent.js"), "utf8");
  const quoted = blocks("guides/other-frameworks.md", "js").find((block) => block.includes("killcord/openai-agents"));
  for (const passage of quoted.split("\n\n")) assert.ok(program.includes(passage), passage);
});
