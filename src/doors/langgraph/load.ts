// Loads the graph that a command's `--graph FILE[:EXPORT]` names.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { InputError, messageOf } from "../../errors.js";
import { isPregel, type Pregel, pregelOf, toolsIn } from "./internals/pregel.js";

const isGraph = (value: unknown) => isPregel(value) || isPregel((value as { graph?: unknown } | undefined)?.graph);

export function graphFileIn(spec: string): { path: string; file: string; name: string | undefined } {
  const [, path = spec, name] = /^(.+):([\p{ID_Continue}$]+)$/u.exec(spec) ?? [];
  const file = resolve(path);
  if (!existsSync(file)) throw new InputError(`--graph: there is no file ${file}. Give FILE or FILE:EXPORT.`);
  return { path, file, name };
}

/** Runs the file. Its export is a compiled graph or an agent, or a function or promise that gives one. */
export async function loadGraph(spec: string): Promise<Pregel> {
  const { path, file, name } = graphFileIn(spec);
  if (file.endsWith(".py")) throw new InputError("This command's --graph loads only JavaScript. Leave it out.");
  let namespace: Record<string, unknown>;
  try {
    namespace = await import(pathToFileURL(file).href);
  } catch (error) {
    const fix = /\.[cm]?tsx?$/.test(file)
      ? ' For TypeScript, name the compiled file or set NODE_OPTIONS="--import tsx".'
      : "";
    throw new InputError(`--graph: ${path} could not be loaded: ${messageOf(error)}${fix}`);
  }
  // A CommonJS file's exports are all under `default`, whichever of them Node also found by name.
  const common = namespace.default;
  const exported = {
    ...namespace,
    ...(Object.getPrototypeOf(common ?? 0) === Object.prototype ? (common as object) : {}),
  };
  const chosen = name ?? choose(exported, path);
  if (!(chosen in exported)) {
    throw new InputError(
      `--graph: ${path} does not export "${chosen}". It exports: ${Object.keys(exported).join(", ") || "nothing"}.`,
    );
  }
  const value = exported[chosen];
  try {
    return pregelOf(await (typeof value === "function" ? value({}) : value), `--graph ${path}:${chosen}`);
  } catch (error) {
    throw error instanceof InputError
      ? error
      : new InputError(`--graph: ${path}:${chosen} failed: ${messageOf(error)}`);
  }
}

function choose(exported: Record<string, unknown>, path: string): string {
  if (isPregel(exported.default)) return "default";
  const graphs = Object.keys(exported).filter((name) => isGraph(exported[name]));
  const named = graphs.filter((name) => name !== "default" && name !== "module.exports");
  if (named.length > 1 && Object.getPrototypeOf(exported.default ?? {}) === Object.prototype) {
    throw new InputError(
      `--graph: ${path} exports several graphs. Name one: ${named.map((name) => `${path}:${name}`).join(", ")}.`,
    );
  }
  const only = named.length === 1 ? named[0] : ["graph", "agent", "default"].find((name) => name in exported);
  if (only === undefined)
    throw new InputError(`--graph: ${path} exports no graph. Export a compiled one, and name it as ${path}:EXPORT.`);
  return only;
}

/** The names of the tools in the graph's tool nodes, its subgraphs' too. A tool that only a closure holds is left out. */
export const toolNamesOf = (graph: Pregel): string[] => [...new Set(toolsIn(graph).map(({ name }) => name))];
