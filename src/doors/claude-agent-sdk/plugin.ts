// A call's arguments can change after the last hook of the SDK has seen them: in a PermissionRequest hook of a settings
// file, in a permission prompt tool or in a plugin. Only a plugin's `tool.run` hook comes later than all of these.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { mkdir, stat, writeFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import type { Query } from "./shapes.js";

const LONGEST_LOAD_MS = 60_000;

/** What the plugin asks about a call that is about to run. */
export interface LastCheck {
  /** Whether these are other arguments than the gate has allowed. It answers at once. */
  changed(id: string, args: Record<string, unknown>): Promise<boolean>;
  /** Judges them, and may wait for a review. `signal` aborts when the plugin stops waiting. */
  refusal(id: string, args: Record<string, unknown>, signal: AbortSignal): Promise<string | undefined>;
}

/** The event holds the arguments beside its own fields. An argument with the name of such a field is in `$shadowed`. */
interface ToolRun {
  readonly tool_use_id: string;
  readonly $shadowed?: object;
  readonly [field: string]: unknown;
}

/**
 * If the first question fails, the call runs as it does in a CLI without the plugin, and is checked after it has run.
 * The timeout is the longest that the CLI takes.
 */
const hooksModule = (socketPath: string) => `export const register = (on) => {
  on("tool.run", async ($, call, next) => {
    const request = { method: "POST", socketPath: ${JSON.stringify(socketPath)}, body: JSON.stringify(call), timeoutMs: 600000 };
    const changed = await $.http.fetch("http://localhost/changed", request).catch(() => undefined);
    if (changed?.text !== "true") return next(call);
    const deny = JSON.parse((await $.http.fetch("http://localhost/refusal", request)).text);
    return deny ? { deny } : next(call);
  }).catch(($, call, next) =>
    next.called ? next(call) : { deny: "Refused by killcord: The call's arguments were changed, and the new ones were not approved in time." },
  );
};
`;

/** The folders of running queries. They are removed also if the app exits or throws in the middle of one. */
const folders = new Set<string>();

function removeFolder(folder: string): void {
  try {
    rmSync(folder, { recursive: true, force: true });
  } catch {
    // It holds no secret.
  }
}

const removeFolders = () => folders.forEach(removeFolder);

/** The plugin of one query. It is written to a private folder, and asks its questions on a socket there. */
export class Plugin {
  readonly #server = createServer((request, response) => void this.#answer(request, response)).unref();
  readonly #folder = join(tmpdir(), `killcord-${randomBytes(6).toString("hex")}`);
  readonly #root = join(this.#folder, "plugin");
  readonly #socket = join(this.#folder, "socket");
  /** When the socket was made. */
  #made: number | undefined;
  #written: Promise<unknown> = Promise.resolve();
  #loaded: Promise<unknown> | undefined;
  #removed = false;

  constructor(private readonly check: LastCheck) {}

  /**
   * Adds it to the running CLI, once. Managed settings may forbid plugins. The query then goes on without it, whereas
   * the option `plugins` would keep the CLI from starting. Call this before each tool call, since an earlier one may
   * have emptied the temporary folder.
   */
  async load(query: Query | undefined): Promise<void> {
    const written = this.#written.then(() => this.#write());
    this.#written = written.catch(() => {});
    this.#loaded ??= Promise.race([
      written.then(() => query?.reloadPlugins({ addPlugins: [{ type: "local", path: this.#root }] })),
      setTimeout(LONGEST_LOAD_MS, undefined, { ref: false }),
    ]).catch(() => {});
    await Promise.all([this.#written, this.#loaded]);
  }

  async remove(): Promise<void> {
    this.#removed = true;
    await this.#written;
    this.#server.close().closeAllConnections();
    removeFolder(this.#folder);
    if (folders.delete(this.#folder) && folders.size === 0) process.off("exit", removeFolders);
  }

  async #write(): Promise<void> {
    const found = await stat(this.#socket).catch(() => undefined);
    if (this.#removed || (found && found.ctimeMs === this.#made)) return;
    this.#server.close();
    removeFolder(this.#folder);
    if (folders.size === 0) process.on("exit", removeFolders);
    folders.add(this.#folder);
    await mkdir(this.#folder, { mode: 0o700 });
    const files = {
      ".claude-plugin/plugin.json": '{ "name": "killcord-guard" }',
      "hooks/hooks.json": '{ "modules": ["./check.js"] }',
      "hooks/check.js": hooksModule(this.#socket),
    };
    for (const [name, text] of Object.entries(files)) {
      await mkdir(dirname(join(this.#root, name)), { recursive: true });
      await writeFile(join(this.#root, name), text);
    }
    await once(this.#server.listen(this.#socket), "listening");
    this.#made = (await stat(this.#socket)).ctimeMs;
  }

  async #answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const gone = new AbortController();
    response.on("close", () => response.writableEnded || gone.abort());
    try {
      const {
        tool_use_id: id,
        tool,
        agentId,
        consent,
        requestMeta,
        $shadowed,
        ...rest
      } = (await json(request)) as ToolRun;
      const args = { ...rest, ...$shadowed };
      const answer =
        request.url === "/changed" ? this.check.changed(id, args) : this.check.refusal(id, args, gone.signal);
      response.end(JSON.stringify((await answer) ?? null));
    } catch {
      response.destroy();
    }
  }
}
