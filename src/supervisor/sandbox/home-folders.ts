// The folders in the user's home that coding agents and package managers must write to.
//
// These mix state with settings, and with code that runs later. So the sandbox shows a stand-in for each: a new folder
// that is gone after the run, with the real one's entries in it, read-only. The lists here name the exceptions.
import { join, resolve } from "node:path";
import { type CodingAgent, settingsFolders } from "../../host/coding-agents.js";
import { userHome } from "../../host/home.js";

export interface HomeFolder {
  readonly path: string;
  /** The commands that use it. For one of these it is created if it is missing. */
  readonly programs?: RegExp;
  /** Folders of conversations. For one of `programs` they are the real ones, and for another command they are `kept`. */
  readonly conversations?: readonly string[];
  /** Files with the tokens that the agent renews. One of `programs` may write them. */
  readonly logins?: readonly string[];
  /** Folders that only sandboxes in this project see, from one run to the next. `.` is the whole folder. */
  readonly kept?: readonly string[];
  /** Entries that start empty in each run. */
  readonly fresh?: RegExp;
  /** Files that the agent rewrites and that can name commands, each with its source. It gets a copy. */
  readonly copied?: Readonly<Record<string, string>>;
  /** Settings in JSON that are read-only even if the user has none. */
  readonly settings?: readonly string[];
  readonly variables?: NodeJS.ProcessEnv;
}

const commandNamed = (names: string) => new RegExp(`(^|[\\s/;&|(])(${names})($|[\\s@;&|)]|\\.(js|exe)\\b)`);

/** Logs, locks, databases and other files that a program makes for itself. */
const WORKING_FILES = String.raw`\.?te?mp|logs?|\.?cache|.*\.(lock|log|jsonl|pid)|.*\.(sqlite|db)(-\w+)?|.*[-_]cache(\.json)?`;
const working = (names: string) => new RegExp(`^(${WORKING_FILES}|${names})$`);

function agentFolders(folder: string, kept: string, env: NodeJS.ProcessEnv): HomeFolder[] {
  const home = userHome(env);
  const at: Record<CodingAgent, string> = settingsFolders(env);
  const xdg = (variable: string, usual: string) => resolve(env[variable] || join(home, usual), "opencode");
  const opencode = commandNamed("opencode|opencode-ai");
  return [
    {
      path: at["claude-code"],
      programs: commandNamed("claude|claude-code"),
      conversations: [`projects/${folder.replace(/[^a-zA-Z0-9]/g, "-")}`, "todos", "tasks", "plans"],
      logins: [".credentials.json"],
      kept: ["file-history"],
      fresh: working("projects|shell-snapshots|session-env|sessions|debug|statsig|telemetry|backups|paste-cache"),
      // It lies beside the folder, unless the variable is set.
      copied: { ".claude.json": join(env.CLAUDE_CONFIG_DIR || home, ".claude.json") },
      settings: ["settings.json"],
      variables: { CLAUDE_CONFIG_DIR: at["claude-code"] },
    },
    {
      path: at.codex,
      programs: commandNamed("codex"),
      conversations: ["sessions"],
      logins: ["auth.json"],
      fresh: working(String.raw`shell_snapshots|.*-locks|version\.json|\..*_migration`),
      copied: { installation_id: join(at.codex, "installation_id") },
      settings: ["hooks.json"],
      variables: { CODEX_SQLITE_HOME: join(kept, "codex") },
    },
    {
      path: at.gemini,
      programs: commandNamed("gemini|gemini-cli"),
      // Its conversations share a folder with programs that it downloads, and with git repositories.
      kept: ["tmp", "history"],
      logins: ["oauth_creds.json"],
      copied: Object.fromEntries(
        ["projects.json", "state.json", "trusted_hooks.json"].map((name) => [name, join(at.gemini, name)]),
      ),
      fresh: working("bin"),
      settings: ["settings.json"],
    },
    {
      path: at.copilot,
      programs: commandNamed("copilot"),
      kept: ["session-state"],
      copied: { "config.json": join(at.copilot, "config.json") },
      fresh: working(String.raw`command-history-state\.json`),
      settings: ["settings.json"],
    },
    {
      path: at.cursor,
      programs: commandNamed("cursor-agent"),
      kept: ["chats", "projects"],
      copied: { "cli-config.json": join(at.cursor, "cli-config.json") },
      fresh: working("ai-tracking"),
    },
    { path: at.opencode, programs: opencode },
    { path: xdg("XDG_STATE_HOME", ".local/state"), programs: opencode, fresh: working("locks") },
    // Its one database holds the conversations, and also permissions and commands.
    { path: xdg("XDG_DATA_HOME", ".local/share"), programs: opencode, kept: ["."], logins: ["auth.json"] },
  ];
}

/** With no network, a store that the user has filled is of more use than an empty one that can be written. */
function downloadFolders(env: NodeJS.ProcessEnv): HomeFolder[] {
  const home = userHome(env);
  return [
    { path: resolve(env.CARGO_HOME || join(home, ".cargo")), kept: ["registry", "git"], fresh: /^\.(package|global)-/ },
    { path: join(home, ".m2"), kept: ["repository", "wrapper"] },
    {
      path: resolve(env.GRADLE_USER_HOME || join(home, ".gradle")),
      kept: ["caches", "wrapper"],
      fresh: working("daemon|native|notifications|workers"),
    },
    { path: join(home, "go"), kept: ["pkg"] },
  ];
}

/** `kept` is the folder for what this project's sandboxes keep. */
export function homeFolders(folder: string, kept: string, online: boolean, env: NodeJS.ProcessEnv): HomeFolder[] {
  const cache = resolve(env.XDG_CACHE_HOME || join(userHome(env), ".cache"));
  return [
    ...agentFolders(folder, kept, env),
    ...(online ? downloadFolders(env) : []),
    {
      path: cache,
      programs: /^/,
      kept: ["copilot", "opencode", "yarn"],
      fresh: /^(claude.*|Microsoft|node-gyp|pnpm|typescript)$/,
    },
  ];
}

const CACHE_VARIABLES = {
  npm_config_cache: "npm",
  pnpm_config_store_dir: "pnpm",
  YARN_GLOBAL_FOLDER: "yarn-global",
  BUN_INSTALL_CACHE_DIR: "bun",
  PIP_CACHE_DIR: "pip",
  UV_CACHE_DIR: "uv",
  POETRY_CACHE_DIR: "poetry",
  COMPOSER_CACHE_DIR: "composer",
  GOCACHE: "go-build",
};

/** A cache holds code that a later install would run, so the sandbox has its own and never writes the user's. */
export const cacheVariables = (kept: string): NodeJS.ProcessEnv =>
  Object.fromEntries(Object.entries(CACHE_VARIABLES).map(([name, folder]) => [name, join(kept, folder)]));
