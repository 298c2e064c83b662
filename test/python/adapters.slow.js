// The doors on the Python adapter API. Their frameworks are slow to import.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { playInPython, testModelContract, testToolContract } from "killcord/adapter/contract";
import { scratch, scrubbedEnv } from "../support/environment.js";
import { needsPython, PACKAGE, PYTHON, pythonEnv, startPython } from "../support/python.js";

const DOORS = { pydantic_ai: "pydantic-ai-slim", openai_agents: "openai-agents" };

for (const [door, name] of Object.entries(DOORS)) {
  const play = playInPython([PYTHON, join(PACKAGE, `tests/slow/play_${door}.py`)], pythonEnv());

  describe(`Python's ${door}`, needsPython(name), () => {
    testToolContract(`Python's ${door}`, play);
    testToolContract(`Python's ${door}, streamed`, (t, scene) => play(t, { ...scene, stream: true }));
    testModelContract(`Python's ${door}`, (t, scene) => play(t, { ...scene, variant: "provider" }));

    test(`the own tests of Python's ${door} pass`, async (t) => {
      const files = readdirSync(join(PACKAGE, "tests/slow")).filter((file) => file.startsWith(`test_${door}`));
      const args = [
        "-m",
        "pytest",
        "-q",
        "--tb=short",
        "-p",
        "no:cacheprovider",
        ...files.map((file) => `tests/slow/${file}`),
      ];
      const { code, stdout, stderr } = await startPython(t, args, { env: scrubbedEnv(scratch(t)), cwd: PACKAGE }).done;
      assert.equal(code, 0, stdout + stderr);
    });
  });
}
