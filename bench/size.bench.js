// What `npm install killcord` puts on the disk: the files of `npm pack`, and those of the dependencies in the lock file.
import { execSync } from "node:child_process";
import { cpSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "../scripts/root.js";

const mb = (bytes) => `${(bytes / 1e6).toFixed(1)} MB`;

/** Without the packages inside it, which the lock file lists by themselves. */
function bytesIn(folder) {
  return readdirSync(folder, { withFileTypes: true }).reduce((sum, entry) => {
    const path = join(folder, entry.name);
    return sum + (!entry.isDirectory() ? statSync(path).size : entry.name === "node_modules" ? 0 : bytesIn(path));
  }, 0);
}

export default ({ home }) => {
  // npm would run `prepare` in the clone, whatever it is told, and so build again under the other benchmarks.
  const manifest = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const folder = join(home, "package");
  const always = readdirSync(root).filter((name) => /^(readme|licen[cs]e)/i.test(name));
  for (const name of [...manifest.files.filter((name) => !name.startsWith("!")), ...always]) {
    cpSync(join(root, name), join(folder, name), { recursive: true });
  }
  writeFileSync(join(folder, "package.json"), JSON.stringify({ ...manifest, scripts: {} }));
  const [packed] = JSON.parse(
    execSync("npm pack --dry-run --json --offline --no-update-notifier", { cwd: folder, timeout: 60_000 }),
  );

  const { packages } = JSON.parse(readFileSync(join(root, "package-lock.json"), "utf8"));
  const dependencies = Object.entries(packages)
    .filter(
      ([path, { dev, devOptional, peer }]) => path && !dev && !devOptional && !peer && existsSync(join(root, path)),
    )
    .map(([path]) => ({ name: path.split("node_modules/").at(-1), bytes: bytesIn(join(root, path)) }))
    .sort((a, b) => b.bytes - a.bytes);
  const theirs = dependencies.reduce((sum, { bytes }) => sum + bytes, 0);
  return [
    {
      what: "size: killcord's own files",
      figure: `${mb(packed.unpackedSize)} in ${packed.entryCount} files`,
      peer: `packed ${mb(packed.size)}`,
    },
    {
      what: `size: installed, with ${dependencies.length} dependencies`,
      figure: mb(packed.unpackedSize + theirs),
      peer: dependencies
        .slice(0, 3)
        .map(({ name, bytes }) => `${name} ${mb(bytes)}`)
        .join(", "),
    },
  ];
};
