// One process can hold several copies of @langchain/core: its ES module and CommonJS builds, and other versions.
import { fileURLToPath, pathToFileURL } from "node:url";
import { withRequire } from "../../../host/bundled-require.js";
import { diskRequire } from "../../../host/package-files.js";
import { shared } from "../../../host/shared-state.js";
import commonJsCore from "./commonjs-core.cjs";
import { watchForUnpatchedTools } from "./unpatched-tools.js";

export type Core = typeof import("@langchain/core/tools") &
  typeof import("@langchain/core/runnables") &
  typeof import("@langchain/core/messages") &
  typeof import("@langchain/core/outputs") &
  typeof import("@langchain/core/retrievers") &
  typeof import("@langchain/core/language_models/chat_models") &
  typeof import("@langchain/core/language_models/llms");

const PARTS = [
  "tools/index",
  "runnables/index",
  "messages/index",
  "outputs",
  "retrievers/index",
  "language_models/chat_models",
  "language_models/llms",
];
const MOST_COPIES = 8;
const CORE_FILE = /^(.*[\\/]@langchain[\\/]core[\\/]dist[\\/])(?:runnables|tools)[\\/]\w+\.(c?js)$/;

const join = (parts: readonly unknown[]): Core => Object.assign({}, ...parts);
const loaded = new Map<string, Promise<Core>>();
let nearest: Promise<Core | undefined> | undefined;

/** A CommonJS app needs this build too: `initChatModel` and other lazy loaders `import()` their providers. */
function nearestCopy(): Promise<Core | undefined> {
  nearest ??= Promise.all([
    import("@langchain/core/tools"),
    import("@langchain/core/runnables"),
    import("@langchain/core/messages"),
    import("@langchain/core/outputs"),
    import("@langchain/core/retrievers"),
    import("@langchain/core/language_models/chat_models"),
    import("@langchain/core/language_models/llms"),
  ]).then(join, () => undefined);
  return nearest;
}

/** Each copy of killcord leads to the copy that is bundled with it. A server that reloads makes ever more. */
const nearestOfEach = shared("nearestCore", (): (typeof nearestCopy)[] => []);
if (nearestOfEach.push(nearestCopy) > MOST_COPIES) nearestOfEach.splice(1, 1);

const importFile = (file: string): Promise<unknown> =>
  import(/* webpackIgnore: true */ /* @vite-ignore */ pathToFileURL(file).href);

function load(folder: string, extension: string): Promise<Core> {
  let core = loaded.get(folder + extension);
  if (!core) {
    const files = PARTS.map((part) => `${folder}${part}.${extension}`);
    const parts = files.map((file) => (extension === "cjs" ? diskRequire()(file) : importFile(file)));
    core = Promise.all(parts).then(join);
    loaded.set(folder + extension, core);
  }
  return core;
}

/** The file that defines the `Runnable` behind `runnable`, from the stack of an error that it is made to throw. */
function fileOf(runnable: object): string {
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    Error.stackTraceLimit = 1;
    Error.prepareStackTrace = (_, sites) => sites[0]?.getFileName() ?? "";
    (runnable as { _getOptionsList?(options: unknown[], length: number): unknown })._getOptionsList?.([], 1);
    return "";
  } catch (error) {
    const file = String((error as Error).stack);
    return file.startsWith("file:") ? fileURLToPath(file) : file;
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}

/** Whether this copy's code is inside a bundle, and not in the package's own files. */
const isBundled = (core: Core): boolean => !CORE_FILE.test(fileOf(core.Runnable.prototype));

let commonJs: Core | undefined;

/** Nothing tells whether a bundle uses this build, so it is always patched. */
function bundledCommonJsCopy(): Core | undefined {
  try {
    commonJs ??= join(withRequire(commonJsCore));
  } catch {
    // If it cannot load here, the app cannot load it either.
  }
  return commonJs;
}

let modules: string[] | undefined;

/** Node keeps no list of the ES modules that it has loaded, so V8 is asked. That walks the heap, so it is done once. */
function modulesThatRan(): string[] {
  if (modules) return modules;
  modules = [];
  try {
    const session = new (process.getBuiltinModule("node:inspector").Session)();
    session.connect();
    session.post("Profiler.getBestEffortCoverage", (_error, coverage) => {
      modules =
        coverage?.result.flatMap(({ url }) =>
          url.startsWith("file:") && url.endsWith(".js") ? fileURLToPath(url) : [],
        ) ?? [];
    });
    session.disconnect();
  } catch {
    // This runtime has no inspector, or does not permit it.
  }
  return modules;
}

/** The copy that killcord resolves, every copy that is loaded, and those that `runnables` come from. */
export async function copiesOfCore(runnables: readonly object[]): Promise<Core[]> {
  const near = await nearestCopy();
  const foreign = runnables.filter((runnable) => !(near && runnable instanceof near.Runnable));
  const copies = new Set(near ? [near] : []);
  if (near && isBundled(near)) {
    watchForUnpatchedTools();
    for (const copy of [bundledCommonJsCopy(), ...(await Promise.all(nearestOfEach.map((load) => load())))])
      if (copy) copies.add(copy);
  }
  for (const file of [...Object.keys(diskRequire().cache), ...modulesThatRan(), ...foreign.map(fileOf)]) {
    const [, folder, extension] = (file.includes("@langchain") && CORE_FILE.exec(file)) || [];
    if (!folder || !extension) continue;
    copies.add(await load(folder, extension));
    if (extension === "cjs" && foreign.length > 0) copies.add(await load(folder, "js"));
  }
  return [...copies];
}
