// What the CLI would read from its own files, and killcord must know before the CLI starts.
import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { Options } from "./shapes.js";

type Env = NodeJS.ProcessEnv;

const configFolder = (env: Env): string => env.CLAUDE_CONFIG_DIR ?? join(env.HOME ?? homedir(), ".claude");

/** The CLI passes over settings that it cannot read. */
async function envIn(settings: Options["settings"], cwd: string): Promise<Env | undefined> {
  if (typeof settings !== "string") return settings?.env;
  try {
    const text = settings.trim().startsWith("{") ? settings : await readFile(resolve(cwd, settings), "utf8");
    return JSON.parse(text.trim()).env;
  } catch {
    return undefined;
  }
}

/** A base URL in the settings would win over the gateway's. So it becomes the gateway's upstream, and the CLI ignores it. */
export async function withSettings(env: Env, { cwd = ".", settings, settingSources }: Options): Promise<Env> {
  const files = {
    user: join(configFolder(env), "settings.json"),
    project: ".claude/settings.json",
    local: ".claude/settings.local.json",
  };
  const read = Object.entries(files).flatMap(([name, file]) => ((settingSources?.includes(name) ?? true) ? file : []));
  const set: Env = Object.assign({}, ...(await Promise.all([...read, settings].map((each) => envIn(each, cwd)))));
  const routing = Object.entries(set).filter(([name]) => /^(ANTHROPIC_|CLAUDE_CODE_(USE|SKIP)_|AWS_)/.test(name));
  if (!routing.some(([name]) => name.endsWith("_BASE_URL"))) return env;
  const texts = routing.map(([name, value]) => [name, String(value)]);
  return { ...env, ...Object.fromEntries(texts), CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST: "1" };
}

/** The id of the session that the option `continue` goes on with: the folder's newest. */
export async function lastSession({ cwd = ".", env = process.env }: Options): Promise<string | undefined> {
  try {
    const folder = join(configFolder(env), "projects", (await realpath(cwd)).replace(/[^a-zA-Z0-9]/g, "-"));
    const names = (await readdir(folder)).filter((name) => name.endsWith(".jsonl"));
    const dated = await Promise.all(
      names.map(async (name) => ({ name, at: (await stat(join(folder, name))).mtimeMs })),
    );
    return dated.sort((a, b) => b.at - a.at)[0]?.name.replace(/\.jsonl$/, "");
  } catch {
    return undefined;
  }
}
