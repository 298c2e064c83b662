// Agents on every door and both sites, while faults strike and operators act. Then a calm, and the checker.
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { CLI } from "../../support/processes.js";
import { until } from "../../support/until.js";
import { readBooks } from "../checker/books.js";
import { check } from "../checker/check.js";
import { addTo, missingFrom } from "../checker/tally.js";
import { Operator } from "../operator.js";
import { AGENTS, termsOf } from "../terms.js";
import { openFleet } from "./fleet.js";
import { Life, MOVING_CLOCK } from "./life.js";
import { openLocal } from "./local.js";
import { PROXY_FAULTS } from "./proxy.js";

export const DOORS = ["api", "langgraph", "ai-sdk", "openai-agents", "gateway", "mcp", "hooks", "python"];
/** A soak goes on past its time until all that it expects has happened, for at most this long. */
const LONGEST_OVERRUN = 150_000;
const LEASE = 60_000;

async function killSupervisor(site) {
  const life = site.dice.pick([...site.lives].filter(({ daemon }) => daemon));
  if (life?.child.kill("SIGKILL")) site.fault("supervisor killed");
}

/** The real command. Once it has said that they are gone, the daemons that were there before it must be. */
async function killAgent(site, operator) {
  const target = `agent:${site.dice.pick(AGENTS)}`;
  const doomed = [...site.lives].filter(({ agent, daemon }) => daemon && target === `agent:${agent}`);
  await operator.hold([target], async () => {
    const options = { env: { ...site.envOf(), ...MOVING_CLOCK }, cwd: site.folder, timeout: 120_000 };
    const report = await new Promise((resolve) => {
      execFile(process.execPath, [CLI, "kill", target, "--json"], options, (error, said) => resolve(!error && said));
    });
    if (!report) return false;
    site.count("acts", "kill");
    site.note({ is: "looked", at: `killcord kill ${target}`, left: doomed.flatMap(({ daemon }) => daemon ?? []) });
    return JSON.parse(report).latches.length > 0;
  });
  await sleep(1000);
}

/** Does each of `turns` in its turn, with rests of about `rest` milliseconds, while the soak is on. */
async function inTurn(soak, rest, turns) {
  for (let i = 0; soak.on; i++) {
    for (let left = soak.dice.between(rest / 2, rest * 1.5); left > 0 && soak.on; left -= 250) await sleep(250);
    if (soak.on) await turns[i % turns.length]();
  }
}

function trouble(soak, site) {
  const operator = new Operator(site, site.ledger);
  const acts = [
    ...["stop", "pause", "stop"].map((level) => () => operator.latch(level)),
    ...["topup", "revoke", "resolve"].map((act) => () => operator[act]()),
    ...["stop", "pause", "stop"].map((level) => () => operator.latch(level)),
    () => killAgent(site, operator),
  ].map((act) => () => act().then(() => operator.lift()));
  const faults = [...Object.values(site.faults), () => killSupervisor(site)];
  const storm = Promise.all([
    inTurn(soak, soak.brief ? 500 : 2500, acts),
    inTurn(soak, soak.brief ? 1500 : 8000, faults),
  ]);
  const tend = async () => {
    await operator.decide();
    if (!soak.on) await operator.lift();
  };
  return { storm, tend };
}

async function keepAlive(soak, sites, door) {
  const { dice, brief } = soak;
  for (let n = DOORS.indexOf(door); soak.on; n++) {
    const supervised = door === "gateway" || dice.chance(brief ? 0.2 : 0.5);
    const lasts = door === "gateway" || brief ? 10_000 : dice.between(20_000, 60_000);
    const dies = dice.chance(0.4) ? dice.between(lasts / 5, lasts) : undefined;
    await new Life(sites[n % sites.length], { door, supervised, lasts, dies }).ended();
    await sleep(500);
  }
}

async function judge(site) {
  const running = async () => {
    await site.ledger.runs({ limit: 1 });
    return (await site.select("SELECT id FROM runs WHERE state = 'running' AND door <> 'hooks'")).length;
  };
  // What is still running after its lease is for the checker to name.
  await until("dead runs are lost", async () => (await running()) === 0, LEASE + 15_000).catch(() => {});
  site.note({ is: "end" });
  await until("the journal is whole", () => site.journal().some(({ is }) => is === "end"));
  const [journal, books] = [site.journal(), await readBooks(site.select)];
  writeFileSync(join(site.folder, "books.json"), JSON.stringify(books));
  const crashes = journal.filter(({ is }) => is === "crash").map(({ text }) => ({ law: "no crash", fault: text }));
  const breaches = [...crashes, ...check({ journal, books, terms: termsOf("thread") })];
  return { name: site.name, tally: addTo({}, journal), records: books.records.length, breaches };
}

/** A brief soak needs each thing to happen somewhere, and a long one needs it at each site where it can. */
function missing({ doors, brief }, sites) {
  const expected = (some) => ({
    actions: doors,
    acts: ["stop", "pause", "kill", "reset", "revoke", "decide", ...(brief ? [] : ["topup", "resolve", "rewind"])],
    faults: [
      ...["agent killed", "supervisor killed", "clock forward", "clock back"],
      ...some.flatMap((site) => [...Object.keys(site.faults), ...(site.name === "fleet" ? PROXY_FAULTS : [])]),
    ],
  });
  const lacks = (some) =>
    missingFrom(
      addTo(
        {},
        some.flatMap((site) => site.journal()),
      ),
      expected(some),
    );
  return brief ? lacks(sites) : sites.flatMap((site) => lacks([site]).map((what) => `${what} (${site.name})`));
}

/** `options` are `{ folder, dice, seconds, doors, postgres, mounts, after }`. */
export async function runSoak(options) {
  const soak = { ...options, on: true, brief: options.seconds < 300 };
  const sites = [await openLocal(soak), ...(soak.postgres ? [await openFleet(soak)] : [])];
  const everyLife = () => sites.flatMap((site) => [...site.lives]);
  soak.after(() => everyLife().map((life) => life.abort()));
  const troubles = sites.map((site) => trouble(soak, site));
  const tending = { dice: soak.dice, on: true };
  const tended = troubles.map(({ tend }) => inTurn(tending, 1000, [tend]));
  const agents = soak.doors.map((door) => keepAlive(soak, sites, door));

  await sleep(soak.seconds * 1000);
  const latest = performance.now() + LONGEST_OVERRUN;
  while (missing(soak, sites).length > 0 && performance.now() < latest) await sleep(1000);
  soak.on = false;
  await Promise.all(troubles.map(({ storm }) => storm));
  for (const site of sites) site.calm();
  if (soak.brief) for (const { child } of everyLife()) child.kill();
  await Promise.all(agents);
  tending.on = false;
  await Promise.all(tended);
  return { sites: await Promise.all(sites.map(judge)), missing: missing(soak, sites) };
}
