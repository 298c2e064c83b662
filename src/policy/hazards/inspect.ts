// Judges a tool call by what it would destroy, expose or publish. Nothing here runs the call.
import { basename, join, relative, resolve } from "node:path";
import { isRecord } from "../../text/record.js";
import { isWithin } from "../checks/inside.js";
import { type Command, commandsOf, flattened } from "../shell/parse.js";
import { ANYTHING, type Word } from "../shell/word.js";
import { SHELLS } from "../shell/wrappers.js";
import { readToolCall, type ToolCall, textsIn } from "../tool-call.js";
import { programIn, textsOf } from "./arguments.js";
import { changesBy, changesInPatch, type FileChange, named, pathOrGlob } from "./changes.js";
import { credentialHazards, readBy, tokenHazards } from "./credentials.js";
import { downloadHazards } from "./downloads.js";
import { familyHazards } from "./families.js";
import { fileHazards } from "./files.js";
import { gitCallIn, gitHazards, lineInSubmodules } from "./git.js";
import type { Hazard } from "./hazard.js";
import { Line, type Place, REMOTE } from "./line.js";
import { isDevice, isSourceRoot, isVersionOf } from "./places.js";
import { codeIn, readScript } from "./scripts.js";
import type { Workspace } from "./workspace.js";

export interface Call {
  /** The tool's name, such as `Bash` or `write_file`. */
  readonly name: string;
  readonly args: unknown;
  /** Where its relative paths start. The default is the project. */
  readonly cwd?: string;
}

export interface Inspection {
  readonly hazards: Hazard[];
  /** The paths that it writes, each with whether it writes all of it. */
  readonly writes: (readonly [path: string, whole: boolean])[];
  readonly reads: string[];
}

const NO_COMMAND: Command = { words: [], assigns: [], writes: [], cdTargets: [], inner: [] };
const MAX_DEPTH = 16;
const MAX_INPUTS = 16;
/** Telling a backup from another file reads the session's snapshots, so a wide copy is not asked about. */
const MAX_RESTORED = 16;

/** `command` as if it had started after those `cd`s, in place of its own first `skipped` ones. */
const movedTo = (command: Command, cdTargets: readonly Word[], skipped = 0): Command => ({
  ...command,
  cdTargets: [...cdTargets, ...command.cdTargets.slice(skipped)],
  inner: command.inner.map((inner) => movedTo(inner, cdTargets, skipped)),
});

const commandsAt = (text: string, cdTargets: readonly Word[]) =>
  commandsOf(text).map((each) => movedTo(each, cdTargets));

/** The files that copying `source` writes over, where `target` is the copy. Two folders are merged. */
function replacedBy(source: Place, target: Place, workspace: Workspace): Place[] {
  if (workspace.kindOf(target.path) !== "folder") return [target];
  const files = workspace.kindOf(source.path) === "folder" ? workspace.matching(join(source.path, "**", "*")) : [];
  if (!files) return [target];
  return files
    .map((file) => ({ ...target, path: join(target.path, relative(source.path, file)) }))
    .filter(({ path }) => workspace.kindOf(path) === "file");
}

class Inspector implements Inspection {
  readonly hazards: Hazard[] = [];
  readonly writes: Inspection["writes"] = [];
  readonly reads: string[] = [];

  constructor(
    private readonly line: Line,
    private readonly allowed: readonly string[],
  ) {}

  visit(command: Command, parent?: Command, depth = 0): void {
    const { line, hazards } = this;
    line.enter(command);
    const text = this.allowed.length > 0 ? `${textsOf(command.words).join(" ")} ` : "";
    if (depth > MAX_DEPTH || this.allowed.some((prefix) => text.startsWith(`${prefix.trim().replace(/\s+/g, " ")} `)))
      return;
    const program = programIn(command);
    const code = codeIn(command);
    const script = code ? readScript(code) : undefined;
    hazards.push(...familyHazards(command), ...downloadHazards(command, line), ...tokenHazards(command, line.text));
    const git = gitCallIn(command);
    if (git) hazards.push(...gitHazards(git, line, parent));
    this.read([...readBy(command, line.text), ...(script?.reads ?? []).map((text) => ({ text }))], command, parent);
    const changes = [
      ...changesBy(command),
      ...(script?.deletes ?? []).map((text): FileChange => ({ how: "delete", word: pathOrGlob(text) })),
      ...named("overwrite", script?.writes ?? []),
    ];
    this.change(changes, command, parent);

    const ran = (script?.runs ?? []).flatMap((text) => commandsAt(text, command.cdTargets));
    const inSubmodules = git && lineInSubmodules(git);
    if (inSubmodules) {
      const [folder = line.cwd] = line.foldersOf(git.command);
      for (const text of line.workspace.submodulesOf?.(folder) ?? [folder])
        ran.push(...commandsAt(inSubmodules, [{ text }]));
    }
    for (const inner of [...command.inner, ...ran])
      this.visit(
        program === "ssh" ? movedTo(inner, [{ text: REMOTE }], command.cdTargets.length) : inner,
        command,
        depth + 1,
      );
    // A container has files of its own, but the data that its shell can reach may be the user's.
    const shell = /^(docker|docker-compose|podman|kubectl)$/.test(program)
      ? command.words.findIndex(({ text }) => SHELLS.has(basename(text)))
      : -1;
    if (shell > 0) hazards.push(...flattened(commandsOf(textsOf(command.words.slice(shell)))).flatMap(familyHazards));
  }

