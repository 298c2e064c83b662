import type { Level } from "../decision.js";
import type { StoppedRun } from "../ledger/confirmations.js";
import type { Ledger } from "../ledger/ledger.js";
import { commandsAmong, unconfirmedOf } from "../operations/confirmation.js";
import { HOLDS_ANYWAY, type Latched, latch } from "../operations/latch.js";
import { actOf } from "../operations/operator.js";
import { resolveTarget, targetWords } from "../operations/target.js";
import { printable } from "../text/printable.js";
import { defineCommand, EXIT } from "./command.js";
import type { Command } from "./definition.js";
import { AGENT_FLAG, JSON_FLAG, REASON_FLAG, withLedger } from "./operator-options.js";
import { print, printJson, tell } from "./output.js";
import { count, reach } from "./views/format.js";
import { describeTarget, shortTable } from "./views/holds.js";
import { printUnconfirmed } from "./views/unconfirmed.js";
import { tellOfMissed } from "./views/unreached.js";

/** The ledger has the latch. That the work has ended is not known yet, so it is not said. */
function outcome(level: Level, targets: string, held: Level | undefined): string {
  if (level === "stop") return `Stop set on ${targets}: no new action can start.`;
  if (held === "pause") return `Pause set on ${targets}: the next action waits for a reset.`;
  return `A ${held} is already set on ${targets}, and it stays.`;
}

interface Ends {
  readonly unconfirmed: readonly StoppedRun[];
  /** The ids of supervised commands here that go on, and that the ledger could not list. */
  readonly unlisted?: readonly string[];
}

function tellOfWait(commands: number): void {
  tell(`Waiting for ${count(commands, "supervised command")} to end. The stop stays if you leave with Ctrl-C.`);
}

/** A ledger that cannot take the latch cannot take a supervisor's report either, so only this machine can tell. */
async function awaitEndsHere(ledger: Ledger, latched: Latched): Promise<Ends> {
  const { awaitTrees, treesUnderStop } = await import("../supervisor/local-stop.js");
  const trees = treesUnderStop(latched, process.env);
  if (trees.length === 0) return { unconfirmed: latched.unconfirmed };
  tellOfWait(trees.length);
  const left = await awaitTrees(trees, process.env);
  const hasEnded = ({ id }: StoppedRun) => trees.some(({ run }) => run === id) && !left.includes(id);
  const unconfirmed = (await unconfirmedOf(ledger, latched)).filter((run) => !hasEnded(run));
  return { unconfirmed, unlisted: left.filter((run) => !unconfirmed.some(({ id }) => id === run)) };
}

/** The supervised commands here that go on, though the ledger does not have them, as when it is a new one. */
async function awaitUnlisted(latched: Latched): Promise<string[]> {
  const { awaitRegistry } = await import("../supervisor/registry.js");
  const { awaitTrees, treesUnderStop } = await import("../supervisor/local-stop.js");
  const listed = new Set([...latched.reached, ...latched.unconfirmed].map(({ id }) => id));
  if (!latched.known) await awaitRegistry(process.env);
  const trees = treesUnderStop(latched, process.env).filter(({ run }) => !listed.has(run));
  if (trees.length > 0) tellOfWait(trees.length);
  return awaitTrees(trees, process.env);
}

/** Gives the supervised commands their time to end. Resolves with the runs that have still not confirmed. */
async function awaitEnds(ledger: Ledger, latched: Latched): Promise<Ends> {
  if (latched.unrecorded) return awaitEndsHere(ledger, latched);
  const commands = commandsAmong(latched.unconfirmed, process.env).filter((run) => run.confirmation === "waiting");
  if (commands.length === 0) return { unconfirmed: latched.unconfirmed, unlisted: await awaitUnlisted(latched) };
  tellOfWait(commands.length);
  const { awaitCommands } = await import("../supervisor/remote.js");
  const unconfirmed = await awaitCommands(ledger, latched, commands, { level: "stop" });
  return { unconfirmed, unlisted: await awaitUnlisted(latched) };
}

/** The `pause` or the `stop` command. */
export function latchCommand(level: "pause" | "stop", about: string): Command {
  return defineCommand({
    usage: `${level} TARGET|all [--reason R] [--dry-run]`,
    about,
    options: {
      ...REASON_FLAG,
      "dry-run": { type: "boolean", about: "List the runs that it would affect, and change nothing" },
      ...AGENT_FLAG,
      ...JSON_FLAG,
    },
    arity: [1, 1],
    run: ({ values, positionals: [typed = ""] }) =>
      withLedger(async (ledger) => {
        const selector = await resolveTarget(ledger, typed, { agent: values.agent });
        const latched = await latch(ledger, selector, {
          ...actOf(level, values.reason),
          level,
          dryRun: values["dry-run"],
        });
        const { latches, reached, dryRun, known } = latched;
        const targets = printable(latches.map(describeTarget).join(" and ") || selector.target);
        if (!values.json) {
          print(
            dryRun ? `Would ${level} ${targets}. Nothing was changed.` : outcome(level, targets, latches[0]?.level),
          );
          print(reach(latched, dryRun ? "would reach" : "reached"));
          if (reached.length > 0) print(shortTable(reached.map((run) => [run.id, run.agent, run.thread, run.door])));
        }
        if (latched.unrecorded) tell(printable(`${latched.unrecorded} ${HOLDS_ANYWAY}`));
        const stops = level === "stop" && !dryRun;
        const { unconfirmed, unlisted = [] }: Ends = stops ? await awaitEnds(ledger, latched) : latched;
        if (values.json) printJson({ ...latched, unconfirmed });
        else printUnconfirmed(unconfirmed);
        for (const id of unlisted)
          tell(printable(`A supervised command may still be running: killcord kill run:${id}`));
        if (!known) tell("This ledger has never seen such a run. Check the name, and KILLCORD_HOME or KILLCORD_URL.");
        if (!dryRun && !values.json) {
          if (stops && unconfirmed.length > 0) tell(`To see them end: killcord status ${targetWords(selector)}`);
          tell(`To continue: ${latches.map((each) => `killcord reset ${targetWords(each)}`).join(" && ")}`);
        }
        const missed = reached.length === 0 && (await tellOfMissed(ledger, level));
        const mayRunOn = stops && commandsAmong(unconfirmed, process.env).length + unlisted.length > 0;
        return mayRunOn || (missed && typed === "last" && !dryRun) ? EXIT.failed : EXIT.fine;
      }),
  });
}
