import { readFileSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { packageFile } from "../../host/package-files.js";
import { isWithin } from "../../host/within.js";
import type { SandboxSpec } from "./backend.js";
import { foldersToPin, realpathIfExists } from "./layout.js";

/** Names that lead through /run on systemd and NixOS. */
const THROUGH_RUN = ["/etc/resolv.conf", "/run/current-system"];

type Mount = readonly [target: string, ...words: string[]];

const real = (paths: readonly (string | undefined)[]) => [
  ...new Set(paths.flatMap((path) => (path && isAbsolute(path) ? (realpathIfExists(path) ?? []) : []))),
];

const kindOf = (path: string) => {
  try {
    return statSync(path);
  } catch {
    return undefined;
  }
};

/** A read-only mount does not stop a connection to a socket, and a daemon behind one acts outside the sandbox. */
function socketsOnDisk(): string[] {
  const named = [...readFileSync("/proc/net/unix", "utf8").matchAll(/^(?:\S+ +){7}(\/.*)$/gm)].map(([, path]) => path);
  return real([...new Set(named)]).filter((path) => kindOf(path)?.isSocket());
}

/** Where Node looks for the dependencies of a program in `folder`. */
function moduleFolders(folder: string): string[] {
  const folders = [];
  for (let above = folder; dirname(above) !== above; above = dirname(above)) folders.push(join(above, "node_modules"));
  return folders;
}

/** Bubblewrap's arguments for the file system. */
export function mountsFor({ layout, env, socketFolder, standIns }: SandboxSpec, command: readonly string[]): string[] {
  const { folder, writable, hidden } = layout;
  const isIn = (tops: readonly string[]) => (path: string) => tops.some((top) => isWithin(path, top));
  const guarded = real(layout.guarded);
  // Besides other programs' files, these hold the sockets of Docker, D-Bus, X11, tmux and ssh-agent.
  const emptied = real(["/tmp", "/var/tmp", "/run", "/var/run", tmpdir(), env.TMPDIR, env.XDG_RUNTIME_DIR]).filter(
    (path) => dirname(path) !== path && !isIn([...writable, hidden])(path),
  );
  const namedFiles = command.map((word) => resolve(folder, word)).filter((path) => kindOf(path)?.isFile());
  const needed = [
    process.execPath,
    // Some builds of Node, such as conda's, keep their shared libraries there.
    resolve(process.execPath, "../../lib"),
    packageFile(),
    ...[packageFile(), folder].flatMap(moduleFolders),
    layout.policyFile,
    ...layout.readable,
    env.HOME,
    ...(env.PATH ?? "").split(delimiter),
  ];
  const shown = real([...needed, ...namedFiles, ...THROUGH_RUN]).filter(
    (path) => isIn(emptied)(path) && !emptied.includes(path) && !isIn([...writable, hidden])(path),
  );
  const sockets = socketsOnDisk().filter(
    (path) => (!isIn(emptied)(path) || isIn(shown)(path)) && !isIn([...writable, hidden, socketFolder, "/dev"])(path),
  );
  const system = realpathIfExists("/run/current-system");

  const mounts: Mount[] = [
    ...emptied.map((path): Mount => [path, "--tmpfs"]),
    ...(system ? [["/run/current-system", "--symlink", system] as const] : []),
    ...shown.map((path): Mount => [path, "--ro-bind", path]),
    ...[...new Set([...writable, ...foldersToPin(layout)])]
      .filter((path) => !isIn(guarded)(path) || writable.includes(path))
      .map((path): Mount => [path, "--bind", path]),
    ...[...guarded, socketFolder]
      .filter((path) => !isWithin(path, hidden))
      .map((path): Mount => [path, "--ro-bind", path]),
    ...(standIns?.binds ?? []).map(
      ({ source, target, writable }): Mount => [target, writable ? "--bind" : "--ro-bind", source],
    ),
    ...sockets.map((path): Mount => [path, "--ro-bind", "/dev/null"]),
    [hidden, "--tmpfs"],
    ["/dev", "--dev"],
    ["/proc", "--proc"],
    // To root, even without capabilities, some kernel settings are writable files.
    ["/proc/sys", "--ro-bind", "/proc/sys"],
  ];
  // A mount covers those before it, so a folder goes before what is in it.
  const ordered = mounts.sort(([a], [b]) => a.length - b.length).flatMap(([target, ...words]) => [...words, target]);
  return ["--ro-bind", "/", "/", ...ordered, "--remount-ro", hidden];
}
