import { fileURLToPath } from "node:url";

/** The command line's own script, for a command that starts another. */
export const MAIN = fileURLToPath(new URL("main.js", import.meta.url));
