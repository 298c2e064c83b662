// `killcord demo` must run where LangGraph is not installed, so its story is replaced by a bundle that holds LangGraph.
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import { rolldown } from "rolldown";
import { root } from "../root.js";

const dist = join(root, "dist");
const door = join(dist, "doors", "langgraph");
const folder = join(door, "demo");

/** The door goes in, so that it patches the bundled LangChain. The rest of killcord stays outside. */
const restOfKillcord = {
  name: "rest-of-killcord",
  resolveId(specifier, importer) {
    if (!importer?.startsWith(door + sep) || !specifier.startsWith(".")) return null;
    const file = resolve(dirname(importer), specifier);
    return file.startsWith(door + sep) ? null : { id: relative(folder, file).replaceAll(sep, "/"), external: true };
  },
};

function noticeOf(home) {
  const { name, version, license } = JSON.parse(readFileSync(join(home, "package.json"), "utf8"));
  const files = readdirSync(home).filter((file) => /^(licen[cs]e|notice|copying)/i.test(file));
  const texts = files.map((file) => readFileSync(join(home, file), "utf8").trim());
  return [`${name} ${version} (${license})`, ...texts].join("\n\n");
}

const bundle = await rolldown({
  input: join(folder, "story.js"),
  platform: "node",
  plugins: [restOfKillcord],
  makeAbsoluteExternalsRelative: false,
  logLevel: "silent",
});
const { output } = await bundle.generate({
  format: "esm",
  codeSplitting: false,
  minify: true,
  // LangChain tells classes apart by their names.
  keepNames: true,
  comments: { legal: true },
  postBanner: "// Holds LangGraph, LangChain and what they depend on. Their licences are in NOTICES.txt.",
});
await bundle.close();

const [{ code, moduleIds }] = output;
const homes = moduleIds.flatMap((id) => /^.*[\\/]node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/.exec(id)?.[0] ?? []);
const notices = [...new Set(homes)]
  .filter((home) => existsSync(join(home, "package.json")))
  .sort()
  .map(noticeOf);
for (const file of ["shop.js", "shop.d.ts", "story.d.ts"]) rmSync(join(folder, file));
writeFileSync(join(folder, "story.js"), code);
writeFileSync(join(folder, "NOTICES.txt"), `${notices.join(`\n\n${"-".repeat(80)}\n\n`)}\n`);
