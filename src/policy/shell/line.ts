import type * as Bash from "unbash";
import { lazily } from "../library.js";
import { ANYTHING, isKnown, programOf, type Word, wordOfBody, wordsOf } from "./word.js";
import { isAssignment, wrappedBy } from "./wrappers.js";

export interface Command {
  /** The program and its arguments. Empty when it only sets variables or redirects. */
  readonly words: readonly Word[];
  /** The variables that it sets, each as `NAME=value`. */
  readonly assigns: readonly Word[];
  /** The files that its redirections write. */
  readonly writes: readonly Word[];
  /** What the line itself feeds to its standard input. */
  readonly input?: Word;
  /** Where each `cd` before it went. */
  readonly moves: readonly Word[];
  /** The commands that it runs, as `sudo` and `bash -c` do. */
  readonly inner: readonly Command[];
  /** The index in `words` at which its inner command starts. */
  readonly innerAt?: number;
  readonly transparent?: boolean;
}

const bash = lazily<typeof Bash>("unbash");

/** Past these a line counts as unknown. */
const LONGEST_LINE = 1_000_000;
const MOST_NESTED = 12;
const MOST_OPEN = 200;

/** Stands for whatever could not be read. */
export const UNKNOWN: Command = { words: [ANYTHING], assigns: [], writes: [], moves: [], inner: [] };

/** Variables whose value some program runs as a command. */
const RUN_BY_OTHERS = /^\w*(PAGER|EDITOR|VISUAL|_COMMAND|ASKPASS|EXTERNAL_DIFF)=/;

