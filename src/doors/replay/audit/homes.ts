import { readdirSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { settingsFolders } from "../../../host/coding-agents.js";
import { userHome } from "../../../host/home.js";

/** A place behind a folder that may not be opened gets a warning, and one that is not there gets none. */
export function mayExist(place: string): boolean {
  try {
    return statSync(place, { throwIfNoEntry: false }) !== undefined;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== "ENOTDIR";
  }
}

function databasesIn(folder: string): string[] {
  try {
    return readdirSync(folder).filter((name) => name.endsWith(".db"));
  } catch {
    return [];
  }
}

/** Where the coding agents keep their transcripts, by their own variables or else in the user's home. */
export function transcriptPlaces(env: NodeJS.ProcessEnv): string[] {
  const { "claude-code": claude, codex, gemini } = settingsFolders(env);
  const folder = (variable: string, ...usual: string[]) => env[variable]?.trim() || join(userHome(env), ...usual);
  const opencode = join(folder("XDG_DATA_HOME", ".local", "share"), "opencode");
  const databases = databasesIn(opencode);
  return [
    join(claude, "projects"),
    join(codex, "sessions"),
    join(codex, "archived_sessions"),
    join(gemini, "tmp"),
    ...(env.OPENCODE_DB ? [env.OPENCODE_DB] : databases.length > 0 ? databases : ["opencode.db"]).map((name) =>
      resolve(opencode, name),
    ),
    env.OPENHANDS_CONVERSATIONS_DIR || join(folder("OPENHANDS_PERSISTENCE_DIR", ".openhands"), "conversations"),
    join(folder("MSWEA_GLOBAL_CONFIG_DIR", ".config", "mini-swe-agent"), "last_mini_run.traj.json"),
  ];
}
