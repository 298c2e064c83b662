import type * as Bash from "unbash";
import { lazily } from "../library.js";
import { mayBeSlow, metered, ParseLimit, ParseLimitExceeded } from "./parse-limit.js";
import { ANYTHING, isKnown, programOf, type Word, wordOfBody, wordsOf } from "./word.js";
import { isAssignment, wrappedBy } from "./wrappers.js";

export interface Command {
  /** The program and its arguments. Empty when it only sets variables or redirects. */
  readonly words: readonly Word[];
  /** The variables that it sets, each as `NAME=value`. */
  readonly assigns: readonly Word[];
  /** The files that its redirections write. */
  readonly writes: readonly Word[];
  /** Those of them that are emptied first. */
  readonly overwrites?: readonly Word[];
  /** The files that its redirections read. */
  readonly reads?: readonly Word[];
  /** The command before it in a pipeline. */
  readonly pipedFrom?: Command;
  /** What the line itself feeds to its standard input. */
  readonly input?: Word;
  /** Where each `cd` before it went. */
  readonly cdTargets: readonly Word[];
  /** The commands that it runs, as `sudo` and `bash -c` do. */
  readonly inner: readonly Command[];
  /** The index in `words` at which its inner command starts. */
  readonly innerAt?: number;
  readonly transparent?: boolean;
}

const bash = lazily<typeof Bash>("bash");

/** Past these a line counts as unknown. */
const LONGEST_LINE = 1_000_000;
const MAX_NESTED = 12;
/** What judging a word costs, in characters read. */
const WORD_COST = 40;

/** Stands for whatever could not be read. */
export const UNKNOWN: Command = { words: [ANYTHING], assigns: [], writes: [], cdTargets: [], inner: [] };

/** Variables whose value some program runs as a command. */
const RUN_BY_OTHERS = /^\w*(PAGER|EDITOR|VISUAL|_COMMAND|ASKPASS|EXTERNAL_DIFF)=/;

