import { userInfo } from "node:os";
import { InputError } from "../errors.js";

/** The name under which this user's acts are recorded. */
export function operatorName(env: NodeJS.ProcessEnv = process.env): string {
  try {
    return userInfo().username;
  } catch {
    // A container may run under a uid that has no name.
    return env.USER ?? env.USERNAME ?? `uid ${process.getuid?.()}`;
  }
}

/** An agent may tighten its own limits and never loosen them. Only the sandbox keeps it from unsetting the variable. */
export function refuseInsideRun(act: string, env: NodeJS.ProcessEnv = process.env): void {
  if (!env.KILLCORD_RUN) return;
  throw new InputError(`"${act}" is refused inside a supervised run. A person must do it from another terminal.`);
}
