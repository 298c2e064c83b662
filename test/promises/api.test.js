import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { REPORTS, reportFile } from "../../scripts/api/reports.js";
import { needsPython } from "../support/python.js";

for (const [name, make] of Object.entries(REPORTS)) {
  test(`the report of the public API is up to date: ${name}`, name === "python" ? needsPython() : {}, async () => {
    assert.ok(
      (await make()) === readFileSync(reportFile(name), "utf8").replaceAll("\r\n", "\n"),
      'The public API has changed. Run "npm run api", and read "git diff test/promises/api": a release may only add to it.',
    );
  });
}