/** Arithmetic runs a substitution that stands in an array's index, even one that was in quotes. */
const HIDDEN_SUBSTITUTION = /^(\w+\+?=)?\w+\[(\$\(|`)/;

// No quote, expansion, operator or assignment: such a line needs no parser.
const PLAIN = /^[\w./][\w./-]*(?: [\w ./:=@,+%-]*)?$/;
const KEYWORD = /^(if|then|elif|else|fi|for|while|until|do|done|case|esac|in|select|function|time|coproc)( |$)/;

interface ParseState {
  cdTargets: readonly Word[];
  readonly depth: number;
  readonly input?: Word;
  readonly pipedFrom?: Command;
  readonly limit: ParseLimit;
}

function commandOf(words: readonly Word[], state: ParseState, own: Partial<Command> = {}): Command {
  if (state.depth > MAX_NESTED) return UNKNOWN;
  state.limit.spend(WORD_COST * words.length);
  const { input = state.input, writes = [], overwrites, reads } = own;
  const { cdTargets, pipedFrom } = state;
  const { commands = [], scripts = [], readsInput, at, transparent } = wrappedBy(words) ?? {};
  const declares = /^(export|declare|typeset|local|readonly)$/.test(words[0]?.text ?? "");
  const assigns = [...(own.assigns ?? []), ...words.slice(1, declares ? undefined : (at ?? 0)).filter(isAssignment)];
  const below = () => ({ ...state, depth: state.depth + 1, input });
  const inner = [
    ...commands.map((command) => commandOf(command, below())),
    ...scripts.flatMap((script) => scriptOf(script, below())),
    ...(readsInput ? scriptOf(input ?? ANYTHING, { ...below(), input: undefined }) : []),
    ...assigns
      .filter(({ text }) => RUN_BY_OTHERS.test(text))
      .flatMap((word) => scriptOf({ ...word, text: word.text.replace(/^\w+=/, "") }, below())),
    ...([...words, ...assigns].some(({ text }) => HIDDEN_SUBSTITUTION.test(text)) ? [UNKNOWN] : []),
  ];
  const files = { writes, overwrites, reads };
  const command = { words, assigns, ...files, input, pipedFrom, cdTargets, inner, innerAt: at, transparent };
  if (/^(cd|pushd)$/.test(programOf(words[0]))) {
    state.cdTargets = [
      ...state.cdTargets.slice(-30),
      words.slice(1).find(({ text }) => !/^-./.test(text)) ?? { text: "~" },
    ];
  }
  return command;
}

function redirected(redirects: readonly Bash.Redirection[], limit: ParseLimit): Partial<Command> {
  const [writes, overwrites, reads]: [Word[], Word[], Word[]] = [[], [], []];
  let input: Word | undefined;
  for (const redirect of redirects) {
    if (redirect.type === "HereDoc") input = wordOfBody(redirect.body, limit);
    else if (!redirect.target) continue;
    else if (redirect.type === "HereString") [input] = wordsOf(redirect.target, limit);
    else if (redirect.operator.includes(">")) {
      const files = wordsOf(redirect.target, limit);
      writes.push(...files);
      if (!/>>|<>/.test(redirect.operator)) overwrites.push(...files);
    } else {
      reads.push(...wordsOf(redirect.target, limit));
      input = ANYTHING;
    }
  }
  return { writes, overwrites, reads, input };
}

function assignmentOf({ name, value }: Bash.Assignment, limit: ParseLimit): Word {
  const [word = ANYTHING] = value.type === "Word" ? wordsOf(value, limit) : [];
  return { text: `${name}=${word.text}`, shape: word.shape && `${name}=*` };
}

/** What `command` prints, where the line shows it. It stays unknown, since printf and echo -e rewrite their text. */
function outputOf(command: Command | undefined): Word {
  const [program, ...rest] = command?.words ?? [];
  const printed = /^(echo|printf|ls)$/.test(programOf(program)) ? rest.filter(({ text }) => !/^-\w+$/.test(text)) : [];
  const text = programOf(program) === "cat" ? command?.input?.text : printed.map((word) => word.text).join(" ");
  return text ? { text, shape: "*" } : ANYTHING;
}

function collect(node: Bash.SyntaxNode, state: ParseState, found: Command[]): void {
  const { limit } = state;
  const children = (within: ParseState) => bash().forEachChild(node, (child) => collect(child, within, found));
  switch (node.type) {
    case "Command": {
      children({ ...state, input: undefined, pipedFrom: undefined });
      const written = [...(node.name ? [node.name] : []), ...node.args];
      const words = written.flatMap((word) =>
        word.type === "Word" ? wordsOf(word, limit) : [assignmentOf(word, limit)],
      );
      const assigns = node.prefix.flatMap((part) => (part.type === "Assignment" ? [assignmentOf(part, limit)] : []));
      found.push(commandOf(words, state, { ...redirected(node.redirects, limit), assigns }));
      return;
    }
    case "Pipeline":
      for (const [index, part] of node.commands.entries()) {
        const pipedFrom = index > 0 ? found.at(-1) : state.pipedFrom;
        const input = index > 0 ? outputOf(pipedFrom) : state.input;
        collect(part, node.commands.length > 1 ? { ...state, input, pipedFrom } : state, found);
      }
      return;
    case "Redirected":
      found.push(commandOf([], state, redirected(node.redirects, limit)));
      break;
    case "For":
    case "Select": {
      const values = (node.wordlist ?? []).flatMap((word) => wordsOf(word, limit));
      const assigns = values.map((word) => ({ ...word, text: `${node.name.value}=${word.text}` }));
      found.push(commandOf([], state, { assigns }));
      break;
    }
    case "Subshell":
      children({ ...state });
      return;
    case "Script":
      if (node.errors?.length) found.push(UNKNOWN);
      break;
    case "CommandExpansion":
    case "ProcessSubstitution":
    case "ArithmeticCommandExpansion":
      // The parser reads what stands between backticks from a copy without the escapes, which is not metered.
      if (node.text.startsWith("`") && node.text.includes("\\") && mayBeSlow(node.text)) throw new ParseLimitExceeded();
      if (state.depth > MAX_NESTED || !node.script) found.push(UNKNOWN);
      if (state.depth <= MAX_NESTED) children({ ...state, depth: state.depth + 1 });
      return;
    case "ParameterExpansion":
      // ${x@P} runs the substitutions in x's value.
      if (node.operation?.type === "Transform" || node.operation?.type === "Unknown") found.push(UNKNOWN);
      break;
  }
  children(state);
}

function scriptOf(script: Word, state: ParseState): Command[] {
  const { text } = script;
  if (script === ANYTHING || text.length > LONGEST_LINE || state.depth > MAX_NESTED) return [UNKNOWN];
  // Text with an expansion in it is unknown as a whole, but the commands that show in it still count.
  const found = isKnown(script) && !text.includes("\0") ? [] : [UNKNOWN];
  state.limit.spend(text.length);
  if (PLAIN.test(text) && !KEYWORD.test(text)) {
    const words = text.split(" ").flatMap((word) => (word ? [{ text: word }] : []));
    return [...found, commandOf(words, state)];
  }
  collect(bash().parse(metered(text, state.limit)), state, found);
  return found;
}

function read(line: string | readonly string[]): Command[] {
  const words = [line].flat().map((text) => ({ text }));
  const limit = new ParseLimit(words.reduce((sum, { text }) => sum + text.length, 0));
  const state = { cdTargets: [], depth: 0, limit };
  try {
    return typeof line === "string" ? scriptOf({ text: line }, state) : [commandOf(words, state)];
  } catch (error) {
    // None of it is given, so that the part that was read cannot pass for the whole.
    if (error instanceof ParseLimitExceeded || error instanceof RangeError) return [UNKNOWN];
    throw error;
  }
}

// Every rule about a call asks about the same line.
let last: { readonly line: string; readonly commands: readonly Command[] } | undefined;

/** The simple commands of a bash line, those in substitutions too, or the one command of an argument list. */
export function commandsOf(line: string | readonly string[]): readonly Command[] {
  if (typeof line !== "string") return read(line);
  if (last?.line !== line) last = { line, commands: read(line) };
  return last.commands;
}

/** `commands` and all that they run. */
export function flattened(commands: readonly Command[]): Command[] {
  return commands.flatMap((command) => [command, ...flattened(command.inner)]);
}
