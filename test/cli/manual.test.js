import assert from "node:assert/strict";
import { test } from "node:test";
import { blocks } from "../support/docs.js";
import { workplace } from "../support/workplace.js";

test("each example of the API prints what its last comments say", async (t) => {
  for (const example of blocks("api.md", "js")) {
    const stdout = /(^\/\/ .*\n)+$(?![\s\S])/m.exec(example)[0].replace(/^\/\/ /gm, "");
    assert.deepEqual(await workplace(t).script("example.mjs", example).done, {
      code: 0,
      signal: null,
      stdout,
      stderr: "",
    });
  }
});
