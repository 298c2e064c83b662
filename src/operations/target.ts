import { InputError } from "../errors.js";
import { nearHere } from "../host/near.js";
import type { RunEntry, Target } from "../ledger/entities.js";
import type { Aim, Ledger } from "../ledger/ledger.js";
import { printable } from "../text/printable.js";
import { shellWord } from "../text/shell-word.js";

/** The most entries that the ledger lists at once. */
export const MOST_LISTED = 10_000;

const MOST_SEARCHED_FOR_HERE = 1000;

export interface Narrowing {
  /** Whose thread is meant, when several agents have one of that id. */
  readonly agent?: string;
  /** Settles a bare name's ambiguity in favour of this agent's thread, and narrows nothing else. */
  readonly prefer?: string;
  /** Makes `last` and `pid:N` look only at runs of this door. */
  readonly door?: string;
}

const FORMS = "A target is run:ID, thread:ID, agent:NAME, pid:N, last or all.";

export function splitTarget(target: Target): { kind: "all" | "agent" | "thread" | "run"; name: string } {
  const colon = target.indexOf(":");
  if (colon < 0) return { kind: "all", name: "" };
  return { kind: target.slice(0, colon) as "agent" | "thread" | "run", name: target.slice(colon + 1) };
}

function only(typed: string, aims: readonly Aim[], ledger: Ledger): Aim {
  const [first, second] = aims;
  if (!first) {
    throw new InputError(`Nothing in ${ledger.where} matches "${printable(typed)}". ${FORMS} See: killcord status`);
  }
  if (!second) return first;
  const choices = aims.slice(0, 10).map((aim) => `\n  ${targetWords(aim)}`);
  const more = aims.length > 10 ? "\n  and more" : "";
  throw new InputError(`"${printable(typed)}" matches more than one target. Say which:${choices.join("")}${more}`);
}

/** The target as it is typed in a shell. A thread comes with its agent. */
export function targetWords({ target, agent }: Aim): string {
  const owned = agent !== undefined && target.startsWith("thread:");
  return `${shellWord(target)}${owned ? ` --agent ${shellWord(agent)}` : ""}`;
}

function aimAt(run: RunEntry): Aim {
  return { target: `run:${run.id}` };
}

async function liveWithPid(ledger: Ledger, pid: number, { door }: Narrowing): Promise<RunEntry[]> {
  const live = await ledger.runs({ state: "running", limit: MOST_LISTED });
  const fitting = live.filter((run) => run.details.pid === pid && (door === undefined || run.door === door));
  // A run covers the runs below it.
  return fitting.filter((run) => !fitting.some(({ id }) => id === run.parent));
}

async function newest(ledger: Ledger, fits: (run: RunEntry) => boolean, among = MOST_LISTED): Promise<RunEntry[]> {
  for (const limit of [20, among]) {
    const found = (await ledger.runs({ limit })).find(fits);
    if (found) return [found];
  }
  return [];
}

/** Someone with agents at work in two projects means the one that they stand in. */
async function last(ledger: Ledger, { door }: Narrowing): Promise<RunEntry[]> {
  const isNear = nearHere();
  const fits = (run: RunEntry): boolean => (door === undefined ? !run.parent : run.door === door);
  const here = await newest(ledger, (run) => fits(run) && isNear(run.details.cwd), MOST_SEARCHED_FOR_HERE);
  return here.length > 0 ? here : newest(ledger, fits);
}

async function byPid(ledger: Ledger, digits: string, narrowing: Narrowing): Promise<Aim[]> {
  if (!/^\d+$/.test(digits)) throw new InputError(`"pid:${printable(digits)}" needs a number, as in pid:4242.`);
  const pid = Number(digits);
  const live = await liveWithPid(ledger, pid, narrowing);
  if (live.length > 0) return live.map(aimAt);
  const { door } = narrowing;
  return (await newest(ledger, (run) => run.details.pid === pid && (door ?? run.door) === run.door)).map(aimAt);
}

