import { prepareForHangUp } from "../host/terminal.js";

/** Runs one command as this process's whole work: it reports a failure, sets the exit code and ends the process. */
export async function start(command: () => Promise<number>): Promise<void> {
  prepareForHangUp();
  process.exitCode = await command().catch(async (error) => (await import("./failure.js")).report(error));
  // A user's graph, loaded by a command, may hold a socket or a timer open for ever.
  setTimeout(() => process.stdout.write("", () => process.stderr.write("", () => process.exit())), 500).unref();
}
