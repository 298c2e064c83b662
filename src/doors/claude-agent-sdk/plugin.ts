// A call's arguments can change after the last hook of the SDK has seen them: in a PermissionRequest hook of a settings
// file, in a permission prompt tool or in a plugin. Only a plugin's `tool.run` hook comes later than all of these.
import { once } from "node:events";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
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
 * If the first question fails, as after the temporary folder was emptied, the call runs as it does in a CLI without the
 * plugin. The timeout is the longest that the CLI takes.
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

/** The plugin of one query. It is written to a private folder, and asks its questions on a socket there. */
export class Plugin {
  readonly #server = createServer((request, response) => void this.#answer(request, response)).unref();
  #folder: string | undefined;
  #written: Promise<string> | undefined;
  #loaded: Promise<unknown> | undefined;

  constructor(private readonly check: LastCheck) {}

  /**
   * Adds it to the running CLI, once. An older CLI has no such hook, and managed settings may forbid plugins. The query
   * then goes on without it, whereas the option `plugins` would keep the CLI from starting.
   */
  load(query: Query | undefined): Promise<unknown> {
    this.#written ??= this.#write();
    this.#loaded ??= Promise.race([
      this.#written.then((path) => query?.reloadPlugins({ addPlugins: [{ type: "local", path }] })),
      setTimeout(LONGEST_LOAD_MS, undefined, { ref: false }),
    ]).catch(() => {});
    return this.#loaded;
  }

  async remove(): Promise<void> {
    this.#written ??= Promise.reject(new Error("The CLI has exited."));
    await this.#written.catch(() => {});
    this.#server.close().closeAllConnections();
    if (this.#folder) await rm(this.#folder, { recursive: true, force: true }).catch(() => {});
  }

  async #write(): Promise<string> {
    this.#folder = await mkdtemp(join(tmpdir(), "killcord-"));
    const [root, socket] = [join(this.#folder, "plugin"), join(this.#folder, "socket")];
    const files = {
      ".claude-plugin/plugin.json": '{ "name": "killcord-guard" }',
      "hooks/hooks.json": '{ "modules": ["./check.js"] }',
      "hooks/check.js": hooksModule(socket),
    };
    for (const [name, text] of Object.entries(files)) {
      await mkdir(dirname(join(root, name)), { recursive: true });
      await writeFile(join(root, name), text);
    }
    await once(this.#server.listen(socket), "listening");
    return root;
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
