// What happens to this process when its terminal is closed.
import { codeOf } from "../errors.js";

// Every command loads this file, and importing node:fs as a module would load its promise and stream APIs too.
const { closeSync, fstatSync, readSync, statSync } = process.getBuiltinModule("node:fs");
const { isatty } = process.getBuiltinModule("node:tty");

/**
 * Options for a stat of what may be a pipe or a socket. Node's `realpathSync` looks at the result of the last plain stat,
 * and stops following links if that was of a pipe. Modules in a linked package would then be loaded twice, or not found.
 */
export const PIPE_SAFE = { bigint: true } as const;

/** Honours `nohup`, and keeps this process from aborting at its exit. */
export function prepareForHangUp(): void {
  if (isUnderNohup()) process.on("SIGHUP", () => {});
  const terminals = [0, 1, 2].filter((descriptor) => isatty(descriptor));
  if (terminals.length === 0 || process.platform === "win32") return;
  // Node puts back the modes of each terminal that it began with, and aborts if that one has been closed.
  process.on("exit", () => {
    for (const descriptor of terminals) if (!isatty(descriptor)) closeSync(descriptor);
  });
}

/** Node resets the signal that `nohup` ignores. GNU's leaves another sign: stdin is /dev/null, open only for writing. */
export function isUnderNohup(): boolean {
  try {
    const stdin = fstatSync(0, PIPE_SAFE);
    if (stdin.isCharacterDevice() && stdin.rdev === statSync("/dev/null", PIPE_SAFE).rdev) readSync(0, Buffer.alloc(1));
    return false;
  } catch (error) {
    return codeOf(error) === "EBADF";
  }
}
