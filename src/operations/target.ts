import { InputError } from "../errors.js";
import { identify, isAlive } from "../host/process-identity.js";
import { closestByFolder } from "../host/working-folder.js";
import type { LabelTarget, RunEntry, Selector, Target } from "../ledger/entities.js";
import { isLabelTarget, LONGEST_TARGET, normalizeLabel, takesAgent } from "../ledger/label-targets.js";
import type { Ledger } from "../ledger/ledger.js";
import type { TargetKind } from "../ledger/rules/listing.js";
import { printable } from "../text/printable.js";
import { shellWord } from "../text/shell-word.js";

/** The most entries that the ledger lists at once. */
export const MAX_LISTED = 10_000;

const MAX_SEARCHED_FOR_HERE = 1000;

export interface ResolveOptions {
  /** Narrows a thread or a label to this agent's runs. */
  readonly agent?: string;
  /** Settles a bare name's ambiguity in favour of this agent's thread, and narrows nothing else. */
  readonly prefer?: string;
  /** Makes `last` and `pid:N` look only at runs of this door. */
  readonly door?: string;
  /** The folder that `last` is meant from. The default is this process's. */
  readonly cwd?: string;
}

/** With `pid`, the run was meant as one of those that this process, on this machine, has opened. */
export interface Match extends Selector {
  readonly pid?: number;
}

const FORMS = "A target is run:ID, thread:ID, agent:NAME, label:KEY=VALUE, pid:N, last or all.";

export function splitTarget(target: Target): { kind: TargetKind; name: string } {
  const colon = target.indexOf(":");
  if (colon < 0) return { kind: "all", name: "" };
  return { kind: target.slice(0, colon) as TargetKind, name: target.slice(colon + 1) };
}

/** Reads `label:KEY=VALUE`. The value is all that follows the first `=`. */
export function labelTargetOf(typed: string): LabelTarget {
  const target = normalizeLabel(typed);
  if (target.length > LONGEST_TARGET) throw new InputError(`A target can have up to ${LONGEST_TARGET} characters.`);
  if (isLabelTarget(target)) return target;
  throw new InputError(`The target "${printable(typed)}" needs a key and a value, as in label:customer=acme.`);
}

/** What was typed matches more than one target. */
export class AmbiguousTarget extends InputError {}

function only(typed: string, selectors: readonly Match[], ledger: Ledger): Selector {
  const [first, second] = selectors;
  if (!first) {
    throw new InputError(`Nothing in ${ledger.where} matches "${printable(typed)}". ${FORMS} See: killcord status`);
  }
  const { pid: _, ...selector } = first;
  if (!second) return selector;
  const choices = selectors.slice(0, 10).map((selector) => `\n  ${targetWords(selector)}`);
  const more = selectors.length > 10 ? "\n  and more" : "";
  throw new AmbiguousTarget(`"${printable(typed)}" matches more than one target. Say which:${choices.join("")}${more}`);
}

/** The target as it is typed in a shell. A thread or a label comes with its agent. */
export function targetWords({ target, agent }: Selector): string {
  const owned = agent && takesAgent(target);
  return `${shellWord(target)}${owned ? ` --agent ${shellWord(agent)}` : ""}`;
}

function selectorOf(run: RunEntry): Selector {
  return { target: `run:${run.id}` };
}

function openedBy(pid: number): (run: RunEntry) => boolean {
  const { host, space } = identify(pid);
  return ({ process }) =>
    process?.pid === pid && process.host === host && process.space === space && isAlive(process) !== false;
}

async function liveWithPid(ledger: Ledger, pid: number, { door }: ResolveOptions): Promise<Match[]> {
  const live = await ledger.runs({ state: "running", limit: MAX_LISTED });
  const outermost = (fits: (run: RunEntry) => boolean): Selector[] => {
    const fitting = live.filter((run) => fits(run) && (door ?? run.door) === run.door);
    const ids = new Set(fitting.map(({ id }) => id));
    // A run covers the runs below it.
    return fitting.filter(({ parent = "" }) => !ids.has(parent)).map(selectorOf);
  };
  const supervising = outermost((run) => run.details.pid === pid);
  return supervising.length > 0 ? supervising : outermost(openedBy(pid)).map((selector) => ({ ...selector, pid }));
}

async function newest(ledger: Ledger, fits: (run: RunEntry) => boolean): Promise<RunEntry[]> {
  for (const limit of [20, MAX_LISTED]) {
    const found = (await ledger.runs({ limit })).find(fits);
    if (found) return [found];
  }
  return [];
}

/** Someone with agents at work in two projects means the one whose folder they are in. */
async function last(ledger: Ledger, { door, cwd }: ResolveOptions): Promise<RunEntry[]> {
  const fits = (run: RunEntry): boolean => (door === undefined ? !run.parent : run.door === door);
  const recent = (await ledger.runs({ limit: MAX_SEARCHED_FOR_HERE })).filter(fits);
  // A command that has worked all night may have had thousands of runs start since.
  const live = (await ledger.runs({ state: "running", limit: MAX_LISTED })).filter(fits);
  const found = closestByFolder([...recent, ...live], (run) => run.details.cwd, cwd) ?? recent[0];
  return found ? [found] : newest(ledger, fits);
}

