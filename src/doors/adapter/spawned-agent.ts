// An agent that a framework runs as a process of its own. It gets the gateway that `killcord run` gives its command.
import { constants } from "node:os";
import { InputError } from "../../errors.js";
import type { Run } from "../../gate/run.js";
import { DeadMansSwitch } from "../../supervisor/dead-mans-switch.js";
import { thisPidSpace } from "../../supervisor/registry.js";
import { DEFAULT_GRACE, endTree } from "../../supervisor/tree/end.js";
import { backendFrom, type LaunchedCommand, launch } from "../../supervisor/tree/launch.js";
import { printable } from "../../text/printable.js";
import { superviseModels } from "../gateway/supervised.js";
import type { AgentProcess, ToolCall } from "./types.js";

export interface SpawnedAgent {
  readonly process: AgentProcess;
  /** Tells the gateway that the adapter is about to admit this call. */
  claimCall(call: Pick<ToolCall, "id" | "name" | "args">): Promise<unknown>;
  /** Closes the gateway. After a stop, it resolves once the agent's processes are gone. */
  close(): Promise<void>;
}

const warn = (text: string): void => process.emitWarning(printable(text), "KillcordWarning");

async function exitOf({ exit }: LaunchedCommand, program: string | undefined): AgentProcess["exited"] {
  const ended = await exit;
  if ("error" in ended) throw new InputError(`The program ${program} could not be started: ${ended.error}.`);
  if ("code" in ended) return { code: ended.code, signal: null };
  const named = "signal" in ended && Object.entries(constants.signals).find(([, number]) => number === ended.signal);
  return { code: null, signal: named ? (named[0] as NodeJS.Signals) : "SIGKILL" };
}

/** What to do for each live agent as this process exits. One listener serves them all. */
const atExit = new Set<(code: number) => void>();
function onExit(code: number): void {
  for (const each of atExit) each(code);
}

function signalAgent({ root, tree }: LaunchedCommand, signal: NodeJS.Signals): void {
  tree.system.signal(
    tree.members().filter(({ pid }) => pid === root.pid),
    signal,
  );
}

/** If this process dies, nothing could stop the agent any more, so its processes are ended. Returns how to undo that. */
function endWithThisProcess(run: Run, launched: LaunchedCommand): () => void {
  const { root, tree } = launched;
  const deadMansSwitch = new DeadMansSwitch(process.env, "ignore");
  const identity = { run: run.id, agent: run.agent, thread: run.thread, began: Date.now(), space: thisPidSpace() };
  deadMansSwitch.arm({ ...identity, root, handle: tree.handle, grace: DEFAULT_GRACE, rollback: false });
  // An app may exit as soon as it has the agent's answer. What the agent left running is then its work.
  const leave = (code: number): void => {
    if (code !== 0 || run.stoppedBy) return;
    signalAgent(launched, "SIGTERM");
    deadMansSwitch.disarm();
  };
  if (atExit.size === 0) process.on("exit", onExit);
  atExit.add(leave);
  return () => {
    deadMansSwitch.disarm();
    atExit.delete(leave);
    if (atExit.size === 0) process.off("exit", onExit);
  };
}

export async function spawnAgent(
  run: Run,
  command: readonly string[],
  cwd: string,
  env: NodeJS.ProcessEnv,
): Promise<SpawnedAgent> {
  run.signal.throwIfAborted();
  const backend = backendFrom(process.env);
  const models = await superviseModels({ run, command, env, warn: (text) => run.signal.aborted || warn(text) });
  const { gateway } = models;
  gateway.session.resultFilter.mcpPrefix = "mcp__";
  const stdio = ["pipe", "pipe", "pipe"] as const;
  const launched = await launch({ command, cwd, env: models.env, stdio, detached: false, backend });
  const { tree, child } = launched;
  const exited = exitOf(launched, command[0]);
  exited.catch(() => {});
  if (!child?.stdin || !child.stdout || !child.stderr) {
    tree.release();
    await models.close();
    await exited;
    throw new InputError(`The program ${command[0]} could not be started.`);
  }

  const disarm = endWithThisProcess(run, launched);
  let ending: Promise<void> | undefined;
  // What the agent leaves running after any other end may be its work, such as a server that it was asked to start.
  const endIfStopped = (): void => {
    if (!run.stoppedBy) return;
    ending ??= endTree(tree, { grace: DEFAULT_GRACE }).then(({ gone, survivors }) => {
      if (!gone)
        warn(`Some of the agent's processes survived the stop: ${survivors.map(({ pid }) => pid).join(", ")}.`);
    });
    ending.catch(() => {});
  };
  run.signal.addEventListener("abort", endIfStopped);
  endIfStopped();

  const tell = (notice: object) => gateway.session.calls.notice({ policy: run.policy.version, ...notice });
  return {
    process: {
      stdin: child.stdin,
      stdout: child.stdout,
      stderr: child.stderr,
      exited,
      get modelCalls() {
        return gateway.modelCalls;
      },
      claimSession: async (session) => void (await tell({ session })),
      kill: (signal) => signalAgent(launched, signal),
    },
    claimCall: (call) => tell({ call }),
    async close() {
      try {
        await models.close();
        endIfStopped();
        await ending;
      } finally {
        disarm();
        run.signal.removeEventListener("abort", endIfStopped);
        tree.release();
      }
    },
  };
}
