import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import fc from "fast-check";
import { nearest } from "../../dist/text/nearest.js";
import { printable } from "../../dist/text/printable.js";
import { printableJson } from "../../dist/text/printable-json.js";
import { shellWord } from "../../dist/text/shell-word.js";

const unit = fc.constantFrom(..."a '\"\\$`;*~=-\n\t\x1b\x7f\x9b\u202e\u200bé中😀\u{e0041}");
const texts = fc.sample(fc.string({ unit, maxLength: 8 }), { seed: 1, numRuns: 300 });

test("printable JSON parses back to its value, and holds nothing that a terminal obeys", () => {
  for (const text of texts) {
    const json = printableJson({ [text]: text });
    assert.deepEqual(JSON.parse(json), { [text]: text });
    assert.equal(printable(json), json);
  }
});

test("characters that are not drawn are spelled out", () => {
  assert.equal(printable("a\u00ad\u200d\ufe0f\u{e0100}\u202eb"), String.raw`a\u00ad\u200d\ufe0f\u{e0100}\u202eb`);
});

test("a shell reads a suggested word back as the very same text", { skip: process.platform === "win32" }, () => {
  const words = texts.map(shellWord).join(" ");
  assert.equal(printable(words), words);
  const read = execFileSync("bash", ["-c", `printf '%s\\0' ${words}`], { encoding: "utf8" });
  assert.deepEqual(read.split("\0").slice(0, -1), texts);
});

test("a slip gets the nearest name, and a stranger gets none", () => {
  const known = ["status", "stop", "reviews", "dry-run"];
  const meant = {
    stauts: "status",
    sotp: "stop",
    review: "reviews",
    dryrun: "dry-run",
    STOP: "stop",
    banana: undefined,
  };
  for (const [typed, name] of Object.entries(meant)) assert.equal(nearest(typed, known), name);
});
