import { homedir } from "node:os";
import { join, resolve } from "node:path";

/** A container or a serverless function may run as a user that has no home. */
export function userHome(env: NodeJS.ProcessEnv = process.env): string {
  try {
    return (process.platform === "win32" ? env.USERPROFILE : env.HOME) || homedir();
  } catch {
    return "/nonexistent";
  }
}

/** The folder for killcord's state. Whoever creates it does so with mode 0o700. */
export function homeFolder(env: NodeJS.ProcessEnv = process.env, home?: string): string {
  if (env.KILLCORD_HOME) return resolve(env.KILLCORD_HOME);
  if (process.platform === "win32")
    return join(env.LOCALAPPDATA ?? join(home ?? userHome(), "AppData", "Local"), "killcord");
  if (process.platform === "darwin") return join(home ?? userHome(), "Library", "Application Support", "killcord");
  return join(env.XDG_STATE_HOME || join(home ?? userHome(), ".local", "state"), "killcord");
}
