import { execFile } from "node:child_process";
import { existsSync, mkdtempSync, realpathSync, renameSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { InputError, messageOf } from "../../errors.js";
import { Egress } from "../../host/egress.js";
import { serveAgentLedger } from "../../ledger/http/serve.js";
import type { Ledger } from "../../ledger/ledger.js";
import { printable } from "../../text/printable.js";
import type { Interceptor } from "../http-proxy.js";
import type { SandboxLauncher, SandboxSpec } from "./backend.js";
import { bubblewrap } from "./bubblewrap.js";
import type { SandboxSettings } from "./flags.js";
import { isLocalhost } from "./hosts.js";
import { type Layout, planLayout, realpathIfExists } from "./layout.js";
import { startProxy } from "./proxy.js";
import { seatbelt } from "./seatbelt.js";
import { makeStandIns, watchLogins, watchSymlinks } from "./stand-ins.js";

const MAX_REFUSALS_NAMED = 10;

export interface SandboxOptions {
  readonly settings: SandboxSettings;
  readonly command: readonly string[];
  /** The workspace. */
  readonly folder: string;
  /** The command's environment. */
  readonly env: NodeJS.ProcessEnv;
  /** killcord's own ports on 127.0.0.1, which the command always reaches. */
  readonly ports: readonly number[];
  /** What takes the command's connections to model hosts, whatever `--network` says. */
  readonly interceptor?: Interceptor | undefined;
  /** Folders that the command must be able to read, even under /tmp. */
  readonly readable?: readonly string[];
  readonly policyFile?: string;
  readonly ledger: Ledger;
  readonly run: string;
  /** The supervisor's environment. */
  readonly hostEnv?: NodeJS.ProcessEnv;
}

export interface Sandbox extends Pick<SandboxLauncher, "env" | "backend" | "wrappers"> {
  /** What to start instead of the user's command. */
  readonly command: string[];
  /** Resolves with what the user should be told. */
  close(): Promise<string[]>;
}

/** A socket's path may have about 100 bytes. */
function makeTempFolder(): string {
  const base = realpathSync(tmpdir());
  return mkdtempSync(join(Buffer.byteLength(base) > 70 ? realpathSync("/tmp") : base, "killcord-"));
}

function removeFolder(folder: string): void {
  try {
    rmSync(folder, { recursive: true, force: true });
  } catch {
    // The command left a folder that cannot be written, which is no reason to skip the checks after it.
  }
}

function runProbe({ probe: [program = "", ...args], backend, advice }: SandboxLauncher): Promise<void> {
  return new Promise((resolve, reject) => {
    execFile(program, args, { env: {}, timeout: 30_000, killSignal: "SIGKILL" }, (error, _stdout, stderr) => {
      if (!error) return resolve();
      const why = printable(stderr.trim().split("\n")[0] || `it ended with ${error.signal ?? error.code}`);
      reject(new InputError(`The sandbox (${backend}) cannot start here, so nothing was run: ${why}. ${advice}`));
    });
  });
}

/** Renames `path`, and returns its new name. Nothing is overwritten. */
function setAside(path: string): string | undefined {
  let name = `${path}.from-sandbox`;
  for (let number = 2; existsSync(name); number++) name = `${path}.from-sandbox-${number}`;
  try {
    renameSync(path, name);
    return name;
  } catch {
    return undefined;
  }
}

/**
 * A mount can hold only what exists, and not a link's own name. So a coding agent's settings that appear are renamed
 * after the run, and any other such change is told.
 */
function watchGuarded({ guarded, agentSettings }: Layout): () => string[] {
  const before = guarded.map(realpathIfExists);
  return () =>
    guarded
      .filter((path, at) => realpathIfExists(path) !== before[at])
      .flatMap((path) => {
        if (!agentSettings.includes(path))
          return `${path} appeared or was replaced during the run. Read it before you run git or an agent there.`;
        const name = existsSync(path) && setAside(path);
        const advice = name
          ? `It is now ${name}: read it before you rename it back.`
          : "Look at it before you run an agent there.";
        return `${path} appeared or was replaced during the run, and can name commands to run. ${advice}`;
      });
}

/** Prepares a sandbox and proves that it starts. Throws an InputError if it does not: there is no weaker fallback. */
export async function openSandbox(options: SandboxOptions): Promise<Sandbox> {
  const { settings, command, ledger, run, interceptor, hostEnv = process.env } = options;
  const system = process.platform === "linux" ? bubblewrap : process.platform === "darwin" ? seatbelt : undefined;
  if (!system) throw new InputError("--sandbox works on Linux and macOS, so nothing was run. On Windows, use WSL 2.");

  const closers: (() => unknown)[] = [];
  const closeAll = async () => {
    for (const close of closers.splice(0).reverse()) await close();
  };
  try {
    const layout = planLayout({ ...options, writable: settings.writable, env: hostEnv });
    const socketFolder = makeTempFolder();
    closers.push(() => removeFolder(socketFolder));
    const served = await serveAgentLedger({ ledger, run, listen: { path: join(socketFolder, "ledger") } });
    closers.push(() => served.close());

    const temp = makeTempFolder();
    closers.push(() => removeFolder(temp));
    const online = settings.network === "open" || settings.network.length > 0;
    const standIns = makeStandIns({ layout, command, temp, online, env: hostEnv });

    const hosts = settings.network === "open" ? [] : settings.network;
    const loopback = new Map(options.ports.map((port) => [port, "127.0.0.1"]));
    for (const { name, port } of hosts.filter(isLocalhost)) {
      if (port && !loopback.has(port)) loopback.set(port, name.replace(/[[\]]/g, ""));
    }
    const taken = settings.published.find((port) => loopback.has(port));
    if (taken) throw new InputError(`Port ${taken} is in both --publish and --network. It can lead only one way.`);
    const refused = new Set<string>();
    const onRefused = (destination: string) => refused.size < MAX_REFUSALS_NAMED && refused.add(destination);
    const egress = new Egress(hostEnv);
    closers.push(() => egress.close());
    const proxied = settings.network !== "open" && (hosts.length > 0 || interceptor !== undefined);
    const spec: SandboxSpec = {
      layout,
      standIns,
      published: settings.published,
      env: {
        ...options.env,
        ...standIns.caches,
        KILLCORD_SANDBOXED: "1",
        KILLCORD_URL: served.url,
        KILLCORD_KEY: served.key,
      },
      socketFolder,
      open: settings.network === "open",
      ports: [...loopback].map(([port, host]) => ({
        host,
        port,
        to: interceptor?.tunnelFor({ name: "localhost", port }) && interceptor.directPort,
      })),
      proxy: proxied ? (at) => startProxy({ hosts, at, egress, interceptor, onRefused }) : undefined,
      closeAfterRun: (listener) => closers.push(listener.close),
    };
    const launcher = await system(spec, command, hostEnv);
    await runProbe(launcher);

    const watchers = [watchGuarded(layout), watchLogins(standIns), watchSymlinks(standIns)];
    return {
      command: [...launcher.prefix, ...command],
      env: launcher.env,
      backend: launcher.backend,
      wrappers: launcher.wrappers,
      async close() {
        await closeAll();
        const blocked = `The sandbox refused connections to ${[...refused].join(", ")}. --network lists the hosts allowed.`;
        return [...(refused.size > 0 ? [blocked] : []), ...watchers.flatMap((changes) => changes())].map(printable);
      },
    };
  } catch (error) {
    await closeAll();
    if (error instanceof InputError) throw error;
    throw new InputError(`The sandbox cannot be set up, so nothing was run: ${messageOf(error)}`, { cause: error });
  }
}
