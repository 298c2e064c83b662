import assert from "node:assert/strict";
import { test } from "node:test";
import { CLI, startNode } from "../../support/processes.js";
import { obey, openProject } from "./session.js";

test("a hook runs a code rule from its bundle, and then exits", async (t) => {
  const rules = [{ allow: "read", code: "({ args }) => args.lines < 10", timeout: "20s" }];
  const { env, cwd, session } = await openProject(t, { rules });
  const runs = async (lines) => {
    const input = JSON.stringify(session("codex").before("read", { lines }));
    return obey("codex", await startNode(t, [CLI, "hook", "codex"], { env, cwd, input }).done).runs;
  };
  assert.deepEqual([await runs(5), await runs(50)], [true, false]);
});

test("hooks refuse a policy with a rule on results or answers", async (t) => {
  for (const scope of ["tool", "model"]) {
    const { session } = await openProject(t, { rules: [{ allow: "*" }, { id: "hide", mask: "other", scope }] });
    const { runs, text } = await session("claude-code").call("read", {});
    assert.equal(runs, false);
    assert.match(text, /cannot honour the rule hide/);
  }
});
