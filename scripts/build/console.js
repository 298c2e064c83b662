// Builds the console into dist/console. The last build is kept in .cache, and reused while all that went into it is the same.
import { createHash } from "node:crypto";
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join, relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { noticesFor } from "../notices.js";
import { root } from "../root.js";

const source = join(root, "console");
const cache = join(root, ".cache", "console");
const built = join(cache, "built");
const receipt = join(cache, "receipt.json");

// npm writes the second lockfile at each install, so it says what is really there.
const TOOLS = ["package-lock.json", "node_modules/.package-lock.json", "tsconfig.json", "scripts/notices.js"];

/** `borrowed` are the files of src/ that the bundle holds. */
function digestOf(borrowed) {
  const own = readdirSync(source, { recursive: true }).map((name) => join(source, name));
  const files = [
    ...own.sort(),
    ...[...borrowed, ...TOOLS].map((name) => join(root, name)),
    fileURLToPath(import.meta.url),
  ];
  const hash = createHash("sha256");
  for (const file of files.filter((each) => statSync(each, { throwIfNoEntry: false })?.isFile())) {
    hash.update(`${file}\0`).update(readFileSync(file)).update("\0");
  }
  return hash.digest("hex");
}

function isCurrent() {
  try {
    const { borrowed, digest, files } = JSON.parse(readFileSync(receipt, "utf8"));
    return digest === digestOf(borrowed) && files.every((name) => existsSync(join(built, name)));
  } catch {
    return false;
  }
}

async function build() {
  rmSync(cache, { recursive: true, force: true });
  const modules = new Set();
  const listing = () => ({
    name: "list-modules",
    generateBundle(_, bundle) {
      for (const { moduleIds = [] } of Object.values(bundle)) for (const id of moduleIds) modules.add(id);
    },
  });
  // Vite takes React's slow build for development from this, whatever its own mode.
  process.env.NODE_ENV = "production";
  const vite = await import("vite");
  await vite.build({
    root: source,
    configFile: false,
    envDir: false,
    logLevel: "warn",
    plugins: [listing()],
    worker: { format: "es", plugins: () => [listing()] },
    css: { postcss: {} },
    build: {
      outDir: built,
      emptyOutDir: true,
      rolldownOptions: { checks: { moduleLevelDirective: false, pluginTimings: false } },
      assetsInlineLimit: 0,
      reportCompressedSize: false,
      modulePreload: { polyfill: false },
    },
  });
  writeFileSync(join(built, "NOTICES.txt"), noticesFor([...modules]));
  const src = join(root, "src") + sep;
  const borrowed = [...modules].filter((id) => resolve(id).startsWith(src)).map((id) => relative(root, id));
  const files = readdirSync(built, { recursive: true });
  writeFileSync(receipt, JSON.stringify({ borrowed, digest: digestOf(borrowed), files }));
}

if (!isCurrent()) await build();
cpSync(built, join(root, "dist", "console"), { recursive: true });
