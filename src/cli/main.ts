#!/usr/bin/env node
// Runs any command from the modules as they were compiled. It loads that one command and nothing else.
import type { Command } from "./definition.js";
import { start } from "./start.js";

async function dispatch([name = "", ...args]: string[]): Promise<number> {
  const file = new URL(`commands/${name}.js`, import.meta.url);
  // Importing node:fs as a module would load its promise and stream APIs too.
  if (/^[a-z]+$/.test(name) && process.getBuiltinModule("node:fs").existsSync(file)) {
    const command: Command = (await import(file.href)).default;
    return command.start(name, args);
  }
  return (await import("./help.js")).answer(name, args).then(() => 0);
}

await start(() => dispatch(process.argv.slice(2)));
