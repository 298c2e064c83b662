// Agents that the base-URL variables alone do not bring to the gateway.
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { fieldsOf, parseFields } from "./json.js";

const LAUNCHERS = /^(npx|bunx|pnpx|npm|pnpm|yarn|bun|node|env|exec|dlx|x|-.*|\w+=.*)$/;
const PACKAGES: Readonly<Record<string, string>> = { "claude-code": "claude", "gemini-cli": "gemini" };
const OWN_API: Readonly<Record<string, string>> = {
  gemini: "Gemini CLI speaks Google's own API",
  "cursor-agent": "Cursor's agent talks to Cursor's own servers",
  amp: "Amp talks to its own servers",
  "kiro-cli": "Kiro talks to its own servers",
};
const CLOUDS = ["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"];

export interface Client {
  readonly name: string;
  /** Its place in the command. */
  readonly at: number;
}

/** The program that a command runs, behind any launcher such as `npx`. */
export function clientOf(command: readonly string[]): Client {
  const names = command.map((word) =>
    word.includes("=") ? word : word.replace(/^.*[\\/]/, "").replace(/(@.*|\.(exe|cmd|bat))$/i, ""),
  );
  const at = names.findIndex((name) => !LAUNCHERS.test(name));
  const name = names[at] ?? "";
  // A script of the user's own may be called anything.
  const script = names.slice(0, at).includes("node") && !command[at]?.includes("node_modules");
  return { name: script ? "" : (PACKAGES[name] ?? name), at };
}

function read(path: string): string {
  try {
    return readFileSync(path, "utf8").replace(/^\ufeff/, "");
  } catch {
    return "";
  }
}

const homeOf = (env: NodeJS.ProcessEnv) => env.HOME ?? env.USERPROFILE ?? homedir();

/** A top-level string of Codex's settings, from `-c NAME=VALUE` or else from its file. */
export function codexSetting(name: string, command: readonly string[], env: NodeJS.ProcessEnv): string | undefined {
  const [topLevel = ""] = read(join(env.CODEX_HOME ?? join(homeOf(env), ".codex"), "config.toml")).split(/^\s*\[/m);
  const setting = new RegExp(`^(?:--config=|-c=?)?\\s*["']?${name}["']?\\s*=\\s*["']?([^"'\\s]+)`);
  return [...topLevel.split("\n"), ...command].flatMap((line) => setting.exec(line)?.[1] ?? []).at(-1);
}

/** Codex reads no variable for its base URL, and may compress its requests in a way that Node 20 cannot read. */
export function codexCommand(command: readonly string[], { at }: Client, baseUrl: string): string[] {
  const settings = ["-c", `openai_base_url="${baseUrl}"`, "-c", "features.enable_request_compression=false"];
  const rest = command
    .slice(at + 1)
    .map((word) => word.replace(/^((?:--config=|-c=?)?openai_base_url=).*/, `$1"${baseUrl}"`));
  return [...command.slice(0, at + 1), ...settings, ...rest];
}

function claudeDetour(command: readonly string[], env: NodeJS.ProcessEnv): string | undefined {
  const isOn = (value: unknown) => Boolean(value) && !/^(0|false|no|off)$/i.test(String(value));
  const cloud = CLOUDS.find((name) => isOn(env[name]));
  if (cloud) return `${cloud} sends Claude Code to a cloud's own API`;
  const files = [
    join(env.CLAUDE_CONFIG_DIR ?? join(homeOf(env), ".claude"), "settings.json"),
    join(".claude", "settings.json"),
    join(".claude", "settings.local.json"),
    ...command.filter((_, at) => command[at - 1] === "--settings"),
  ];
  for (const file of files) {
    const inline = parseFields(file);
    const variables = fieldsOf((inline ?? parseFields(read(file)))?.env);
    const set = [...CLOUDS, "ANTHROPIC_BASE_URL"].find((name) => isOn(variables[name]));
    if (set)
      return `${set} in ${inline ? "--settings" : file} overrides the gateway's address (set it in the shell instead)`;
  }
  return undefined;
}

/** Why this command's model calls would not pass the gateway, if that is known. */
export function detourOf(command: readonly string[], env: NodeJS.ProcessEnv): string | undefined {
  const { name } = clientOf(command);
  if (name === "claude") return claudeDetour(command, env);
  if (name !== "codex") return Object.hasOwn(OWN_API, name) ? OWN_API[name] : undefined;
  const provider = command.includes("--oss") ? "oss" : (codexSetting("model_provider", command, env) ?? "openai");
  return provider === "openai" ? undefined : `Codex's model provider "${provider}" has an address of its own`;
}