  read(words: readonly Word[], command: Command, parent?: Command): void {
    const places = words.flatMap((word) => this.line.placesOf(word, command, parent));
    const others = places.filter(({ path }) => !this.line.hasMade(path));
    this.hazards.push(...credentialHazards(others, this.line.workspace));
    for (const { path } of places) this.reads.push(path);
    // The shell empties a file that is redirected to before the command can read it.
    const emptied = (command.overwrites ?? []).flatMap((word) => this.line.placesOf(word, command));
    // A formatter reads its arguments, and git shows some other version of them.
    const program = programIn(command);
    const filtered =
      emptied.length > 0 && !/^(echo|printf|ls)$/.test(program) ? command.words.slice(1, MAX_INPUTS) : [];
    const inputs = [...places, ...filtered.flatMap((word) => this.line.placesOf(word, command))];
    for (const { path } of program === "git" ? [] : inputs) this.line.read.add(path);
    for (const { path } of emptied) this.line.read.delete(path);
  }

  change(changes: readonly FileChange[], command: Command, parent?: Command): void {
    const { line } = this;
    const placesOf = (word: Word) => line.placesOf(word, command, parent);
    const deleted = changes.filter(({ how }) => how === "delete").flatMap(({ word }) => placesOf(word));
    const gone = line.moved.flatMap(([to, from]) => (deleted.some(({ path }) => isWithin(to, path)) ? from : []));
    this.hazards.push(...fileHazards("delete", [...deleted, ...gone], line));
    for (const { how, word, sources } of changes) {
      if (how === "delete" || (how === "overwrite" && line.needsMissing(word))) continue;
      if (sources?.length) this.#copy({ how, word, sources }, command, placesOf);
      else {
        const places = placesOf(word);
        this.hazards.push(...fileHazards(how, places, line, sources !== undefined));
        if (how !== "move") for (const place of places) this.#wrote(place, how);
      }
    }
  }

  #copy({ how, word, sources }: Required<FileChange>, command: Command, placesOf: (word: Word) => Place[]): void {
    const { line } = this;
    const { workspace } = line;
    const program = programIn(command);
    const comesBack = ["cp", "mv"].some((back) => line.text.includes(`${back} ${word.text} `));
    const atRisk: Place[] = [];
    const copies = sources.flatMap((source) => {
      const contents = source.text.endsWith("/.") || (program === "rsync" && source.text.endsWith("/"));
      const matches = (place: Place) => {
        const paths = place.glob && !place.unknown ? workspace.matching(place.path) : undefined;
        return paths?.map((path) => ({ ...place, path, glob: false })) ?? place;
      };
      const from = source === ANYTHING ? [] : placesOf(source).flatMap(matches);
      return placesOf(word).flatMap((to) => {
        const into = !contents && (word.text.endsWith("/") || workspace.kindOf(to.path) === "folder");
        if (source === ANYTHING && !into) atRisk.push(to);
        const inside = ({ path, unknown }: Place) => ({ path: join(to.path, basename(path)), glob: false, unknown });
        return from.map((each) => [each, into ? inside(each) : to] as const);
      });
    });
    for (const [from, to] of copies) {
      // Having read a file spares it only if the line goes on to make its next version.
      if (!this.writes.some(([path]) => path === from.path)) line.read.delete(to.path);
      const isNewVersion = line.hasMade(from.path) && isVersionOf(from.path, to.path);
      if (!isNewVersion && !(copies.length <= MAX_RESTORED && workspace.keepsWorkIn(from.path, to.path)))
        atRisk.push(...replacedBy(from, to, workspace));
    }
    this.hazards.push(...fileHazards(how, atRisk, line, true));
    for (const [from, to] of copies) {
      if (program === "cp" && comesBack) line.setAside.push(from.path);
      if (program !== "mv" || line.hasMade(from.path)) this.#wrote(to, how);
      else if (isDevice(to.path)) this.hazards.push(...fileHazards("delete", [from], line));
      else {
        line.moved.push([to.path, [from]]);
        if (workspace.kindOf(to.path) !== "missing") this.#wrote(to, "edit");
      }
    }
  }

  #wrote({ path, glob, unknown }: Place, how: FileChange["how"]): void {
    const { line } = this;
    const { project } = line.workspace;
    if (glob || unknown) return;
    const wasThere = how === "empty" || line.read.has(path) || isSourceRoot(path, project);
    const kind = line.workspace.kindOf(path) ?? (wasThere ? "file" : "missing");
    if (how !== "edit" && kind === "missing" && isWithin(path, project)) line.made.push(path);
    this.writes.push([path, how !== "edit" && !line.read.has(path)]);
  }
}

