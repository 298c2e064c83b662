// An agent that a framework runs as a process of its own. It gets the gateway that `killcord run` gives its command.
import { constants } from "node:os";
import { InputError } from "../../errors.js";
import type { Run } from "../../gate/run.js";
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
  const { root, tree, child } = launched;
  const exited = exitOf(launched, command[0]);
  exited.catch(() => {});
  if (!child?.stdin || !child.stdout || !child.stderr) {
    tree.release();
    await models.close();
    await exited;
    throw new InputError(`The program ${command[0]} could not be started.`);
  }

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
      kill(signal) {
        tree.system.signal(
          tree.members().filter(({ pid }) => pid === root.pid),
          signal,
        );
      },
    },
    claimCall: (call) => tell({ call }),
    async close() {
      await models.close();
      endIfStopped();
      await ending;
      run.signal.removeEventListener("abort", endIfStopped);
      tree.release();
    },
  };
}
