#!/usr/bin/env node
// The package's `bin`, once the build has made it CommonJS. A command would spend most of its time in Node's loader of
// ES modules, so commands run from bundles. `hook` starts twice for each tool call, and has a bundle of its own.
import { loadBundle } from "./code-cache.js";
import type { Command } from "./definition.js";

async function hook(args: string[]): Promise<number> {
  const bundle = loadBundle(`${__dirname}/bundle/hook.cjs`);
  const code = await (bundle.exports as { default: Command }).default.start("hook", args);
  bundle.keepCode();
  return code;
}

const [name, ...args] = process.argv.slice(2);
if (name !== "hook" || args.includes("--help") || args.includes("-h")) require(`${__dirname}/bundle/commands/main.cjs`);
else {
  hook(args).then(process.exit, (error) => {
    // This is the exit code on which a client refuses the call.
    process.stderr.write(`killcord: ${error.message}\n`, () => process.exit(2));
  });
}
