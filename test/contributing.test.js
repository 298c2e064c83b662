import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { root } from "../scripts/root.js";

test("the files that the pages for contributors name are there", () => {
  for (const page of ["CONTRIBUTING.md", "docs/internals/architecture.md"]) {
    const paths = readFileSync(join(root, page), "utf8").match(/(?<=`)(src|test|scripts)\/[^` ]*/g);
    for (const path of paths) assert.ok(existsSync(join(root, path)), `${page} names ${path}`);
  }
});