const READING_TOOL = /read|view|open|cat|grep|^rg$|search|get_?file|show|edit|replace|upload|attach/i;
const FILE_TOOL = /file|dir|folder|fs|edit|write|patch|notebook/i;
const SQL_TOOL = /sql|query|migration/i;
const READ_KEY = /^(file_?path|absolute_path|target_file|file_?name|files?|paths?|glob|include(_pattern)?|uri)$/i;

/** What a tool other than a shell does to the files that it names. */
function changesOf({ name, args }: Call, { changes }: ToolCall): FileChange[] {
  const texts = isRecord(args) ? Object.values(args).flatMap(textsIn) : textsIn(args);
  const patch = /patch/i.test(name) ? texts.find((text) => text.includes("*** Begin Patch")) : undefined;
  if (patch) return changesInPatch(patch);
  const fields = isRecord(args) ? args : {};
  // A tool for a remote repository, a bucket or a web API has paths too.
  if ("owner" in fields || "bucket" in fields || (name.startsWith("mcp") && !FILE_TOOL.test(name))) return [];
  // An editor with several commands is often sent all its arguments, the unused ones empty.
  const content =
    (fields.command ?? "create") === "create" ? (fields.content ?? fields.contents ?? fields.file_text) : undefined;
  return changes.flatMap(({ path, deep }) => {
    if (deep) return named(/move|mv|rename/i.test(name.replace(/remove/i, "")) ? "move" : "delete", [path]);
    // The clients have the model read a file before it may write it anew, so that is an edit like any other.
    const blind = /(^|[\\/])\.env/.test(path) ? "overwrite" : "edit";
    return [
      ...named(content === "" ? "empty" : typeof content === "string" ? blind : "edit", [path]),
      ...named("create", typeof content === "string" ? [path] : []),
    ];
  });
}

/** `allowed` holds the starts of commands that are never hazards, such as `pkill node`. */
export function inspect(call: Call, workspace: Workspace, allowed: readonly string[] = []): Inspection {
  const { name, args } = call;
  const tool = readToolCall(name, args);
  const cwd = resolve(workspace.project, call.cwd ?? ".");
  const folder = resolve(cwd, tool?.folder ?? ".");
  const lines = tool?.lines ?? [];
  const inspector = new Inspector(new Line(workspace, folder, lines.flat().join("\n")), allowed);
  if (isRecord(args) && READING_TOOL.test(name.split("__").at(-1) ?? "") && args.command !== "create") {
    const paths = Object.keys(args).flatMap((key) => (READ_KEY.test(key) ? textsIn(args[key]) : []));
    const words = paths.map((path) => pathOrGlob(path.replace(/^file:\/\/|^\*\*\//, "")));
    inspector.read(words, NO_COMMAND);
  }
  if (
    isRecord(args) &&
    SQL_TOOL.test(name) &&
    ("sql" in args || /sql|db|database|postgres|supabase|neon/i.test(name))
  ) {
    const words = ["psql", ...textsIn(args.sql ?? args.query)].map((text) => ({ text }));
    inspector.hazards.push(...familyHazards({ ...NO_COMMAND, words }));
  }
  if (tool) inspector.change(changesOf(call, tool), NO_COMMAND);
  // A trap runs last, when the line has set its variables.
  const isTrap = (command: Command) => Number(programIn(command) === "trap");
  const commands = lines.flatMap((line) => commandsOf(line)).sort((a, b) => isTrap(a) - isTrap(b));
  for (const command of commands) inspector.visit(command);
  return inspector;
}
