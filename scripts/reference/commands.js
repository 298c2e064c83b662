import { catalogue } from "../../test/support/heavy-internals.js";
import { escaped, page, table } from "./markdown.js";

const INTRODUCTION = `This page holds the text of \`killcord COMMAND --help\` for every command.
[Targets, durations and exit codes](command-line.md) are the same for all of them.`;

/** Help shows lists and examples as indented lines, which must keep their shape. */
const paragraph = (text) => (/^ {2}/m.test(text) ? `\`\`\`text\n${text}\n\`\`\`` : escaped(text));

async function section({ name, summary }) {
  const { usage, about = "", options = {} } = (await import(`../../dist/cli/commands/${name}.js`)).default;
  const rows = Object.entries(options).map(([flag, { type, short, value = "VALUE", about = "" }]) => [
    `\`${short ? `-${short}, ` : ""}--${flag}${type === "string" ? ` ${value}` : ""}\``,
    escaped(about),
  ]);
  return [
    `### ${name}`,
    `${summary}.`,
    `\`\`\`text\n${usage.replace(/^(?=\S)/gm, "killcord ")}\n\`\`\``,
    ...about.trim().split("\n\n").map(paragraph),
    rows.length > 0 && table(["Option", "Meaning"], rows),
  ];
}

export async function commands() {
  const parts = [];
  const all = catalogue();
  for (const [index, command] of all.entries()) {
    if (command.group !== all[index - 1]?.group) parts.push(`## ${command.group}`);
    parts.push(await section(command));
  }
  return page("# Commands", INTRODUCTION, parts);
}