/** Arithmetic runs a substitution that stands in an array's index, even one that was in quotes. */
const HIDDEN_SUBSTITUTION = /^(\w+\+?=)?\w+\[(\$\(|`)/;

// No quote, expansion, operator or assignment: such a line needs no parser.
const PLAIN = /^[\w./][\w./-]*(?: [\w ./:=@,+%-]*)?$/;
const KEYWORD = /^(if|then|elif|else|fi|for|while|until|do|done|case|esac|in|select|function|time|coproc)( |$)/;

interface Setting {
  moves: readonly Word[];
  readonly depth: number;
  readonly input?: Word;
}

function commandOf(words: readonly Word[], setting: Setting, own: Partial<Command> = {}): Command {
  if (setting.depth > MOST_NESTED) return UNKNOWN;
  const { input = setting.input, writes = [] } = own;
  const { commands = [], scripts = [], readsInput, at, transparent } = wrappedBy(words) ?? {};
  const declares = /^(export|declare|typeset|local|readonly)$/.test(words[0]?.text ?? "");
  const assigns = [...(own.assigns ?? []), ...words.slice(1, declares ? undefined : (at ?? 0)).filter(isAssignment)];
  const below = () => ({ moves: setting.moves, depth: setting.depth + 1, input });
  const inner = [
    ...commands.map((command) => commandOf(command, below())),
    ...scripts.flatMap((script) => scriptOf(script, below())),
    ...(readsInput ? scriptOf(input ?? ANYTHING, { ...below(), input: undefined }) : []),
    ...assigns
      .filter(({ text }) => RUN_BY_OTHERS.test(text))
      .flatMap((word) => scriptOf({ ...word, text: word.text.replace(/^\w+=/, "") }, below())),
    ...([...words, ...assigns].some(({ text }) => HIDDEN_SUBSTITUTION.test(text)) ? [UNKNOWN] : []),
  ];
  const command = { words, assigns, writes, input, moves: setting.moves, inner, innerAt: at, transparent };
  if (/^(cd|pushd)$/.test(programOf(words[0]))) {
    setting.moves = [
      ...setting.moves.slice(-30),
      words.slice(1).find(({ text }) => !/^-./.test(text)) ?? { text: "~" },
    ];
  }
  return command;
}

function redirected(redirects: readonly Bash.Redirection[]): Partial<Command> {
  const writes: Word[] = [];
  let input: Word | undefined;
  for (const redirect of redirects) {
    if (redirect.type === "HereDoc") input = wordOfBody(redirect.body);
    else if (!redirect.target) continue;
    else if (redirect.type === "HereString") [input] = wordsOf(redirect.target);
    else if (redirect.operator.includes(">")) writes.push(...wordsOf(redirect.target));
    else input = ANYTHING;
  }
  return { writes, input };
}

function assignmentOf({ name, value }: Bash.Assignment): Word {
  const [word = ANYTHING] = value.type === "Word" ? wordsOf(value) : [];
  return { text: `${name}=${word.text}`, shape: word.shape && `${name}=*` };
}

/** What `command` prints, where the line shows it. It stays unknown, since printf and echo -e rewrite their text. */
function outputOf(command: Command | undefined): Word {
  const [program, ...rest] = command?.words ?? [];
  const printed = /^(echo|printf|ls)$/.test(programOf(program)) ? rest.filter(({ text }) => !/^-\w+$/.test(text)) : [];
  const text = programOf(program) === "cat" ? command?.input?.text : printed.map((word) => word.text).join(" ");
  return text ? { text, shape: "*" } : ANYTHING;
}

function collect(node: Bash.SyntaxNode, setting: Setting, found: Command[]): void {
  const children = (within: Setting) => bash().forEachChild(node, (child) => collect(child, within, found));
  switch (node.type) {
    case "Command": {
      children({ ...setting, input: undefined });
      const written = [...(node.name ? [node.name] : []), ...node.args];
      const words = written.flatMap((word) => (word.type === "Word" ? wordsOf(word) : [assignmentOf(word)]));
      const assigns = node.prefix.flatMap((part) => (part.type === "Assignment" ? [assignmentOf(part)] : []));
      found.push(commandOf(words, setting, { ...redirected(node.redirects), assigns }));
      return;
    }
    case "Pipeline":
      for (const [index, part] of node.commands.entries()) {
        const input = index > 0 ? outputOf(found.at(-1)) : setting.input;
        collect(part, node.commands.length > 1 ? { ...setting, input } : setting, found);
      }
      return;
    case "Redirected":
      found.push(commandOf([], setting, redirected(node.redirects)));
      break;
    case "For":
    case "Select": {
      const values = (node.wordlist ?? []).flatMap(wordsOf);
      const assigns = values.map((word) => ({ ...word, text: `${node.name.value}=${word.text}` }));
      found.push(commandOf([], setting, { assigns }));
      break;
    }
    case "Subshell":
      children({ ...setting });
      return;
    case "Script":
      if (node.errors?.length) found.push(UNKNOWN);
      break;
    case "CommandExpansion":
    case "ProcessSubstitution":
    case "ArithmeticCommandExpansion":
      // The parser reads a substitution when it is asked for, and reads all that is inside it again at each level.
      if (setting.depth > MOST_NESTED || !node.script) found.push(UNKNOWN);
      if (setting.depth <= MOST_NESTED) children({ ...setting, depth: setting.depth + 1 });
      return;
    case "ParameterExpansion":
      // ${x@P} runs the substitutions in x's value.
      if (node.operation?.type === "Transform" || node.operation?.type === "Unknown") found.push(UNKNOWN);
      break;
  }
  children(setting);
}

/** The parser's time grows with the square of the substitutions that are open at once. This count ignores quotes. */
function opensTooMany(text: string): boolean {
  let open = 0;
  for (const [mark] of text.matchAll(/[$<>]\(|\)/g)) {
    open = Math.max(0, open + (mark === ")" ? -1 : 1));
    if (open > MOST_OPEN) return true;
  }
  return false;
}

function scriptOf(script: Word, setting: Setting): Command[] {
  const { text } = script;
  if (script === ANYTHING || text.length > LONGEST_LINE || setting.depth > MOST_NESTED) return [UNKNOWN];
  // Text with an expansion in it is unknown as a whole, but the commands that show in it still count.
  const found = isKnown(script) && !text.includes("\0") ? [] : [UNKNOWN];
  if (PLAIN.test(text) && !KEYWORD.test(text)) {
    const words = text.split(" ").flatMap((word) => (word ? [{ text: word }] : []));
    return [...found, commandOf(words, setting)];
  }
  if (opensTooMany(text)) return [UNKNOWN];
  try {
    collect(bash().parse(text), setting, found);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    found.push(UNKNOWN);
  }
  return found;
}

// Every rule about a call asks about the same line.
let last: { readonly line: string; readonly commands: readonly Command[] } | undefined;

/** The simple commands of a bash line, those in substitutions too, or the one command of an argument list. */
export function commandsOf(line: string | readonly string[]): readonly Command[] {
  const setting = { moves: [], depth: 0 };
  if (typeof line !== "string") {
    const words = line.map((text) => ({ text }));
    return [commandOf(words, setting)];
  }
  if (last?.line !== line) last = { line, commands: scriptOf({ text: line }, setting) };
  return last.commands;
}

/** `commands` and all that they run. */
export function flattened(commands: readonly Command[]): Command[] {
  return commands.flatMap((command) => [command, ...flattened(command.inner)]);
}