/** Two agents may each have a thread of one id, and a bare name must not reach both by accident. */
async function threadsAt(ledger: Ledger, target: Target, { agent, prefer }: Narrowing): Promise<Aim[]> {
  if (agent !== undefined) return [{ target, agent }];
  const runs = await ledger.runs({ target });
  const listed = new Set(runs.map(({ id }) => id));
  const owners = new Set(runs.filter(({ parent = "" }) => !listed.has(parent)).map((run) => run.agent));
  if (owners.size < 2) return [{ target }];
  return (prefer !== undefined && owners.has(prefer) ? [prefer] : [...owners]).map((owner) => ({
    target,
    agent: owner,
  }));
}

/** A whole name beats the start of a run's id, so that a thread called `1` does not depend on the luck of ids. */
async function byName(ledger: Ledger, name: string, narrowing: Narrowing): Promise<Aim[]> {
  const found: Aim[] = [];
  for (const aim of await ledger.find({ name })) {
    found.push(...(aim.target.startsWith("thread:") ? await threadsAt(ledger, aim.target, narrowing) : [aim]));
  }
  const { agent } = narrowing;
  if (agent !== undefined) return found.filter((aim) => aim.agent === agent || aim.target === `agent:${agent}`);
  const whole = found.filter(({ target }) => splitTarget(target).name === name);
  if (/^\d+$/.test(name)) whole.push(...(await liveWithPid(ledger, Number(name), narrowing)).map(aimAt));
  return whole.length > 0 ? whole : found;
}

async function candidates(ledger: Ledger, typed: string, narrowing: Narrowing): Promise<Aim[]> {
  if (typed === "all") return [{ target: "all" }];
  if (typed === "last") return (await last(ledger, narrowing)).map(aimAt);
  const [, kind, name = ""] = /^(run|thread|agent|pid):(.*)$/s.exec(typed) ?? [];
  if (typed === "" || (kind && name === "")) throw new InputError(`The target "${typed}" names nothing. ${FORMS}`);
  switch (kind) {
    case "agent":
      return [{ target: `agent:${name}` }];
    case "thread":
      return [{ target: `thread:${name}`, ...(narrowing.agent !== undefined && { agent: narrowing.agent }) }];
    case "pid":
      return byPid(ledger, name, narrowing);
    case "run": {
      const runs = (await ledger.find({ name })).filter(({ target }) => target.startsWith("run:"));
      return runs.some(({ target }) => target === typed) ? [{ target: `run:${name}` }] : runs;
    }
    default:
      return byName(ledger, typed, narrowing);
  }
}

/** `--agent` narrows only a thread. Passed over beside another target, it would let `kill all --agent A` reach everyone. */
export function checkAgentFlag(typed: string, agent: string | undefined): void {
  if (agent === "") throw new InputError("--agent is empty. Give the agent's name, or leave it out.");
  if (agent === undefined || typed === `agent:${agent}` || !/^(all$|last$|run:|agent:|pid:)/.test(typed)) return;
  throw new InputError(
    `--agent says whose thread is meant, and does not narrow "${printable(typed)}". Leave it out, or make the target ${shellWord(`agent:${agent}`)}.`,
  );
}

/**
 * Turns what an operator typed into one target, or throws `InputError`. `agent:` and `thread:` are taken at their
 * word, since a latch may be set before the first run.
 */
export async function resolveTarget(ledger: Ledger, typed: string, narrowing: Narrowing = {}): Promise<Aim> {
  if (typeof typed !== "string") throw new InputError(`The target must be text. ${FORMS}`);
  checkAgentFlag(typed, narrowing.agent);
  return only(typed, await candidates(ledger, typed, narrowing), ledger);
}

/** The one run that was meant. For a thread or an agent that is its newest, of `door` if one is given. */
export async function resolveRun(ledger: Ledger, typed: string, narrowing: Narrowing = {}): Promise<RunEntry> {
  if (typed === "all") throw new InputError('This needs one run, not "all". Give its id, or "last".');
  const aim = await resolveTarget(ledger, typed, narrowing);
  const { kind, name } = splitTarget(aim.target);
  const runs = await ledger.runs({ ...aim, limit: MOST_LISTED });
  const listed = new Set(runs.map(({ id }) => id));
  const { door } = narrowing;
  const run = runs.find((entry) => {
    if (kind === "run") return entry.id === name;
    return door === undefined ? !listed.has(entry.parent ?? "") : entry.door === door;
  });
  if (!run) throw new InputError(`${printable(aim.target)} has no such run in ${ledger.where}. See: killcord status`);
  return run;
}