async function byPid(ledger: Ledger, digits: string, narrowing: ResolveOptions): Promise<Match[]> {
  if (!/^\d+$/.test(digits)) throw new InputError(`"pid:${printable(digits)}" needs a number, as in pid:4242.`);
  const pid = Number(digits);
  const live = await liveWithPid(ledger, pid, narrowing);
  if (live.length > 0) return live;
  const { door } = narrowing;
  const isOwn = openedBy(pid);
  const ended = await newest(
    ledger,
    (run) => (run.details.pid === pid || isOwn(run)) && (door ?? run.door) === run.door,
  );
  return ended.map((run) => (run.details.pid === pid ? selectorOf(run) : { ...selectorOf(run), pid }));
}

/** Two agents may each have a thread of one id, and a bare name must not reach both by accident. */
async function threadsAt(ledger: Ledger, target: Target, { agent, prefer }: ResolveOptions): Promise<Selector[]> {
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
async function byName(ledger: Ledger, name: string, narrowing: ResolveOptions): Promise<Match[]> {
  const found: Selector[] = [];
  for (const selector of await ledger.find({ name })) {
    found.push(
      ...(selector.target.startsWith("thread:") ? await threadsAt(ledger, selector.target, narrowing) : [selector]),
    );
  }
  const { agent } = narrowing;
  if (agent !== undefined)
    return found.filter((selector) => selector.agent === agent || selector.target === `agent:${agent}`);
  const whole = found.filter(({ target }) => splitTarget(target).name === name);
  if (/^\d+$/.test(name)) whole.push(...(await liveWithPid(ledger, Number(name), narrowing)));
  return whole.length > 0 ? whole : found;
}

async function candidates(ledger: Ledger, typed: string, narrowing: ResolveOptions): Promise<Match[]> {
  if (typeof typed !== "string") throw new InputError(`The target must be text. ${FORMS}`);
  checkAgentFlag(typed, narrowing.agent);
  if (typed === "all") return [{ target: "all" }];
  if (typed === "last") return (await last(ledger, narrowing)).map(selectorOf);
  const whose = narrowing.agent !== undefined && { agent: narrowing.agent };
  if (typed.startsWith("label:")) return [{ target: labelTargetOf(typed), ...whose }];
  const [, kind, name = ""] = /^(run|thread|agent|pid):(.*)$/s.exec(typed) ?? [];
  if (typed === "" || (kind && name === "")) throw new InputError(`The target "${typed}" names nothing. ${FORMS}`);
  switch (kind) {
    case "agent":
      return [{ target: `agent:${name}` }];
    case "thread":
      return [{ target: `thread:${name}`, ...whose }];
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

/** `--agent` narrows only a thread or a label. Passed over beside another target, it would let `kill all --agent A` reach everyone. */
export function checkAgentFlag(typed: string, agent: string | undefined): void {
  if (agent === "") throw new InputError("--agent is empty. Give the agent's name, or leave it out.");
  if (agent === undefined || typed === `agent:${agent}` || !/^(all$|last$|run:|agent:|pid:)/.test(typed)) return;
  throw new InputError(
    `--agent says whose thread is meant, and does not narrow "${printable(typed)}". Leave it out, or make the target ${shellWord(`agent:${agent}`)}.`,
  );
}

/**
 * Turns what an operator typed into one target, or throws `InputError`. `agent:`, `thread:` and `label:` are taken at their
 * word, since a latch may be set before the first run.
 */
export async function resolveTarget(ledger: Ledger, typed: string, narrowing: ResolveOptions = {}): Promise<Selector> {
  return only(typed, await candidates(ledger, typed, narrowing), ledger);
}

/** As `resolveTarget`, except that the pid of a process with several runs means them all. */
export async function resolveTargets(
  ledger: Ledger,
  typed: string,
  narrowing: ResolveOptions,
): Promise<[Match, ...Match[]]> {
  const matches = await candidates(ledger, typed, narrowing);
  const [first, ...rest] = matches;
  return first && matches.every(({ pid }) => pid !== undefined) ? [first, ...rest] : [only(typed, matches, ledger)];
}

/** The one run that was meant. For a thread, an agent or a label that is its newest, of `door` if one is given. */
export async function resolveRun(ledger: Ledger, typed: string, narrowing: ResolveOptions = {}): Promise<RunEntry> {
  if (typed === "all") throw new InputError('This needs one run, not "all". Give its id, or "last".');
  const selector = await resolveTarget(ledger, typed, narrowing);
  const { kind, name } = splitTarget(selector.target);
  const runs = await ledger.runs({ ...selector, limit: MAX_LISTED });
  const listed = new Set(runs.map(({ id }) => id));
  const { door } = narrowing;
  const run = runs.find((entry) => {
    if (kind === "run") return entry.id === name;
    return door === undefined ? !listed.has(entry.parent ?? "") : entry.door === door;
  });
  if (!run)
    throw new InputError(`${printable(selector.target)} has no such run in ${ledger.where}. See: killcord status`);
  return run;
}
