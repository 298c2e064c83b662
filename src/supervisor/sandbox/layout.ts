import { existsSync, mkdirSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { InputError } from "../../errors.js";
import { homeFolder } from "../../host/home.js";
import { packageFile } from "../../host/package-files.js";
import { isWithin } from "../../host/within.js";

/** What sets an agent's limits, or names commands that git or a coding agent will later run outside the sandbox. */
const IN_WORKSPACE = [
  ...["killcord.yaml", "killcord.yml", "killcord.json"],
  ...[".git/hooks", ".git/config", ".git/config.worktree", ".git/commondir"],
];

/** In a project, these name commands that a coding agent runs. */
const AGENT_FILES = [
  ".mcp.json",
  "opencode.json",
  "opencode.jsonc",
  ".github/hooks",
  ".github/copilot",
  ".github/mcp.json",
  ".github/extensions",
];

const AGENT_FOLDERS = [".claude", ".codex", ".cursor", ".gemini", ".opencode"];

/** The agents keep their sessions beside these, so the folders themselves may be given to `--writable`. */
const IN_HOME = [
  ...[".claude/settings.json", ".claude/settings.local.json", ".claude/hooks"],
  ...[".codex/hooks.json", ".codex/config.toml", ".cursor/hooks.json", ".cursor/mcp.json", ".gemini/settings.json"],
  ...[".copilot/hooks", ".copilot/settings.json", ".copilot/mcp-config.json", ".config/opencode", ".config/killcord"],
  ...[".gitconfig", ".config/git/config"],
];

/** What the command may do with which files. */
export interface Layout {
  readonly folder: string;
  readonly writable: readonly string[];
  /** Visible even where the sandbox has a folder of its own. */
  readonly readable: readonly string[];
  /** Inside what is writable, yet not to be changed. They may be links, or not exist. */
  readonly guarded: readonly string[];
  /** Those of `guarded` that are a coding agent's settings for the project. */
  readonly agentSettings: readonly string[];
  readonly policyFile: string | undefined;
  /** killcord's home. */
  readonly hidden: string;
}

export function realpathIfExists(path: string): string | undefined {
  return existsSync(path) ? realpathSync.native(path) : undefined;
}

function writablePath(path: string, hidden: string): string {
  const real = realpathIfExists(path);
  if (real === undefined) throw new InputError(`--writable ${path} does not exist. Create it first.`);
  if (dirname(real) === real)
    throw new InputError(`A sandbox that may write in ${real} protects nothing. Use a project's folder.`);
  if (isWithin(real, hidden)) {
    throw new InputError(`${real} is in killcord's own folder, which the sandbox hides. Set KILLCORD_HOME elsewhere.`);
  }
  return real;
}

export function planLayout(options: {
  readonly folder: string;
  readonly writable: readonly string[];
  readonly readable?: readonly string[];
  readonly policyFile?: string;
  readonly env: NodeJS.ProcessEnv;
}): Layout {
  const { env, readable = [] } = options;
  const policyFile = options.policyFile && resolve(options.folder, options.policyFile);
  mkdirSync(homeFolder(env), { recursive: true, mode: 0o700 });
  const hidden = realpathSync.native(homeFolder(env));
  const folder = writablePath(options.folder, hidden);
  const writable = [
    ...new Set([folder, ...options.writable.map((path) => writablePath(resolve(folder, path), hidden))]),
  ];
  const home = realpathIfExists(env.HOME ?? homedir());
  const agentSettings = [
    ...writable.flatMap((top) => AGENT_FILES.map((name) => join(top, name))),
    ...(folder === home ? [] : AGENT_FOLDERS.map((name) => join(folder, name))),
  ];
  const guarded = [
    ...writable.flatMap((top) => IN_WORKSPACE.map((name) => join(top, name))),
    ...agentSettings,
    ...(home ? IN_HOME.map((name) => join(home, name)) : []),
    ...(policyFile ? [policyFile] : []),
    packageFile("dist"),
  ].filter((path) => writable.some((top) => isWithin(path, top) || isWithin(realpathIfExists(path) ?? path, top)));
  return { folder, writable, readable, guarded: [...new Set(guarded)], agentSettings, policyFile, hidden };
}

/** The writable folders above what is guarded or hidden. Renaming one would let another take its place. */
export function foldersToPin({ writable, guarded, hidden }: Layout): string[] {
  const pinned = new Set<string>();
  for (const path of [hidden, ...guarded.flatMap((path) => realpathIfExists(path) ?? [])]) {
    for (let above = dirname(path); writable.some((top) => isWithin(above, top)); above = dirname(above))
      pinned.add(above);
  }
  return [...pinned];
}
