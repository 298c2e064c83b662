import assert from "node:assert/strict";
import { test } from "node:test";
import { scratch, scrubbedEnv } from "../support/environment.js";
import { needsPython, PACKAGE, startPython } from "../support/python.js";

test("the Python package's own tests pass", needsPython("pytest"), async (t) => {
  const args = ["-m", "pytest", "-q", "-rfs", "--tb=short", "-p", "no:cacheprovider"];
  const { code, stdout, stderr } = await startPython(t, args, { env: scrubbedEnv(scratch(t)), cwd: PACKAGE }).done;
  assert.equal(code, 0, stdout + stderr);
  for (const line of stdout.split("\n").filter((line) => /^SKIPPED| passed/.test(line))) t.diagnostic(line);
});
