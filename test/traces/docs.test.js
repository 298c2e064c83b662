import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { parse } from "yaml";
import { loadPolicy } from "../../dist/policy/load.js";
import { workplace } from "../support/workplace.js";

function blocks(page, language) {
  const text = readFileSync(new URL(`../../docs/${page}`, import.meta.url), "utf8");
  return [...text.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "gms"))].map(([, block]) => block);
}

test("the settings in the pages on traces, alerts and exporters turn something on", () => {
  const examples = ["traces.md", "alerts.md", "exporters.md"].flatMap((page) => blocks(page, "yaml"));
  assert.equal(examples.length, 5);
  for (const example of examples) {
    const { sinks, capture } = loadPolicy(parse(example));
    assert.ok(sinks.length + capture.fields.length > 0, example);
  }
});

test("the trace in the docs prints what they say", async (t) => {
  const [code] = blocks("traces.md", "js");
  const { stdout, stderr } = await workplace(t).script("example.mjs", code).done;
  assert.equal(stdout + stderr, code.match(/(?<=^\/\/ ).*\n/gm).join(""));
});
