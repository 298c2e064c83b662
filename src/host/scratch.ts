import { rmSync } from "node:fs";

const TRIES = 20;

/**
 * Removes a temporary folder, and never throws. A process that is still ending, such as a dead man's switch, may write
 * to it meanwhile, and Node's own retries do not list the folder again.
 */
export function removeScratch(folder: string): void {
  for (let tries = 0; tries < TRIES; tries++) {
    try {
      rmSync(folder, { recursive: true, force: true, maxRetries: 1, retryDelay: 50 });
      return;
    } catch {
      // After the last try, the system's own cleaning of temporary files will have it.
    }
  }
}
