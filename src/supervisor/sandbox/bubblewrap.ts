import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { InputError, messageOf } from "../../errors.js";
import { findProgram } from "../../host/find-program.js";
import { packageFile } from "../../host/package-files.js";
import type { SandboxLauncher, SandboxSpec } from "./backend.js";
import type { InsideConfig } from "./inside.js";
import { keystrokeFilter } from "./keystrokes.js";
import { mountsFor } from "./mounts.js";
import { publishPort } from "./publish.js";
import { relay } from "./relay.js";

const INSIDE = "dist/supervisor/sandbox/inside.js";

const ISOLATION = ["--unshare-user-try", "--unshare-pid", "--unshare-ipc", "--die-with-parent", "--cap-drop", "ALL"];

/**
 * When bubblewrap dies, so does all inside it. It therefore ignores the signals that ask an agent to finish, and Node
 * gives the command their default handling back. The shell also opens the filter, whose path is `$0`.
 */
const WRAPPER = 'trap "" INT TERM HUP QUIT; exec "$@" 9<"$0"';

export async function bubblewrap(
  spec: SandboxSpec,
  command: readonly string[],
  hostEnv: NodeJS.ProcessEnv,
): Promise<SandboxLauncher> {
  const { layout, socketFolder, open, closeAfterRun } = spec;
  const program = findProgram("bwrap", hostEnv);
  if (!program) {
    throw new InputError("--sandbox needs bubblewrap, and bwrap is not on the PATH. Install the package bubblewrap.");
  }
  const ports = [];
  for (const { host, port, to } of open ? [] : spec.ports) {
    const path = join(socketFolder, String(port));
    closeAfterRun(await relay({ path }, to ? { host: "127.0.0.1", port: to } : { host, port }));
    ports.push({ port, path });
  }
  const published = (open ? [] : (spec.published ?? [])).map((port) => ({
    port,
    path: join(socketFolder, `in-${port}`),
  }));
  for (const { port, path } of published) {
    await publishPort(port, path, closeAfterRun).catch((error) => {
      throw new InputError(`--publish ${port} cannot be opened, so nothing was run: ${messageOf(error)}`);
    });
  }
  const proxy = spec.proxy && join(socketFolder, "proxy");
  if (proxy && spec.proxy) closeAfterRun(await spec.proxy({ path: proxy }));

  const filter = keystrokeFilter();
  const filterFile = join(socketFolder, "filter");
  writeFileSync(filterFile, filter ?? "");
  const { NODE_OPTIONS, ...env } = { ...spec.env, ...spec.standIns?.variables };
  const config: InsideConfig = { ports, published, proxy, env: { NODE_OPTIONS } };
  const sandbox = [
    ...["/bin/sh", "-c", WRAPPER, filterFile, program, ...ISOLATION],
    ...(open ? [] : ["--unshare-net"]),
    ...(filter ? ["--seccomp", "9"] : ["--new-session"]),
    ...mountsFor(spec, command),
    ...["--chdir", layout.folder, "--"],
  ];
  return {
    backend: "bubblewrap",
    prefix: [...sandbox, process.execPath, packageFile(INSIDE), JSON.stringify(config)],
    // Bubblewrap, its pid 1, and inside.js.
    wrappers: 3,
    env,
    probe: [...sandbox, process.execPath, "--version"],
    advice:
      "It needs user namespaces, which some distributions and most containers forbid: see docs/guides/sandbox.md.",
  };
}
