// Puts a supervised run together: its policy, gateway, snapshot and sandbox, around the supervisor.

import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { superviseModels } from "../doors/gateway/supervised.js";
import { superviseGate } from "../doors/remote/supervised.js";
import { messageOf } from "../errors.js";
import { RunExporters, SENT_BY_SUPERVISOR, SUPERVISOR_CLOSE_TIMEOUT, senderIdOf } from "../exporters/run-exporters.js";
import { openGate } from "../gate/gate.js";
import type { Run } from "../gate/run.js";
import { homeFolder } from "../host/home.js";
import { keepStderrBlocking } from "../host/stderr.js";
import { findPolicy, loadPolicy, openPolicy } from "../policy/load.js";
import type { BudgetTerms } from "../policy/policy.js";
import { type Price, withPrices } from "../prices/price.js";
import { notice } from "../supervisor/notice.js";
import { endUnstartedRun, snapshotFor, waitUntilUnlatched } from "../supervisor/prepare.js";
import type { SandboxSettings } from "../supervisor/sandbox/flags.js";
import { type SuperviseResult, supervise } from "../supervisor/supervise.js";
import { DEFAULT_GRACE } from "../supervisor/tree/end.js";
import { backendFrom } from "../supervisor/tree/launch.js";
import { printable } from "../text/printable.js";
import { EXIT } from "./command.js";
import type { supervisorSettings } from "./supervisor-options.js";

export interface RunSettings extends ReturnType<typeof supervisorSettings> {
  readonly command: string[];
  readonly policy?: string;
  readonly stall?: number;
  readonly budgets: BudgetTerms[];
  readonly prices: Record<string, Price>;
  readonly leftovers?: "keep" | "end";
  readonly unattended: boolean;
  readonly sandbox?: SandboxSettings;
}

const REPORT_WAIT_MS = 5000;

const say = (line: string) => void notice(line);

async function superviseRun(run: Run, settings: RunSettings, exporters: RunExporters): Promise<SuperviseResult> {
  const { env } = process;
  const { timeout, stall, memory, rollback, snapshot } = settings;
  const folder = process.cwd();
  const closers: (() => Promise<void>)[] = [];
  const close = async () => {
    for (const closer of closers.splice(0).reverse()) await closer().catch((error) => say(printable(messageOf(error))));
  };
  try {
    await waitUntilUnlatched(run, say);
    await snapshotFor(run, { folder, snapshot, rollback, env, say });
    const { network = "open" } = settings.sandbox ?? {};
    const listed = network === "open" ? undefined : network.map(({ name }) => name);
    let { command } = settings;
    const models = await superviseModels({ run, command, env, listed, warn: say });
    closers.push(() => models.close());
    const ledger = settings.sandbox ? exporters.ledgerForSandbox(run) : run.ledger;
    const remote = await superviseGate(run, ledger, settings.sandbox !== undefined);
    closers.push(() => remote.close());
    let commandEnv: NodeJS.ProcessEnv = {
      ...models.env,
      KILLCORD_RUN: run.id,
      ...(run.policy.sinks.length > 0 && { [SENT_BY_SUPERVISOR]: senderIdOf(run) }),
      KILLCORD_GATE: remote.address,
      // A relative path would name another ledger once the command changes its folder.
      ...(env.KILLCORD_HOME && { KILLCORD_HOME: homeFolder(env) }),
      ...(settings.unattended && { KILLCORD_UNATTENDED: "1" }),
    };
    let within = "";
    let wrappers = 0;
    if (settings.sandbox) {
      const { openSandbox } = await import("../supervisor/sandbox/sandbox.js");
      const sandbox = await openSandbox({
        settings: settings.sandbox,
        command,
        folder,
        env: commandEnv,
        ports: [...models.ports, remote.port],
        interceptor: models.proxy?.interceptor,
        readable: models.proxy ? [models.proxy.folder] : [],
        policyFile: run.policy.path,
        ledger,
        run: run.id,
      });
      closers.push(async () => (await sandbox.close()).forEach(say));
      ({ command, env: commandEnv, wrappers } = sandbox);
      within = `, sandboxed by ${sandbox.backend}`;
    }
    // A snapshot can take long enough for a latch to arrive.
    await waitUntilUnlatched(run, say);
    return await supervise({
      run,
      command,
      folder,
      commandEnv,
      env,
      limits: { timeout, stall, memory },
      grace: settings.grace ?? DEFAULT_GRACE,
      rollback,
      chain: settings.chain,
      leftovers: settings.leftovers,
      wrappers,
      sandboxed: settings.sandbox !== undefined,
      say,
      close,
      onStart({ pid, tree }) {
        const { backend } = tree;
        models.proxy?.watch(tree);
        say(`Run ${run.id}, pid ${pid}, processes tracked by ${backend}${within}.`);
        run.note("supervising", { pid, means: backend }, { merge: true }).catch(() => {});
      },
    });
  } catch (error) {
    await close();
    await endUnstartedRun(run, error, env);
    throw error;
  }
}

