// `killcord init --for CLIENT`: sets or removes the hooks of a project, or of every project, and says what changed.
import { isUtf8 } from "node:buffer";
import {
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { InputError } from "../../errors.js";
import { settingsFolders } from "../../host/coding-agents.js";
import { findPolicy } from "../../policy/load.js";
import { printable } from "../../text/printable.js";
import { type Client, clientNamed, type Phase } from "./clients.js";
import { launcherFor } from "./launcher.js";
import { globalPolicyFolder } from "./policy.js";
import { type Entry, Settings } from "./settings.js";
import { codingPolicy } from "./starter.js";

export interface Installation {
  readonly client: string;
  readonly folder: string;
  /** For every project, in the settings of the user. */
  readonly global?: boolean;
  readonly remove?: boolean;
  readonly env?: NodeJS.ProcessEnv;
}

/** A settings file as it would be saved, and the hooks of ours that it gains and loses. */
interface Edit {
  readonly text: string;
  readonly changes: readonly string[];
  readonly disabled?: boolean;
}

const PLUGIN_COMMAND = /^const COMMAND = (.*);$/m;

export const globalFileOf = (client: Client, env: NodeJS.ProcessEnv): string =>
  join(settingsFolders(env)[client.id], client.globalFile);

/** Returns the text to show the user. */
export function installHooks({ client: id, folder, global, remove = false, env = process.env }: Installation): string {
  const client = clientNamed(id);
  const file = global ? globalFileOf(client, env) : join(folder, client.file);
  if (!global && file === globalFileOf(client, env)) {
    throw new InputError(
      `${file} holds ${client.title}'s settings for every project. Add --global, or go to a project.`,
    );
  }
  const name = global ? printable(file) : client.file;
  const { command, caution } = launcherFor(client, global ? undefined : folder, env);
  const hook = remove ? undefined : `${command} hook ${client.id}${global ? " --global" : ""}`;
  const edit = client.layout === "plugin" ? editPlugin : editSettings;
  const { text, changes, disabled } = edit(client, name, textOf(file, name), hook);
  // The policy comes first: a running client may take up the hooks at once, and without one they refuse everything.
  const policy = remove ? undefined : global ? ensurePolicy(globalPolicyFolder(env), true) : ensurePolicy(folder);
  if (changes.length > 0) save(file, text);

  const unchanged = remove ? `${name} has no hooks of killcord's.` : `${name} already has the hooks.`;
  const advice = [
    caution,
    disabled && `${name} sets disableAllHooks: no hook will run.`,
    client.advice,
    "After a session, check that the hooks ran with: killcord doctor",
  ];
  return [
    policy,
    changes.length > 0 ? [`${name}:`, ...changes].join("\n") : unchanged,
    ...(remove ? [changes.length > 0 && `Restart ${client.title}: a session that is open keeps its hooks.`] : advice),
  ]
    .filter(Boolean)
    .join("\n\n");
}

/** Whether a file has hooks of ours, and whether it turns all hooks off. */
export function inspectHooks(client: Client, file: string): { installed: boolean; disabled: boolean } {
  const edit = client.layout === "plugin" ? editPlugin : editSettings;
  const { changes, disabled = false } = edit(client, file, textOf(file, file), undefined);
  return { installed: changes.length > 0, disabled };
}

function editPlugin(_client: Client, name: string, old: string, hook: string | undefined): Edit {
  const [, oldCommand] = PLUGIN_COMMAND.exec(old) ?? [];
  if (old.trim() && !oldCommand?.includes(" hook opencode")) {
    throw new InputError(`${name} is not killcord's plugin. Nothing was changed. Rename it and run this again.`);
  }
  const command = hook && JSON.stringify(`${hook} --deadline 10m`);
  const source = readFileSync(new URL("opencode-plugin.js", import.meta.url), "utf8").replace(/^\/\/# source.*/m, "");
  const text = command ? source.replace(PLUGIN_COMMAND, () => `const COMMAND = ${command};`) : "";
  const changes = [oldCommand && `- a plugin that runs ${oldCommand}`, command && `+ a plugin that runs ${command}`];
  return { text, changes: text === old ? [] : changes.flatMap((line) => (line ? printable(line) : [])) };
}

function editSettings(client: Client, name: string, old: string, hook: string | undefined): Edit {
  const settings = new Settings(name, old, client.layout === "groups");
  const wanted = hook ? entriesFor(client, hook) : [];
  const before = settings.entries().map(describe);
  const after = wanted.map(describe);
  const changes = [
    ...before.filter((line, at) => !after.includes(line) || before.indexOf(line) < at).map((line) => `- ${line}`),
    ...after.filter((line) => !before.includes(line)).map((line) => `+ ${line}`),
  ];
  if (changes.length > 0) {
    settings.clear();
    for (const entry of wanted) settings.add(entry);
  }
  return { text: settings.text, changes, disabled: settings.isTrue("disableAllHooks") };
}

/** Bytes that are not UTF-8 would be lost when the file is saved. */
function textOf(file: string, name: string): string {
  if (!existsSync(file)) return "";
  const bytes = readFileSync(file);
  if (isUtf8(bytes) && !bytes.includes(0)) return bytes.toString();
  throw new InputError(`${name} is not UTF-8. Nothing was changed. Save it as UTF-8 and run this again.`);
}

/** Exit code 2 with a reason on stderr is the one failure that every version of every client blocks on. */
function orRefuse(client: Client): string {
  const reason = "Refused: the killcord hook could not run. Ask the user to install killcord again.";
  if (process.platform !== "win32") return ` || sh -c 'echo ${reason} >&2; exit 2'`;
  // The others block on any failure. Gemini CLI uses PowerShell, which has no exit code if nothing could be started.
  return client.id === "gemini" ? `; if ($LASTEXITCODE -ne 0) { [Console]::Error.WriteLine('${reason}'); exit 2 }` : "";
}

function entriesFor(client: Client, command: string): Entry[] {
  const guard = `${command} --deadline 10m${orRefuse(client)}`;
  const handlerFor = (phase: Phase) =>
    // Codex gives a session's end 3 seconds at most.
    phase === "before" ? client.handler(guard, 630, true) : client.handler(command, phase === "end" ? 3 : 60, false);
  return Object.entries(client.events).map(([event, phase]) => ({ event, handler: handlerFor(phase) }));
}

function describe({ event, handler }: Entry): string {
  return printable(`hooks.${event}: ${JSON.stringify(handler)}`);
}

function ensurePolicy(folder: string, global = false): string {
  const shown = (file: string) => printable(global ? file : basename(file));
  const existing = findPolicy(folder);
  if (existing && readFileSync(existing, "utf8").includes("id: destructive-commands")) {
    return `Kept ${shown(existing)}. It is an older starter, which has no effect in opencode, Copilot CLI or Cursor. For the new one, move it away and run this again.`;
  }
  if (existing) return `Kept ${shown(existing)}. A tool that it does not allow is refused.`;
  const file = join(folder, "killcord.yaml");
  mkdirSync(folder, { recursive: true });
  writeFileSync(file, codingPolicy(global ? "coding" : basename(folder)), { flag: "wx" });
  return `Wrote ${shown(file)}: a call that would destroy work or read secrets needs your approval.`;
}

/** Replaces the file in one step, through a symlink if it is one, and keeps its mode. */
function save(file: string, text: string): void {
  mkdirSync(dirname(file), { recursive: true });
  const real = existsSync(file) ? realpathSync(file) : file;
  if (real === file && ["", "{}", '{"version":1}'].includes(text.replace(/\s/g, ""))) {
    rmSync(file);
    return;
  }
  const draft = `${real}.${process.pid}.tmp`;
  writeFileSync(draft, text, { mode: statSync(real, { throwIfNoEntry: false })?.mode });
  renameSync(draft, real);
}
