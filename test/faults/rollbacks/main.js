// Runs seeded rollbacks. See docs/internals/fault-runs.md.
import { parseArgs } from "node:util";
import { addTo, missingFrom, printed } from "../checker/tally.js";
import { SABOTAGE } from "./sabotage.js";

const MOST_TRIES = 100;

const { values: flags } = parseArgs({
  options: {
    from: { type: "string", default: "1" },
    seeds: { type: "string", default: "1000" },
    steps: { type: "boolean" },
    sabotage: { type: "boolean" },
  },
});

const { EXPECTED, runSchedule } = await import(flags.steps ? "./steps.js" : "./schedule.js");

async function survey(from, seeds) {
  const tally = {};
  let broken = 0;
  for (let seed = from; seed < from + seeds; seed++) {
    const { journal, report, breaches } = await runSchedule(seed);
    addTo(tally, journal);
    if (breaches.length > 0) broken++;
    for (const { law, fault } of breaches) console.log(`BROKEN seed ${seed}, ${law}: ${fault}`);
    if (seeds === 1) console.log(JSON.stringify(report, undefined, 2));
  }
  const missing = seeds === 1 ? [] : missingFrom(tally, EXPECTED);
  console.log(printed(tally));
  for (const what of missing) console.log(`NEVER HAPPENED ${what}`);
  console.log(`${seeds} rollbacks, ${broken} with a law broken.`);
  return broken === 0 && missing.length === 0;
}

async function sabotage() {
  let all = true;
  for (const [name, { fault, rollBack }] of Object.entries(SABOTAGE)) {
    let caught;
    let seed = 0;
    while (!caught && ++seed <= MOST_TRIES)
      caught = (await runSchedule(seed, rollBack)).breaches.find((it) => fault.test(it.fault));
    console.log(caught ? `When ${name}, seed ${seed} breaks "${caught.law}": ${caught.fault}` : `NOT CAUGHT ${name}`);
    all &&= caught !== undefined;
  }
  return all;
}

process.exitCode = (await (flags.sabotage ? sabotage() : survey(Number(flags.from), Number(flags.seeds)))) ? 0 : 1;
