// Where the coding agents keep their settings.
import { join, resolve } from "node:path";
import { userHome } from "./home.js";

export const configHome = (env: NodeJS.ProcessEnv): string =>
  resolve(env.XDG_CONFIG_HOME || join(userHome(env), ".config"));

export type CodingAgent = "claude-code" | "codex" | "gemini" | "opencode" | "copilot" | "cursor";

/** The folder with each agent's settings for every project. */
export function settingsFolders(env: NodeJS.ProcessEnv): Record<CodingAgent, string> {
  const home = userHome(env);
  return {
    "claude-code": resolve(env.CLAUDE_CONFIG_DIR || join(home, ".claude")),
    codex: resolve(env.CODEX_HOME || join(home, ".codex")),
    gemini: resolve(env.GEMINI_CLI_HOME || home, ".gemini"),
    opencode: join(configHome(env), "opencode"),
    copilot: resolve(env.COPILOT_HOME || join(home, ".copilot")),
    cursor: join(home, ".cursor"),
  };
}
