import { accessSync, constants, statSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";

/**
 * The full path of a system program. Relative folders and `node_modules/.bin` are passed over: npm puts them on the
 * PATH, and an agent that may write only in its workspace could plant a program there.
 */
export function findProgram(name: string, env: NodeJS.ProcessEnv = process.env): string | undefined {
  const file = process.platform === "win32" ? `${name}.exe` : name;
  return pathFolders(env)
    .filter((folder) => isAbsolute(folder) && !/node_modules[\\/]\.bin/.test(folder))
    .map((folder) => join(folder, file))
    .find(isProgram);
}

/** Whether a shell would find `name`, in any folder. Use it only to tell the user, and `findProgram` to run a program. */
export function isOnPath(name: string, env: NodeJS.ProcessEnv): boolean {
  const endings = process.platform === "win32" ? [".exe", ".cmd", ".bat"] : [""];
  return pathFolders(env).some((folder) => endings.some((ending) => isProgram(join(folder, name + ending))));
}

const pathFolders = (env: NodeJS.ProcessEnv) => (env.PATH ?? env.Path ?? process.env.PATH ?? "").split(delimiter);

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
