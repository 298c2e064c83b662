// `killcord doctor`: for each coding agent, whether its hooks are set and have run in a project, and what is metered.
import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../errors.js";
import { settingsFolders } from "../../host/coding-agents.js";
import { isOnPath } from "../../host/find-program.js";
import { isWithin } from "../../host/within.js";
import type { RunEntry } from "../../ledger/entities.js";
import { loadPolicy } from "../../policy/load.js";
import { CLIENTS, type Client } from "./clients.js";
import { globalFileOf, inspectHooks } from "./install.js";
import { foldersUpFrom, policyFor } from "./policy.js";

export interface Diagnosis {
  readonly id: string;
  readonly title: string;
  /** Whether its program is on the PATH. */
  readonly found: boolean;
  /** The files that set killcord's hooks for this folder. */
  readonly hooks: readonly string[];
  readonly policy?: string;
  /** When a hook last ran for this project. */
  readonly fired?: number;
  /** What was counted in that session. */
  readonly metered: readonly ("calls" | "tokens" | "usd")[];
  /** How to have dollars and tokens counted, or why they cannot be. */
  readonly metering: string;
  /** Why the agent may be running unguarded. */
  readonly problems: readonly string[];
}

/** Codex records each hook that its user has trusted, under the hook's file and event. */
function isTrustedByCodex(file: string, env: NodeJS.ProcessEnv): boolean {
  const config = join(settingsFolders(env).codex, "config.toml");
  const text = existsSync(config) ? readFileSync(config, "utf8").replaceAll("\\\\", "\\") : "";
  return [file, realpathSync(file)].some((path) => text.includes(`${path}:pre_tool_use:`));
}

function diagnoseClient(client: Client, folder: string, runs: readonly RunEntry[], env: NodeJS.ProcessEnv): Diagnosis {
  const problems: string[] = [];
  const attempt = <T>(read: () => T) => {
    try {
      return read();
    } catch (error) {
      problems.push(messageOf(error));
      return undefined;
    }
  };
  const isInstalled = (file: string) => {
    const { installed = false, disabled = false } = attempt(() => inspectHooks(client, file)) ?? {};
    if (disabled) problems.push(`${file} sets disableAllHooks, so no hook runs.`);
    return installed;
  };
  const global = globalFileOf(client, env);
  const project = foldersUpFrom(folder).find(
    (above) => join(above, client.file) !== global && isInstalled(join(above, client.file)),
  );
  const hooks = [...(project ? [join(project, client.file)] : []), ...(isInstalled(global) ? [global] : [])];
  const policy = hooks.length > 0 ? attempt(() => policyFor(client, folder, env, !project)) : undefined;
  if (policy) attempt(() => loadPolicy(policy));

  const isHere = (path: unknown) =>
    typeof path === "string" && existsSync(path) && isWithin(realpathSync(path), realpathSync(project ?? folder));
  const last = runs
    .filter(({ door, details }) => door === "hooks" && details.client === client.id && isHere(details.project))
    .sort((a, b) => b.active - a.active)[0];
  // A client may skip hooks that have changed, so only a later session shows that these run.
  const working = last !== undefined && hooks.some((file) => statSync(file).mtimeMs <= last.active);
  if (hooks.length > 0 && !working) {
    const untrusted = client.id === "codex" && !hooks.some((file) => isTrustedByCodex(file, env));
    problems.push(
      untrusted
        ? "Codex has not trusted the hooks, and skips them. Type /hooks in Codex."
        : `The hooks have not run here since they were set. ${client.advice.split("\n")[0]}`,
    );
  }
  const supervised = runs.some(({ id, tokens }) => id === last?.parent && tokens > 0);
  return {
    id: client.id,
    title: client.title,
    found: isOnPath(client.program, env),
    hooks,
    policy,
    fired: last?.active,
    metered: [...(last ? ["calls" as const] : []), ...(supervised ? (["tokens", "usd"] as const) : [])],
    metering: client.unmetered
      ? `Tokens and dollars cannot be counted: ${client.unmetered}.`
      : `Tokens and dollars are counted under: killcord run --usd N -- ${client.program}`,
    problems,
  };
}

export const diagnose = (folder: string, runs: readonly RunEntry[], env: NodeJS.ProcessEnv): Diagnosis[] =>
  CLIENTS.map((client) => diagnoseClient(client, folder, runs, env));
