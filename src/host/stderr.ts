/**
 * Node opens its stderr when any socket closes, and that makes a pipe non-blocking for every process that shares it.
 * A command would then lose output, or fail, whenever the pipe is full. So it is opened now, and put back.
 */
export function keepStderrBlocking(): void {
  (process.stderr as { _handle?: { setBlocking?(blocking: boolean): void } })._handle?.setBlocking?.(true);
}
