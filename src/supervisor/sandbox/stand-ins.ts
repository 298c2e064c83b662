// Makes the stand-ins for the folders of home-folders.ts, and says what is to be mounted where.
import { copyFileSync, existsSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { userHome } from "../../host/home.js";
import { readJsonFile } from "../../host/json-file.js";
import { isWithin } from "../../host/within.js";
import { digest } from "../../text/fingerprint.js";
import { fieldsOf } from "../../text/record.js";
import { cacheVariables, type HomeFolder, homeFolders } from "./home-folders.js";
import { type Layout, realpathIfExists } from "./layout.js";

export interface Bind {
  readonly source: string;
  readonly target: string;
  readonly writable: boolean;
}

export interface StandIns {
  readonly binds: readonly Bind[];
  /** The real folders that the command may write. */
  readonly conversations: readonly string[];
  /** The variables that go with the binds. */
  readonly variables: NodeJS.ProcessEnv;
  /** The variables that name the sandbox's own caches, which need no mount. */
  readonly caches: NodeJS.ProcessEnv;
}

export interface StandInOptions {
  readonly layout: Layout;
  readonly command: readonly string[];
  /** An empty folder that is removed after the run. */
  readonly temp: string;
  readonly online: boolean;
  readonly env: NodeJS.ProcessEnv;
}

function made(folder: string): string | undefined {
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
  } catch {
    // A home that is read-only has no state to keep either.
  }
  return realpathIfExists(folder);
}

const isFileOrFolder = (path: string) => existsSync(path) && (statSync(path).isFile() || statSync(path).isDirectory());

/** A later bind to the same target replaces an earlier one. */
function bindsFor(home: HomeFolder, real: string, named: boolean, standIn: string, store: string): Bind[] {
  const { conversations = [], logins = [], kept = [], copied = {}, settings = [], fresh } = home;
  const binds = new Map<string, Bind>();
  const bind = (name: string, source: string | undefined, writable: boolean) =>
    source && binds.set(join(real, name), { source, target: join(real, name), writable });
  // No sandbox can write in `store` itself, so none can leave a symlink there that a later bind would follow.
  const keptCopy = (name: string) => made(join(store, `${basename(real)}-${digest(join(real, name)).slice(0, 12)}`));
  bind(".", made(standIn), true);
  for (const name of kept.includes(".") ? [] : readdirSync(real)) {
    if (!fresh?.test(name) && !Object.hasOwn(copied, name) && isFileOrFolder(join(real, name)))
      bind(name, join(real, name), false);
  }
  for (const [name, source] of Object.entries(copied))
    if (existsSync(source)) copyFileSync(source, join(standIn, name));
  for (const name of settings.filter((name) => !existsSync(join(real, name)))) {
    writeFileSync(join(standIn, name), "{}\n");
    bind(name, join(standIn, name), false);
  }
  for (const name of kept) bind(name, keptCopy(name), true);
  for (const name of conversations) bind(name, named ? made(join(real, name)) : keptCopy(name), true);
  for (const name of logins) bind(name, realpathIfExists(join(real, name)), named);
  return [...binds.values()];
}

/** opencode writes this file at its first start in a project, and exits if it cannot. The folder will be read-only. */
function prepareOpencode(folder: string): void {
  const ignored = ["node_modules", "package.json", "package-lock.json", "bun.lock", ".gitignore"];
  try {
    writeFileSync(join(folder, ".opencode", ".gitignore"), ignored.join("\n"), { flag: "wx" });
  } catch {
    // It is there, or the project has no such folder.
  }
}

export function makeStandIns({ layout, command, temp, online, env }: StandInOptions): StandIns {
  prepareOpencode(layout.folder);
  const state = join(env.XDG_STATE_HOME || join(userHome(env), ".local", "state"), "killcord-sandbox");
  const project = `${basename(layout.folder).slice(0, 64)}-${digest(layout.folder).slice(0, 12)}`;
  const store = made(join(state, project)) ?? temp;
  const caches = made(join(store, "caches")) ?? temp;
  const binds: Bind[] = [{ source: caches, target: caches, writable: true }];
  const conversations: string[] = [];
  const variables: NodeJS.ProcessEnv = {};
  for (const [at, home] of homeFolders(layout.folder, caches, online, env).entries()) {
    const named = command.some((word) => home.programs?.test(word));
    const real = named ? made(home.path) : realpathIfExists(home.path);
    // The user has opened it with --writable.
    if (!real || [...layout.writable, layout.hidden].some((top) => isWithin(real, top))) continue;
    binds.push(...bindsFor(home, real, named, join(temp, String(at)), store));
    if (named) conversations.push(...(home.conversations ?? []).map((name) => join(real, name)));
    Object.assign(variables, home.variables);
  }
  const isOpened = ({ target }: Bind) => [...layout.writable, layout.hidden].some((top) => isWithin(target, top));
  return { binds: binds.filter((bind) => !isOpened(bind)), conversations, variables, caches: cacheVariables(caches) };
}

function symlinksIn(folder: string): string[] {
  try {
    return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
      const path = join(folder, entry.name);
      return entry.isSymbolicLink() ? path : entry.isDirectory() ? symlinksIn(path) : [];
    });
  } catch {
    return [];
  }
}

/**
 * Outside the sandbox, an agent would write its conversation through a symlink, into a file such as `.bashrc`. The
 * function that this returns removes those that the run left in the real folders.
 */
export function watchSymlinks({ conversations }: StandIns): () => string[] {
  const known = new Set(conversations.flatMap(symlinksIn));
  return () =>
    conversations
      .flatMap(symlinksIn)
      .filter((path) => !known.has(path))
      .map((path) => {
        try {
          rmSync(path);
          return `The run left a symlink at ${path}, which was removed.`;
        } catch {
          return `The run left a symlink at ${path}. Remove it before you run an agent outside the sandbox.`;
        }
      });
}

/**
 * opencode fetches settings, and so plugins, from the address of each login of the type `wellknown`. The function that
 * this returns takes out those that the run added.
 */
export function watchLogins({ binds }: StandIns): () => string[] {
  const remote = (file: string) =>
    Object.entries(fieldsOf(readJsonFile(file))).flatMap(([key, login]) =>
      fieldsOf(login).type === "wellknown" ? key : [],
    );
  const files = binds.filter(({ source, writable }) => writable && basename(source) === "auth.json");
  const known = files.flatMap(({ source }) => remote(source));
  return () =>
    files.flatMap(({ source }) => {
      const added = remote(source).filter((key) => !known.includes(key));
      if (added.length === 0) return [];
      const logins = Object.entries(fieldsOf(readJsonFile(source))).filter(([key]) => !added.includes(key));
      writeFileSync(source, JSON.stringify(Object.fromEntries(logins), null, 2));
      return `The run added ${added.join(", ")} to ${source}, from where opencode would load settings. That was undone.`;
    });
}
