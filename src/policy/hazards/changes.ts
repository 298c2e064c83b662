// What one command does to which files.
import { patchedBy } from "../../text/patch.js";
import type { Command } from "../shell/parse.js";
import type { Word } from "../shell/word.js";
import { Arguments, inputOf, programIn, textsOf } from "./arguments.js";
import { foundBy, foundByFd } from "./listings.js";

export interface FileChange {
  /** `edit` keeps what is there, and `create` also changes nothing that exists. `move` takes a file away whole. */
  readonly how: "delete" | "overwrite" | "empty" | "edit" | "create" | "move";
  readonly word: Word;
  /** What is copied or moved. If `word` is a folder, they land in it. */
  readonly sources?: readonly Word[];
}

const each = (how: FileChange["how"], words: readonly Word[]): FileChange[] => words.map((word) => ({ how, word }));

/** For a program that expands wildcards itself. */
export const pathOrGlob = (text: string): Word => ({ text, shape: text.includes("*") ? "*" : undefined });

export const named = (how: FileChange["how"], paths: readonly string[]): FileChange[] =>
  paths.map((text) => ({ how, word: { text } }));

/** The files that a patch changes. Codex's format can delete one without showing what it held. */
export function changesInPatch(patch: string): FileChange[] {
  const deleted = [...patch.matchAll(/^[ \t]*\*\*\* Delete File:(.+)$/gm)].map(([, path = ""]) => path.trim());
  const how = (path: string) => (patch.includes(`*** Add File: ${path}`) ? "overwrite" : "edit");
  const written = patchedBy(patch).filter((path) => !deleted.includes(path));
  return [...named("delete", deleted), ...written.flatMap((path) => named(how(path), [path]))];
}

function byCopy(program: string, words: readonly Word[]): FileChange[] {
  const args = new Arguments(words, program === "rsync" ? /^(-e|--(exclude|include|filter))$/ : /^-[tmogS]$/);
  const sources = [...args.operands];
  const [word = sources.pop()] = args.values("-t", "--target-directory");
  if (!word || word.text.includes(":") || args.has("-n", "--no-clobber", "--dry-run")) return [];
  if (program === "install" && args.has("-d")) return each("create", args.operands);
  if (sources.length === 0 || (program === "ln" && !args.has("-f", "--force"))) return [];
  if (args.has("--delete", "--delete-after", "--delete-before")) return each("delete", [word]);
  const how = args.has("--backup") || (program !== "rsync" && args.has("-b")) ? "edit" : "overwrite";
  return [
    { how, word, sources },
    ...each("move", program === "mv" || args.has("--remove-source-files") ? sources : []),
  ];
}

function byProgram(command: Command): FileChange[] {
  const program = programIn(command);
  const words = command.words.slice(1);
  const parsed = (valued?: RegExp) => new Arguments(words, valued);
  switch (program.replace(/@.*/, "")) {
    case "rm":
    case "unlink":
      return each("delete", parsed().operands);
    case "rimraf":
    case "del-cli":
      return each(
        "delete",
        parsed().operands.map((word) => (word.shape ? word : pathOrGlob(word.text))),
      );
    case "shx":
      return byProgram({ ...command, words });
    case "pnpm":
    case "yarn":
    case "bun":
      return /^(rimraf|del-cli|shx)$/.test(words[0]?.text ?? "") ? byProgram({ ...command, words }) : [];
    case "shred":
      return each("delete", parsed(/^-[ns]$/).operands);
    case "tar": {
      const args = parsed(/^(-[fCTX]|--(file|directory|exclude))$/);
      // In the old style, as in `tar czf out.tgz src`, the options and the archive are operands too.
      const files = args.operands.slice(args.has("-f", "--file") ? 0 : 2);
      return args.has("--remove-files") ? each("delete", files) : [];
    }
    case "zip":
      return parsed().has("-m", "--move") ? each("delete", parsed().operands.slice(1)) : [];
    case "find":
      return words.some(({ text }) => text === "-delete") ? each("delete", foundBy(command.words)) : [];
    case "fd":
    case "fdfind":
      return / (-[xX]|--exec(-batch)?) rm\b/.test(` ${textsOf(words).join(" ")}`)
        ? each("delete", foundByFd(command.words))
        : [];
    case "trash":
    case "trash-put":
      return each("move", parsed().operands);
    case "truncate":
      return each("empty", parsed(/^(-[sr]|--size)$/).operands);
    case "tee":
      return each(parsed().has("-a", "--append") ? "edit" : "overwrite", parsed().operands);
    case "dd":
      return words.flatMap((word) =>
        each("overwrite", /^of=/.test(word.text) ? [{ ...word, text: word.text.slice(3) }] : []),
      );
    case "cp":
    case "mv":
    case "ln":
    case "install":
    case "rsync":
      return byCopy(program, words);
    case "mkdir":
    case "touch":
      return each("create", parsed(/^-[mdtr]$/).operands);
    case "chmod":
    case "chown":
      return parsed().has("-R", "--recursive") ? each("edit", parsed().operands.slice(1)) : [];
    case "sed":
    case "gsed":
    case "perl": {
      const args = parsed(/^(-[ef]|--expression|--file)$/);
      const files = args.operands.filter(({ text }) => text !== "").slice(args.has("-e", "-f", "--expression") ? 0 : 1);
      return args.has("-i", "--in-place") ? each("edit", files) : [];
    }
    case "curl":
    case "wget": {
      const option = program === "curl" ? "-o" : "-O";
      const args = parsed(new RegExp(`^(${option}|--output|--output-document)$`));
      return args
        .values(option, "--output", "--output-document")
        .map((word) => ({ how: "overwrite", word, sources: [] }));
    }
    case "apply_patch":
    case "patch":
      return changesInPatch(inputOf(command) || (words[0]?.text ?? ""));
    default:
      return [];
  }
}

function printsNothing(command: Command): boolean {
  const program = programIn(command);
  const printed = command.words.slice(1).filter(({ text }) => !/^(-n|\/dev\/null|\s*)$/.test(text));
  return /^(:|true|echo|printf|cat|)$/.test(program) && printed.length === 0 && !command.input;
}

export function changesBy(command: Command): FileChange[] {
  const { writes, overwrites = [] } = command;
  const whole = printsNothing(command) ? "empty" : "overwrite";
  const redirected = writes.map((word): FileChange => ({ how: overwrites.includes(word) ? whole : "edit", word }));
  return [...redirected, ...byProgram(command)].filter(({ word }) => !/^(\d|-|)$/.test(word.text));
}
