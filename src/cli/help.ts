import { readFileSync } from "node:fs";
import { InputError } from "../errors.js";
import { nearest } from "../text/nearest.js";
import { printable } from "../text/printable.js";
import { catalogue } from "./catalogue.js";
import type { Command, Definition } from "./definition.js";
import { usageOf } from "./flags.js";
import { paint, print } from "./output.js";
import { table } from "./table.js";

/** What people type for a command, from other tools' habits. */
const OTHER_NAMES = new Map([
  ["resume", "reset"],
  ["unpause", "reset"],
  ["ps", "status"],
  ["ls", "status"],
  ["list", "status"],
  ["tail", "log"],
  ["halt", "stop"],
  ["deny", "reject"],
  ["undo", "rollback"],
  ["check", "policy check"],
]);

function overview(): void {
  const commands = catalogue();
  print("killcord: the kill switch for AI agents\n\nUsage: killcord COMMAND [options]");
  for (const group of new Set(commands.map((command) => command.group))) {
    print(`\n${paint("bold", group)}`);
    for (const { name, summary } of commands.filter((command) => command.group === group)) {
      print(`  ${name.padEnd(10)}${summary}`);
    }
  }
  print(`
A TARGET is run:ID, thread:ID, agent:NAME, pid:N, last or all. You can also type just the name, or the start of an id.
Exit codes: 0 fine, 1 a check failed, 2 bad usage or input, 3 killcord stopped the agent.
More on one command: killcord COMMAND --help`);
}

/** Prints one command's help. */
export function printHelp(name: string, definition: Pick<Definition, "usage" | "about" | "options">): void {
  const summary = catalogue().find((command) => command.name === name)?.summary;
  const options = Object.entries(definition.options ?? {}).map(([flag, { type, short, value = "VALUE", about }]) => [
    `  ${short ? `-${short}, ` : ""}--${flag}${type === "string" ? ` ${value}` : ""}`,
    about,
  ]);
  const parts = [
    summary && `${summary}.`,
    usageOf(definition),
    definition.about?.trim(),
    options.length > 0 && table(options),
  ];
  print(parts.filter(Boolean).join("\n\n"));
}

/** Answers a first argument that names no command. */
export async function answer(word: string, [topic]: string[]): Promise<void> {
  if (["--version", "-v", "-V", "version"].includes(word)) {
    print(JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8")).version);
    return;
  }
  const names = catalogue().map(({ name }) => name);
  const helping = ["", "--help", "-h", "help"].includes(word);
  if (helping && topic === undefined) return overview();
  const asked = helping ? (topic ?? "") : word;
  if (names.includes(asked)) {
    const command: Command = (await import(`./commands/${asked}.js`)).default;
    await command.start(asked, ["--help"]);
    return;
  }
  if (asked.startsWith("-")) {
    throw new InputError(`The command comes before options such as ${printable(asked)}. See: killcord --help`);
  }
  const near = OTHER_NAMES.get(asked) ?? nearest(asked, names);
  const advice = near ? `Did you mean "killcord ${near}"?` : "See: killcord --help";
  throw new InputError(`There is no command "${printable(asked)}". ${advice}`);
}
