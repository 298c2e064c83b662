import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { InputError, messageOf } from "../../errors.js";
import { homeFolder } from "../../host/home.js";
import { digestRegularFile, writeNew } from "./disk.js";
import type { Change } from "./entry.js";
import { locate, parentOf, textOf } from "./raw-path.js";

/** A new folder for the copies that one rollback makes. It is outside the store, so pruning never reaches it. */
export function copiesFolder(run: string, env: NodeJS.ProcessEnv): string {
  for (let n = 1; ; n++) {
    const folder = join(homeFolder(env), "kept", `${encodeURIComponent(run)}-${n}`);
    if (!existsSync(folder)) return folder;
  }
}

/** Copies the file that each change would replace or remove from `folder` to the same path in `target`. */
export function copyOut(folder: string, changes: readonly Change[], target: string): void {
  for (const { path } of changes) {
    try {
      mkdirSync(locate(target, parentOf(path)), { recursive: true, mode: 0o700 });
      const source = locate(folder, path);
      writeNew(locate(target, path), (write) => digestRegularFile(source, Number.POSITIVE_INFINITY, write));
    } catch (error) {
      throw new InputError(
        `${textOf(path)} may have no other copy, and could not be copied to ${target}: ${messageOf(error)}. ` +
          "Nothing was changed. Make room there, or move the file away, and try again.",
      );
    }
  }
}
