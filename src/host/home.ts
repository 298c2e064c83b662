import { homedir } from "node:os";
import { join, resolve } from "node:path";

/** The folder for killcord's state. Whoever creates it does so with mode 0o700. */
export function homeFolder(env: NodeJS.ProcessEnv = process.env, home?: string): string {
  if (env.KILLCORD_HOME) return resolve(env.KILLCORD_HOME);
  if (process.platform === "win32")
    return join(env.LOCALAPPDATA ?? join(home ?? homedir(), "AppData", "Local"), "killcord");
  if (process.platform === "darwin") return join(home ?? homedir(), "Library", "Application Support", "killcord");
  return join(env.XDG_STATE_HOME || join(home ?? homedir(), ".local", "state"), "killcord");
}