async function exitCodeOf({ killed, gone, exit, interrupted }: SuperviseResult, program: string): Promise<number> {
  if (killed) {
    const { describeKill } = await import("../supervisor/describe-end.js");
    await notice(...(await describeKill(killed)));
  }
  if (!gone) return EXIT.failed;
  if (killed || !exit) return EXIT.stopped;
  if ("code" in exit) return exit.code;
  if ("signal" in exit) {
    // A shell goes on with its loop or its script unless the program that it waited for died of the Ctrl-C.
    if (interrupted && exit.signal === 2) process.once("exit", () => process.kill(process.pid, "SIGINT"));
    return 128 + exit.signal;
  }
  if ("lost" in exit) {
    say("The command has ended. Its exit code is lost, because the process that waited for it was killed.");
    return EXIT.failed;
  }
  const missing = exit.error === "ENOENT";
  say(`${printable(program)}: ${missing ? "command not found" : `could not be started (${exit.error})`}.`);
  return missing ? 127 : 126;
}

/** The run is over whatever the ledger does, so the report is given up after a short wait. */
async function sayReport({ id, ledger }: Run, { killed, exit }: SuperviseResult): Promise<void> {
  if (exit && "error" in exit) return;
  const lines = async () => {
    const [[entry], { reportRun }, { shortReport }] = await Promise.all([
      ledger.runs({ id }),
      import("../supervisor/report.js"),
      import("./views/report-facts.js"),
    ]);
    return entry?.ended ? shortReport(await reportRun(ledger, entry, process.env), killed !== undefined) : [];
  };
  const said = await Promise.race([lines().catch(() => []), sleep(REPORT_WAIT_MS, [], { ref: false })]);
  await notice(...said.map(printable));
}

/** Resolves with the exit code. */
export async function runCommand(settings: RunSettings): Promise<number> {
  const { command, agent, thread, budgets, unattended } = settings;
  const program = basename(command[0] ?? "");
  const file = settings.policy ?? findPolicy(process.cwd());
  const policy = file === undefined ? openPolicy(agent ?? program) : loadPolicy(file);
  backendFrom(process.env);
  keepStderrBlocking();
  const observer = new RunExporters({ warn: say, timeout: SUPERVISOR_CLOSE_TIMEOUT });
  const gate = await openGate({ policy: withPrices(policy, settings.prices), observer });
  try {
    // The arguments are left out: they often hold a prompt, and sometimes a secret.
    const { grace, rollback } = settings;
    const details = { program, cwd: process.cwd(), grace, rollback, ...(unattended && { unattended }) };
    const run = await gate.startRun({ door: "supervisor", agent, thread, budgets, details });
    if (file === undefined) say("There is no policy file, so only the flags apply.");
    const result = await superviseRun(run, settings, observer);
    const code = await exitCodeOf(result, command[0] ?? "");
    await sayReport(run, result);
    return code;
  } finally {
    await gate.close().catch(() => {});
    await notice();
  }
}
