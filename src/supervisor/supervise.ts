import { constants } from "node:os";
import { isatty } from "node:tty";
import type { Run } from "../gate/run.js";
import { isUnderNohup } from "../host/terminal.js";
import { type FinishResult, finish } from "./finish.js";
import { followJobControl } from "./job-control.js";
import type { Limits } from "./limits.js";
import { writeAll } from "./notice.js";
import { type RegistrationOptions, TreeRegistration } from "./registration.js";
import { backendFrom, type Exit, launch } from "./tree/launch.js";
import { thisSystem } from "./tree/this-system.js";
import type { Tree } from "./tree/tree.js";
import { Watchdog } from "./watchdog.js";

const ENDING: readonly NodeJS.Signals[] = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"];
const PASSED_ON: readonly NodeJS.Signals[] =
  process.platform === "win32" ? ["SIGINT", "SIGHUP"] : [...ENDING, "SIGUSR1", "SIGUSR2"];
/** The command may die of a Ctrl-C before we hear of it ourselves, and that is no second press. */
const SAME_PRESS_MS = 200;
/** An exit this soon after a signal is the command's answer to it. */
const ANSWER_MS = 10_000;
/** Undoes what a full-screen program would have on its way out: colours, cursor, mouse, paste, keys and second screen. */
const TIDY_TERMINAL = "\x1b[0m\x1b[?25h\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?1006l\x1b[?2004l\x1b[?1047l";

export interface SuperviseOptions extends Omit<RegistrationOptions, "adopted"> {
  readonly run: Run;
  readonly command: readonly string[];
  readonly folder: string;
  /** The command's whole environment. */
  readonly commandEnv: NodeJS.ProcessEnv;
  readonly limits: Limits;
  /** Unless told, they are kept only after a command with no limits has exited by itself. */
  readonly leftovers?: "keep" | "end";
  /** How many processes of a sandbox stand above the user's command, which is the one that signals are meant for. */
  readonly wrappers?: number;
  readonly sandboxed?: boolean;
  readonly onStart: (started: { pid: number; tree: Tree }) => void;
  /** Called once the tree is dead, before the run is ended. */
  readonly close: () => Promise<void>;
}

export interface SuperviseResult extends FinishResult {
  /** Absent if killcord had to end the command. */
  readonly exit?: Exit;
  /** The command died of SIGINT in a terminal's foreground, as after Ctrl-C. */
  readonly interrupted: boolean;
}

/** Runs a command on this process's own terminal and pipes until it ends or is ended, and ends its run. */
export async function supervise(options: SuperviseOptions): Promise<SuperviseResult> {
  const { run, command, folder, limits, grace, env, say } = options;
  const backend = backendFrom(env);
  const terminal = () => (process.platform === "win32" ? "foreground" : thisSystem.find(process.pid)?.terminal);
  const output = limits.stall === undefined ? undefined : new (await import("./output.js")).OutputMonitor();
  const registration = new TreeRegistration(run, options);
  const nohup = isUnderNohup();
  // With a terminal the command stays in our process group, which is how Ctrl-C, Ctrl-Z and a resize reach it.
  const detached = nohup || terminal() === "none";
  const { root, tree, exit, child } = await launch({
    command,
    cwd: folder,
    env: options.commandEnv,
    stdio: output?.stdio ?? [0, 1, 2],
    detached,
    backend,
    // Nothing outside may talk to a program in a sandbox, or keep it alive.
    sharedFile: options.sandboxed ? undefined : registration.registry.sharedFile(run.id),
    announce: (handle) => registration.update({ handle }),
  });
  registration.attach(root, tree);
  output?.connect(child);

  // A full-screen program may answer Ctrl-Z by stopping only itself. The shell waits for us, so we must follow.
  const onSuspended = detached ? undefined : () => terminal() === "foreground" && process.kill(0, "SIGTSTP");
  const wrote = output && (() => output.hasWritten(tree));
  const watched = { run, registration, tree, root, exit, limits, grace, say, keepsAlive: true, wrote, onSuspended };
  const watchdog = new Watchdog(watched);
  const force = new AbortController();
  let endingSince = Number.POSITIVE_INFINITY;
  let signalledAt = Number.NEGATIVE_INFINITY;

  const onSignal = (signal: NodeJS.Signals) => {
    const typed = !detached && (signal === "SIGINT" || signal === "SIGQUIT") && terminal() === "foreground";
    if (ENDING.includes(signal)) {
      signalledAt = performance.now();
      if (signal === "SIGINT" && signalledAt > endingSince + SAME_PRESS_MS) force.abort();
      if (signalledAt > endingSince) return;
      // A suspended command cannot answer a signal.
      if (watchdog.paused) return watchdog.endWith({ kind: "exited", exit: { signal: constants.signals[signal] } });
    }
    // What was typed has reached the command already, and a second Ctrl-C means more to it than a first.
    if (typed) return;
    const members = tree.members();
    let entry = members.find(({ pid, started }) => pid === root.pid && started === root.started);
    for (let depth = 0; depth < (options.wrappers ?? 0); depth++) {
      entry = members.find(({ parent }) => parent === entry?.pid) ?? entry;
    }
    if (entry) tree.system.signal([entry], signal);
  };
  const passedOn = PASSED_ON.filter((signal) => signal !== "SIGHUP" || !nohup);
  for (const signal of passedOn) process.on(signal, onSignal);
  const stopFollowing = followJobControl(watched, watchdog);
  if (root.pid > 0) options.onStart({ pid: root.pid, tree });

  const result = await watchdog.watch().finally(stopFollowing);
  endingSince = performance.now();
  const ownExit = result.kind === "exited" ? result.exit : undefined;
  const limited = Object.values(limits).some((limit) => limit !== undefined);
  const byItself = ownExit !== undefined && "code" in ownExit && endingSince > signalledAt + ANSWER_MS;
  const leftovers = watchdog.paused ? "end" : (options.leftovers ?? (byItself && !limited ? "keep" : "end"));
  const close = async () => {
    if (result.kind === "ordered" && isatty(1) && terminal() === "foreground" && env.TERM !== "dumb") {
      void writeAll(1, Buffer.from(TIDY_TERMINAL));
    }
    await options.close();
  };
  const finished = await finish(
    { ...watched, env, leftovers, stopping: watchdog.stopping, force: force.signal, close },
    result,
  );
  for (const signal of passedOn) process.off(signal, onSignal);
  await output?.drained();
  // Our own copy of the signal is no guide: the command's death can be reported before it.
  const bySigint = ownExit !== undefined && "signal" in ownExit && ownExit.signal === constants.signals.SIGINT;
  return { ...finished, exit: ownExit, interrupted: bySigint && terminal() === "foreground" };
}
