import assert from "node:assert/strict";
import { test } from "node:test";
import { printable } from "../../dist/text/printable.js";
import { killcord, startNode } from "../support/processes.js";
import { until } from "../support/until.js";
import { policyOf, tryTool, workplace } from "../support/workplace.js";
import { workspace } from "../support/workspace.js";

/** It clears the screen, sets the clipboard, overwrites and forges a line, and reverses what follows. */
const evil = (word) => `${word}\x1b[2J\x1b]52;c;aGk=\x07\x9b1A\rFORGED\nFORGED\u202e`;
const [AGENT, THREAD, REASON] = ["agent", "thread", "reason"].map(evil);
/** A name in a policy cannot have these. */
const inPolicy = (word) => evil(word).replace(/[;\n]/g, "");

function assertHarmless(output, command = "") {
  const where = printable(`${command}: ${output}`);
  assert.match(output, /\[2J/, where);
  for (const line of output.split("\n")) assert.ok(line === printable(line) && !/^\s*FORGED/.test(line), where);
}

test("what an agent, a tool or a person wrote stays text in the commands that show it", async (t) => {
  const place = workplace(t);
  const policy = policyOf({
    agent: AGENT,
    rules: [
      { allow: "*" },
      { deny: "denied*", id: inPolicy("rule"), reason: REASON },
      { review: "held*", reason: REASON },
    ],
    budgets: [{ id: inPolicy("budget"), tools: "read*", calls: 1, by: "args.who", per: "agent" }],
    effects: ["pay*"],
    capture: true,
    reviews: { expires: "1m" },
  });
  place.write("killcord.json", policy);
  const cord = await place.open(policy);
  const args = { who: evil("who"), [evil("key")]: [evil("value")] };
  const options = { thread: THREAD, labels: { user: evil("label") } };
  await cord.run(options, async (run) => {
    await run.tool(evil("read"), args, () => evil("result"));
    await run.tool(evil("denied"), args, () => {}).catch(() => {});
    await run.tool(evil("pay"), args, () => Promise.reject(new Error(evil("error")))).catch(() => {});
  });
  const held = ["a", "b"].map((name) => tryTool(cord, options, evil(`held-${name}`), args));
  const reviews = await until("both reviews are open", async () => {
    const open = await cord.reviews();
    return open.length === 2 && open;
  });
  const [effect] = await cord.effects();
  const call = { function: { name: evil("denied"), arguments: JSON.stringify(args) } };
  place.write("runs.jsonl", { id: evil("id"), messages: [{ role: "assistant", tool_calls: [call] }] });
  place.write("killcord.test.json", [{ id: evil("case"), tool: evil("denied"), args, expect: "allow" }]);

  /** Each of `lines` must show the text, and show it harmless. */
  async function shows(...lines) {
    for (let at = 0; at < lines.length; at += 3) {
      await Promise.all(
        lines.slice(at, at + 3).map(async (line) => {
          const { stdout, stderr } = await place.cli(...line);
          assertHarmless(stdout + stderr, line[0]);
        }),
      );
    }
  }

  const [thread, reason] = [`thread:${THREAD}`, ["--reason", REASON]];
  await shows(
    ["reviews"],
    ["status"],
    ["effects"],
    ["report", effect.run],
    ["replay", "runs.jsonl", "--policy", "killcord.json"],
    ["policy", "test"],
  );
  await shows(["approve", reviews[0].id, "--note", REASON], ["reject", reviews[1].id, "--note", REASON]);
  await Promise.all(held);
  await shows(
    ["resolve", effect.id, "--ran"],
    ["revoke", AGENT, evil("tool"), ...reason],
    ["grant", AGENT, evil("other"), "--expires", "1h"],
    ["topup", inPolicy("budget"), "1", "--by", args.who],
    ["policy", "push", "--name", "pushed", "--for", `agent:${AGENT}`],
    ["drill", "budget"],
    ["pause", `agent:${AGENT}`, ...reason],
    ["stop", thread, ...reason],
    ["kill", thread, ...reason],
  );
  await shows(
    ["status"],
    ["log"],
    ["log", "--json"],
    ["run", "--no-snapshot", "--thread", THREAD, "--", process.execPath, "-e", ""],
  );

  await shows(["reset", thread, "--yes"], ["policy", "list"], ["stop", evil("nobody")], ["keys", `--${evil("flag")}`]);
});

test("a file's name stays text in a rollback", { skip: process.platform === "win32" }, async (t) => {
  const space = workspace(t, { "a.txt": "" });
  await space.run("r1", () => space.write({ [evil("file")]: "" }));
  const { stdout, stderr } = await killcord(t, ["rollback", "r1"], { env: space.env, cwd: space.folder });
  assertHarmless(stdout + stderr);
});

test("no command can send a terminal more than lines, tabs and colours", async (t) => {
  const output = import.meta.resolve("../support/heavy-internals.js");
  const script = `process.stdout.isTTY = true;
    const { paint, print } = await import("${output}");
    print(paint("red", "a") + "\\t\\x1b[2J\\rb\\x9b\\nc");`;
  const { stdout } = await startNode(t, ["--input-type=module", "-e", script], { env: {} }).done;
  assert.equal(stdout, "\x1b[31ma\x1b[0m\t\\u001b[2J\\u000db\\u009b\nc\n");
});
