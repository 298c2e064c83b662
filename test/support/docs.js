import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

export const docsPage = (name) => readFileSync(new URL(`../../docs/${name}`, import.meta.url), "utf8");

/** The page's code blocks in that language, of which there must be one at least. */
export function blocks(name, language) {
  const found = [...docsPage(name).matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "gms"))];
  assert.ok(found.length > 0, `docs/${name} has no ${language} block`);
  return found.map(([, block]) => block);
}
