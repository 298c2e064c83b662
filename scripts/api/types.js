// The package's entry points, and every declaration that a user can reach from them, read from the built .d.ts files.
import { readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { root } from "../root.js";

const DECLARATION = /^(?:export )?(?:declare )?(?:abstract )?(?:class|interface|type|function|const) ([\w$]+)/;
const LINK = /^(import|export) (?:type )?\{(.*)\} from "(.*)";/;
const INLINE_IMPORT = /import\("(\.[^"]*)"\)\.(\w+)/g;

const typesAt = (from, specifier) => resolve(dirname(from), specifier.replace(/\.js$/, ".d.ts"));

const modules = new Map();

/** The compiler starts each statement, and nothing else but a closing bracket, in the first column. */
function moduleAt(file) {
  if (modules.has(file)) return modules.get(file);
  const module = { declared: new Map(), linked: new Map(), exported: [] };
  const text = readFileSync(file, "utf8").replace(/^ *\/\*\*.*?\*\/\n/gms, "");
  for (const statement of text.split(/^(?=[a-z])/m)) {
    const [, verb, names, specifier] = LINK.exec(statement) ?? [];
    for (const entry of names?.split(",") ?? []) {
      const [name, alias = name] = entry
        .trim()
        .replace(/^type /, "")
        .split(" as ");
      if (specifier.startsWith(".")) module.linked.set(alias, [typesAt(file, specifier), name]);
      if (verb === "export") module.exported.push(alias);
    }
    const [, name] = DECLARATION.exec(statement) ?? [];
    if (name) module.declared.set(name, (module.declared.get(name) ?? "") + statement);
    if (name && statement.startsWith("export ")) module.exported.push(name);
  }
  modules.set(file, module);
  return module;
}

/** Adds the declaration of `name`, as `file` sees it, and all that it mentions. */
function reach(file, name, found) {
  const { declared, linked } = moduleAt(file);
  if (linked.has(name)) return reach(...linked.get(name), found);
  const key = `${name} ${file}`;
  if (!declared.has(name) || found.has(key)) return;
  const text = declared
    .get(name)
    .replace(/^ +(#private;|private (?!constructor).*|protected constructor.*|readonly meaning: .*)\n/gm, "");
  found.set(key, text.replace(/^(export )?(declare )?/gm, "").replace(INLINE_IMPORT, "$2"));
  for (const [, specifier, inner] of text.matchAll(INLINE_IMPORT)) reach(typesAt(file, specifier), inner, found);
  const mentions = text.replace(/"[^"]*"/g, "").match(/(?<![\w.])[A-Z]\w*|(?<=typeof )\w+/g) ?? [];
  for (const mention of mentions) reach(file, mention, found);
}

export function types() {
  const { name: packageName, exports } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const found = new Map();
  const entries = Object.entries(exports).map(([path, { types }]) => {
    const specifier = packageName + path.slice(1);
    if (!types) return specifier;
    const file = join(root, types);
    const names = moduleAt(file).exported.toSorted();
    for (const name of names) reach(file, name, found);
    return [specifier, ...names.map((name) => `  ${name}`)].join("\n");
  });
  const declarations = [...found].map(([key, text]) => `${key.split(" ")[0]} ${text}`).sort();
  return `${entries.join("\n")}\n\n${declarations.map((line) => line.slice(line.indexOf(" ") + 1)).join("")}`;
}
