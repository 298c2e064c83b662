// The command line by which a client starts this copy of killcord.
import { realpathSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { shellWord } from "../../text/shell-word.js";
import type { Client } from "./clients.js";

export interface Launcher {
  readonly command: string;
  /** Why the command may stop working, if it may. */
  readonly caution?: string;
}

const BIN = fileURLToPath(new URL("../../cli/bin.cjs", import.meta.url));
const IN_PROJECT = "node_modules/killcord/dist/cli/bin.cjs";

/** Settings are often committed, so a form that works on another machine comes first. `npx` is too slow for a hook. */
export function launcherFor(client: Client, folder: string, env: NodeJS.ProcessEnv): Launcher {
  const posix = process.platform !== "win32";
  // Gemini's variable names the folder that it started in, which is also where it reads the settings and runs hooks.
  const project = { "claude-code": posix ? '"$CLAUDE_PROJECT_DIR"/' : undefined, gemini: "./" }[client.id];
  if (project && isThisCopy(join(folder, IN_PROJECT))) return { command: `node ${project}${IN_PROJECT}` };
  // npm and npx put folders on PATH that the client will not have.
  const lasting = (env.PATH ?? "").split(delimiter).filter((entry) => entry && !entry.includes("node_modules"));
  if (lasting.some((entry) => isThisCopy(join(entry, "killcord")))) return { command: "killcord" };
  const path = posix ? shellWord(BIN) : `"${BIN.replaceAll("\\", "/")}"`;
  const caution = BIN.includes("_npx")
    ? "The hooks run killcord from npx's cache. If that is cleared, every call is refused."
    : "The hooks name a path on this machine. Anywhere else they refuse every call, so do not commit them.";
  return {
    command: `node ${path}`,
    caution: `${caution}\nTo avoid that, install killcord globally and run this again.`,
  };
}

function isThisCopy(path: string): boolean {
  try {
    return realpathSync(path) === realpathSync(BIN);
  } catch {
    return false;
  }
}
