// The scans' misses, false alarms and speed, beside those of @openai/guardrails set to look for the same kinds.
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { PERSONAL as PII } from "../dist/policy/scans/personal.js";
import { findIn, holdsAny } from "../dist/policy/scans/scan.js";
import { SECRETS as KEYS } from "../dist/policy/scans/secrets.js";
import { CLEAN, PERSONAL, SECRETS } from "./scans/cases.js";
import { race } from "./timing.js";

const require = createRequire(import.meta.url);
const { pii } = require("@openai/guardrails/dist/checks/pii.js");
const { secretKeysCheck } = require("@openai/guardrails/dist/checks/secret-keys.js");

const entities = ["EMAIL_ADDRESS", "PHONE_NUMBER", "CREDIT_CARD", "IBAN_CODE", "US_SSN", "IP_ADDRESS"];
const SCANS = {
  pii: {
    detectors: PII,
    positives: Object.values(PERSONAL).flat(),
    peer: async (text) => (await pii({}, text, { entities, block: true, detect_encoded_pii: false })).tripwireTriggered,
  },
  secrets: {
    detectors: KEYS,
    positives: SECRETS,
    peer: async (text) => (await secretKeysCheck({}, text, { threshold: "balanced" })).tripwireTriggered,
  },
};

async function count(items, test) {
  let found = 0;
  for (const item of items) if (await test(item)) found++;
  return `${found}/${items.length}`;
}

const PROSE =
  "The order of 2026-03-14 for 3 items, at $41.50 each, left depot 7 at 09:30 and should arrive on Friday.\n";

async function caseRows(name, { detectors, positives, peer }) {
  const ours = (text) => holdsAny(text, detectors);
  const row = async (what, items, wrong) => ({
    what: `${name}(): ${what}`,
    figure: await count(items, (text) => ours(text) === wrong),
    peer: `${await count(items, async (text) => (await peer(text)) === wrong)} (guardrails)`,
  });
  // Nothing is found in it, so neither can stop early.
  const text = PROSE.repeat(1000);
  const cost = await race({ ours: () => ours(text), peer: () => peer(text) }, { rounds: 9, batch: 3 });
  const speed = (micros) => `${(text.length / micros).toFixed(0)} MB/s`;
  return [
    await row("misses", positives, false),
    await row("false alarms", CLEAN, true),
    { what: `${name}(): speed on clean prose`, figure: speed(cost.ours), peer: `${speed(cost.peer)} (guardrails)` },
  ];
}

/** The runs are not labelled for this, and some do hold addresses. So these count alarms, of which only some are false. */
async function corpusRows(file) {
  const runs = gunzipSync(readFileSync(file)).toString().trim().split("\n").map(JSON.parse);
  const textsOf = ({ content, tool_calls }) => [content, ...(tool_calls ?? []).map((call) => call.function.arguments)];
  const healthy = runs.filter(({ label }) => label === "healthy");
  const texts = [...new Set(healthy.flatMap(({ messages }) => messages.flatMap(textsOf)))].filter(
    (text) => typeof text === "string" && text,
  );
  const rows = [];
  for (const [name, { detectors, peer }] of Object.entries(SCANS)) {
    const kinds = texts.map((text) => new Set([...findIn(text, detectors)].map(({ kind }) => kind)));
    const byKind = Object.keys(detectors).map((kind) => [kind, kinds.filter((found) => found.has(kind)).length]);
    const detail = byKind.flatMap(([kind, found]) => (found ? `${kind} ${found}` : [])).join(", ");
    rows.push({
      what: `${name}(): texts of healthy runs that raise an alarm`,
      figure: `${await count(kinds, ({ size }) => size)}${detail && ` (${detail})`}`,
      peer: `${await count(texts, peer)} (guardrails)`,
    });
  }
  return rows;
}

export default async function ({ corpus }) {
  const file = corpus && join(corpus, "runs.jsonl.gz");
  const rows = [];
  for (const [name, scan] of Object.entries(SCANS)) rows.push(...(await caseRows(name, scan)));
  return [...rows, ...(file && existsSync(file) ? await corpusRows(file) : [])];
}
