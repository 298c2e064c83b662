// Two examples of the guide to other frameworks, each in a process of its own.
import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setUp } from "../doors/claude-agent-sdk/play.js";
import { blocks } from "../support/docs.js";
import { scratch, scrubbedEnv } from "../support/environment.js";
import { startNode } from "../support/processes.js";

function runExample(t, framework, { cwd, env, policy, before = "" }) {
  writeFileSync(join(cwd, "killcord.yaml"), `version: 1\nagent: support\n${policy}`);
  const example = blocks("guides/other-frameworks.md", "js").find((block) => block.includes(`killcord/${framework}`));
  const code = example.replace(/from "(.*)"/g, (_, name) => `from "${import.meta.resolve(name)}"`);
  return startNode(t, ["--input-type=module", "-e", before + code], { cwd, env }).done;
}

test("the example for the Claude Agent SDK runs only the command that its policy allows", async (t) => {
  const touch = (name) => ({ calls: [{ name: "Bash", args: { command: `touch ${name}` } }] });
  const { cwd, options } = await setUp(t, [touch("no"), touch("yes"), { text: "Done." }]);
  const policy = `rules: [{ allow: Bash, when: "args.command == 'touch yes'" }]`;
  const { stdout, stderr } = await runExample(t, "claude-agent-sdk", { cwd, env: options.env, policy });
  assert.equal(stdout, "Done.\n", stderr);
  assert.deepEqual([existsSync(join(cwd, "no")), existsSync(join(cwd, "yes"))], [false, true]);
});

test("the example for Mastra pays the small refund alone", async (t) => {
  const before = `import { aiModel } from "${import.meta.resolve("../support/sdk-models.js")}";
    import { anyTool } from "${import.meta.resolve("../doors/mastra/play.js")}";
    const model = aiModel([900, 5].map((cents) => ({ name: "refund", args: { cents } })));
    const tools = { refund: anyTool("refund", async ({ cents }) => console.log(cents) ?? "Paid.") };`;
  const [cwd, policy] = [scratch(t), "rules: [{ allow: refund, when: args.cents < 100 }]"];
  const env = scrubbedEnv(scratch(t), { MASTRA_TELEMETRY_DISABLED: "1" });
  const { stdout, stderr } = await runExample(t, "mastra", { cwd, env, policy, before });
  assert.equal(stdout, "5\nDone.\n", stderr);
});
