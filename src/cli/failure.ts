import { Denied, Halted, InputError, messageOf } from "../errors.js";
import { printable } from "../text/printable.js";
import { EXIT } from "./command.js";
import { tell } from "./output.js";

function lines(text: string): string {
  return text.split("\n").map(printable).join("\n");
}

/** Prints what a command threw, and returns the exit code for it. */
export function report(error: unknown): number {
  if (error instanceof InputError) {
    tell(`killcord: ${lines(error.message)}`);
    return EXIT.usage;
  }
  if (error instanceof Halted || error instanceof Denied) {
    tell(`killcord: ${printable(error.reason)}`);
    return error instanceof Halted ? EXIT.stopped : EXIT.failed;
  }
  // A system error names its call and its path. Anything else is a bug, and its stack helps to find it.
  const stack = error instanceof Error && !("syscall" in error) ? error.stack : undefined;
  tell(`killcord: ${lines(stack ?? messageOf(error))}`);
  return EXIT.failed;
}
