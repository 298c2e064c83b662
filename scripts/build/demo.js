// `killcord demo` must run where LangGraph is not installed, so its story is replaced by a bundle that holds LangGraph.
import { rmSync, writeFileSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import { rolldown } from "rolldown";
import { noticesFor } from "../notices.js";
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

/** Nothing in the story requires LangChain, so its CommonJS build would only double the size. */
const withoutCommonJsCore = {
  name: "without-commonjs-core",
  load: (id) =>
    id.endsWith("commonjs-core.cjs") ? 'module.exports = () => { throw new Error("Not bundled."); };' : null,
};

const bundle = await rolldown({
  input: join(folder, "story.js"),
  platform: "node",
  plugins: [restOfKillcord, withoutCommonJsCore],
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
for (const file of ["fleet.js", "fleet.d.ts", "shop.js", "shop.d.ts", "story.d.ts"]) rmSync(join(folder, file));
writeFileSync(join(folder, "story.js"), code);
writeFileSync(join(folder, "NOTICES.txt"), noticesFor(moduleIds));
