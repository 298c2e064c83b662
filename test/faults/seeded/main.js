// Runs seeded fault schedules. See docs/internals/fault-runs.md.
import "./machine.js";
import { createHash } from "node:crypto";
import { parseArgs } from "node:util";
import { addTo, missingFrom, printed } from "../checker/tally.js";
import { SABOTAGE } from "./sabotage.js";
import { EXPECTED, runSchedule } from "./schedule.js";

const MOST_SHOWN = 20;
const MOST_TRIES = 500;

const { values: flags } = parseArgs({
  options: {
    from: { type: "string", default: "1" },
    seeds: { type: "string", default: "10000" },
    seed: { type: "string" },
    sabotage: { type: "boolean" },
  },
});

async function outcomeOf(seed, sabotage) {
  const outcome = await runSchedule(seed, sabotage);
  const trail = JSON.stringify([outcome.journal, outcome.books.records.map(({ hash }) => hash)]);
  return { ...outcome, digest: createHash("sha256").update(trail).digest("hex").slice(0, 16) };
}

async function replay(seed) {
  const { journal, books, breaches, digest } = await outcomeOf(seed);
  for (const entry of journal) console.log(JSON.stringify(entry));
  for (const { id, run, seq, text } of books.records) console.log(`record ${id} ${run} ${seq} ${text}`);
  for (const { law, fault } of breaches) console.log(`BROKEN ${law}: ${fault}`);
  console.log(`Seed ${seed} has the digest ${digest}.`);
  return breaches.length === 0;
}

async function survey(from, seeds) {
  const tally = {};
  let broken = 0;
  let last;
  for (let seed = from; seed < from + seeds; seed++) {
    last = await outcomeOf(seed);
    addTo(tally, last.journal);
    const [first] = last.breaches;
    if (first && broken++ < MOST_SHOWN) console.log(`BROKEN seed ${seed}, ${first.law}: ${first.fault}`);
    if ((seed - from + 1) % 1000 === 0) console.error(`${seed - from + 1} of ${seeds}, ${broken} broken`);
  }
  const missing = missingFrom(tally, EXPECTED);
  console.log(printed(tally));
  for (const what of missing) console.log(`NEVER HAPPENED ${what}`);
  console.log(`Seed ${from + seeds - 1} has the digest ${last.digest}.`);
  console.log(`${seeds} schedules, ${broken} with a law broken.`);
  return broken === 0 && missing.length === 0;
}

async function sabotage() {
  let all = true;
  for (const [name, { law, ...sabotage }] of Object.entries(SABOTAGE)) {
    let caught;
    let seed = 0;
    while (!caught && ++seed <= MOST_TRIES)
      caught = (await outcomeOf(seed, sabotage)).breaches.find((it) => it.law === law);
    console.log(caught ? `When ${name}, seed ${seed} breaks "${law}": ${caught.fault}` : `NOT CAUGHT ${name}`);
    all &&= caught !== undefined;
  }
  return all;
}

const { seed, from, seeds } = flags;
const sound = await (flags.sabotage ? sabotage() : seed ? replay(Number(seed)) : survey(Number(from), Number(seeds)));
process.exitCode = sound ? 0 : 1;
