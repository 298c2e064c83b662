import assert from "node:assert/strict";
import { test } from "node:test";
import { parse } from "yaml";
import { blocks, GUIDE, openGuide } from "../support/docs.js";
import { loadPolicy } from "../support/internals.js";

test("the guide to writing a policy prints what it shows", GUIDE, (t) =>
  openGuide(t, "guides/write-a-policy.md").follow(),
);

test("every part of a policy that the pages on policies show is valid", () => {
  for (const page of ["guides/write-a-policy", "guides/loops", "reference/conditions", "reference/budgets"]) {
    for (const text of blocks(`${page}.md`, "yaml")) assert.doesNotThrow(() => loadPolicy(parse(text)), text);
  }
});
