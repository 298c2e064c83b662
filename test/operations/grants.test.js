import assert from "node:assert/strict";
import { test } from "node:test";
import { memoryCord } from "../support/workplace.js";

test("a revoke that would match no tool, as a list in one word would, is refused instead of reported as done", async (t) => {
  const cord = await memoryCord(t);
  for (const tools of ["pay,mail", "pay|mail", "pa?", "{pay,mail}", "pay "]) {
    await assert.rejects(cord.revoke("support", tools), /not one tool's name/);
  }
  assert.deepEqual((await cord.status()).grants, []);
});
