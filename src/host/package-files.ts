// Finds the installed package. In a bundle `import.meta.url` is the bundle's own, or is missing, and bundlers try to
// follow `new URL(file, import.meta.url)` and `createRequire`. So code that an app can import uses only these.
import { dirname, join } from "node:path";
import { InputError } from "../errors.js";

/** A `require` that reads the disk, also in a bundle. */
export function diskRequire(from: string = import.meta.url ?? join(process.cwd(), "app.js")): NodeJS.Require {
  return process.getBuiltinModule("node:module").createRequire(from);
}

let root: string | undefined;

function findRoot(): string {
  for (const from of [undefined, join(process.cwd(), "app.js")]) {
    try {
      return dirname(diskRequire(from).resolve("killcord/package.json"));
    } catch {
      // A bundle may still be run in a folder where the package is installed.
    }
  }
  throw new InputError(
    "This feature needs the files of the killcord package, and this bundle does not have them. " +
      "Install killcord beside the bundle with: npm install killcord",
  );
}

/** The path of a file in the package, such as `dist/cli/main.js`. */
export function packageFile(path = ""): string {
  root ??= findRoot();
  return join(root, path);
}
