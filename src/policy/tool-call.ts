// What a tool call runs and changes. Tools have no common format, so it goes by the names of tools and arguments that
// coding agents and MCP servers use.
import { memoizeByName } from "../text/memoize.js";
import { patchedBy } from "../text/patch.js";
import { isRecord } from "../text/record.js";

export interface ChangedPath {
  readonly path: string;
  /** It is removed or moved, with everything below it. */
  readonly deep?: boolean;
}

export interface ToolCall {
  /** Shell lines, or lists of one command's arguments. */
  readonly lines: readonly (string | string[])[];
  readonly changes: readonly ChangedPath[];
  /** Where it works, from the folder of its action. */
  readonly folder: string;
}

const SHELL_KEY = /^(command|commands|cmd|command_?line|script|argv|chars|keys)$/i;
const FOLDER_KEYS = ["cwd", "workdir", "dir_path", "directory", "working_directory"];
const PATH_KEY =
  /(path|file|file_?name|dir|directory|folder)s?$|^(source|src|destination|dest|dst|target|from|to|uri)$/i;
const SOURCE_KEY = /^(source|src|from|old)/i;
/** A folder that a move or a removal happens in, or leads to. What is in it stays. */
const BESIDE_KEY = /^(dest|dst|to|new|target_?(dir|folder)|repo|project|root|base|workspace)/i;
const CONTENT_KEY = /^(contents?|new_?(string|str|text|source)|file_text|edits)$/i;

const SHELL_TOOL = / (bash|sh|shell|terminal|exec) /;
const WRITING_TOOL =
  / (write|edit|editor|replace|create|append|insert|save|put|update|modify|overwrite|patch|copy|cp|download|truncate|touch|chmod|link|symlink) /;
const REMOVING_TOOL = / (delete|remove|rm|unlink|trash|move|mv|rename) /;
const MESSAGING_TOOL = / (comments?|issues?|review|message|email|ticket) /;

/** Such a tool has one argument, whatever its name, and it is a shell line or a patch. */
const TEXT_KEYS = ["input", "code", "patch", "diff"];

interface ToolTraits {
  readonly shell: boolean;
  readonly patches: boolean;
  readonly writes: boolean;
  readonly removes: boolean;
  readonly copies: boolean;
  readonly isMessaging: boolean;
}

const traitsOf = memoizeByName((name): ToolTraits => {
  const own = name.slice(-200).split("__").at(-1) ?? "";
  const words = ` ${own.replace(/(?<=[a-z])(?=[A-Z])|[^a-zA-Z]+/g, " ").toLowerCase()} `;
  return {
    shell: SHELL_TOOL.test(words),
    patches: / (patch|diff) /.test(words) && !/ (get|read|show|view|git diff) /.test(words),
    writes: WRITING_TOOL.test(words),
    removes: REMOVING_TOOL.test(words),
    copies: / (copy|cp) /.test(words),
    isMessaging: MESSAGING_TOOL.test(words),
  };
});

const roleOf = memoizeByName((key) => {
  if (SHELL_KEY.test(key)) return "shell";
  if (CONTENT_KEY.test(key)) return "content";
  return PATH_KEY.test(key.slice(-40)) && !FOLDER_KEYS.includes(key) ? "path" : "other";
});

export const textsIn = (value: unknown): string[] => [value].flat().filter((item) => typeof item === "string");

/** It calls no getter: of an agent on another machine, that would ask for a text which is of no use here. */
function objectsAt(holder: object, key: string): Record<string, unknown>[] {
  const stored = (from: object, at: string): unknown => Object.getOwnPropertyDescriptor(from, at)?.value;
  const value = stored(holder, key);
  return (Array.isArray(value) ? Object.keys(value).map((at) => stored(value, at)) : [value]).filter(isRecord);
}

/** The paths that a writing tool changes: those among `args`, and in the objects that its lists hold. */
function pathsIn(args: Record<string, unknown>, traits: ToolTraits, depth = 0): ChangedPath[] {
  return Object.keys(args).flatMap((key) => {
    const role = roleOf(key);
    const paths = role === "path" && !(traits.copies && SOURCE_KEY.test(key)) ? textsIn(args[key]) : [];
    const own = paths.map((path) => ({ path, deep: traits.removes && !BESIDE_KEY.test(key) }));
    const below = depth < 2 && !/^contents?$/.test(key) ? objectsAt(args, key) : [];
    return [...own, ...below.flatMap((item) => pathsIn(item, traits, depth + 1))];
  });
}

/** A list is one command's arguments, but under `commands` it is several lines. */
function linesIn(key: string, value: unknown, args: Record<string, unknown>): (string | string[])[] {
  if (Array.isArray(value)) return key === "commands" ? textsIn(value) : [textsIn(value)];
  if (typeof value !== "string") return [];
  return Array.isArray(args.args) ? [value, [value, ...textsIn(args.args)]] : [value];
}

/** Undefined for a call that runs no command and changes no file. */
export function readToolCall(name: string, given: unknown): ToolCall | undefined {
  const args = typeof given === "string" ? { input: given } : given;
  if (!isRecord(args)) return undefined;
  const traits = traitsOf(name);
  const lines: (string | string[])[] = [];
  let [hasPath, hasContent] = [false, false];
  for (const key in args) {
    const role = roleOf(key);
    if (role === "path") hasPath = true;
    else if (role === "content") hasContent = true;
    else if (role === "shell" || (traits.shell && TEXT_KEYS.includes(key)))
      lines.push(...linesIn(key, args[key], args));
  }
  const edits = (traits.writes || traits.removes || (hasPath && hasContent)) && args.command !== "view";
  if (traits.isMessaging || (lines.length === 0 && !edits && !traits.patches)) return undefined;

  const [folder = "."] = FOLDER_KEYS.flatMap((key) => textsIn(args[key]));
  const patches = traits.patches ? Object.values(args).flatMap(textsIn) : [];
  const patched = patches.flatMap((text) => patchedBy(text)).map((path) => ({ path }));
  return { lines: traits.patches ? [] : lines, changes: [...(edits ? pathsIn(args, traits) : []), ...patched], folder };
}
