import { randomUUID } from "node:crypto";
import { homedir } from "node:os";
import {
  type Adapter,
  type GuardOptions as AdapterOptions,
  type AdapterRun,
  createAdapter,
  InputError,
} from "../adapter/index.js";
import { CliProcess } from "./cli-process.js";
import { lastMessages } from "./last-answer.js";
import { Plugin } from "./plugin.js";
import { lastSession, withSettings } from "./settings.js";
import { isHookEvent, SettingsHooks } from "./settings-hooks.js";
import type { Message, Options, Query, SpawnOptions, WaitingCli } from "./shapes.js";
import { OpenCalls, type Session, toolHooks } from "./tool-hooks.js";

/** What the caller passed to `query`, `startup` or `prewarm`. */
// biome-ignore lint/suspicious/noExplicitAny: the caller knows its own options, and the SDK's versions differ.
type Call = { readonly prompt?: unknown; readonly options?: Readonly<Record<string, any>> };

/** A function for `thread` or `labels` is given the `{ prompt, options }` of the call. */
export type GuardOptions = AdapterOptions<Call>;

const UNSEEN =
  "The model answered a request that did not pass killcord, so budgets and rules on results would not hold. Set the model's base URL in options.env, and not in managed settings.";

const DONE = { done: true, value: undefined } as const;

const guarded = new WeakSet<object>();

class GuardedQuery {
  /** What to call the SDK's function with. */
  readonly options: Options;
  readonly #otherHooks = new SettingsHooks((message) => {
    this.#failure ??= { error: new InputError(message) };
    this.#process?.kill("SIGKILL");
  });
  readonly #plugin: Plugin;
  #query: Query | undefined;
  #run: AdapterRun | undefined;
  #session: Promise<Session> | undefined;
  #process: CliProcess | undefined;
  /** Resolves once the CLI has gone and the run has ended. */
  #ended: Promise<void> | undefined;
  #sessionId: string | undefined;
  /** What is left to give, once the CLI's own messages are over. */
  #last: Message[] | undefined;
  #failure: { readonly error: unknown } | undefined;

  constructor(
    private readonly adapter: Adapter<Call>,
    private readonly call: Call,
  ) {
    const own: Options = call.options ?? {};
    const sessionId = own.sessionId ?? (own.resume || own.continue ? undefined : randomUUID());
    const session = async () => {
      await this.#plugin.load(this.#query);
      return this.#session ?? Promise.reject(new Error("The CLI has not started."));
    };
    const calls = new OpenCalls(session, this.#otherHooks, own.env?.HOME ?? homedir());
    this.#plugin = new Plugin(calls);
    this.options = {
      // The SDK's default. Left unsaid, it would warn the app of a spawn function that the app did not set.
      settingsDelivery: "argv",
      ...own,
      ...toolHooks(own, calls),
      includeHookEvents: true,
      sessionId,
      spawnClaudeCodeProcess: (spawn) => this.#spawn(spawn, { ...own, sessionId }),
    };
  }

  /** The SDK's own object, with all its methods, whose messages end in `Halted` after a stop. */
  follow(query: Query): Query {
    this.#query = query;
    let begun = false;
    const inner = query[Symbol.asyncIterator]();
    const read = inner.next.bind(inner);
    const readWanted = async (): Promise<IteratorResult<Message, void>> => {
      for (;;) {
        const next = await read();
        // Loading the plugin sends this, and apps expect `init` first.
        if (!begun && !next.done && next.value.subtype === "ui_invalidate") continue;
        begun ||= !next.done && next.value.subtype === "init";
        if (next.done || this.call.options?.includeHookEvents || !isHookEvent(next.value)) return next;
      }
    };
    return Object.assign(query, { next: () => this.#next(query, readWanted), [Symbol.asyncIterator]: () => query });
  }

  /** The SDK's own object, whose query is followed. A stop that has ended the CLI meanwhile throws `Halted`. */
  async followWaiting(starting: Promise<WaitingCli>): Promise<WaitingCli> {
    const cli = await starting.catch(async (error: unknown) => {
      await this.#session;
      throw this.#run?.halted ?? error;
    });
    for (const name of ["query", "claim"] as const) {
      const begin = cli[name]?.bind(cli);
      if (!begin) continue;
      cli[name] = (given) => {
        try {
          return this.follow(begin(given));
        } catch (error) {
          throw this.#run?.halted ?? error;
        }
      };
    }
    return cli;
  }

  #spawn({ command, args, cwd, env, signal }: SpawnOptions, own: Options): CliProcess {
    const start = async (): Promise<Session> => {
      const last = own.resume ?? (own.continue ? await lastSession(own) : undefined);
      this.#sessionId = own.sessionId ?? last;
      const run = await this.adapter.start(this.call, {
        thread: last ?? own.sessionId,
        signal: own.abortController?.signal,
      });
      this.#run = run;
      try {
        const agent = await run.spawn([command, ...args], { cwd, env: await withSettings(env, own) });
        this.#otherHooks.watch(agent.stdout);
        return { run, agent };
      } catch (error) {
        await run.end({ error });
        throw error;
      }
    };
    const session = start();
    const cli = new CliProcess(
      session.then(({ agent }) => agent),
      own.stderr,
    );
    signal.addEventListener("abort", () => cli.kill(), { once: true });
    [this.#session, this.#process] = [session, cli];
    const ended = session.then(async ({ run, agent }) => {
      try {
        const { code } = await agent.exited;
        await run.end(
          this.#failure ?? (code && !cli.killed ? { error: `The CLI exited with code ${code}.` } : undefined),
        );
      } catch (error) {
        await run.end({ error });
        throw error;
      }
    });
    this.#ended = ended.finally(() => this.#plugin.remove());
    this.#ended.catch(() => {});
    return cli;
  }

  async #next(query: Query, read: Query["next"]): Promise<IteratorResult<Message, void>> {
    if (this.#last) return this.#last.length > 0 ? { value: this.#last.shift() as Message } : DONE;
    const next = await read().catch((error: unknown) => ({ error }));
    // A stop that was set before the query keeps its CLI from starting.
    const session = await this.#session?.catch((error: unknown) =>
      this.#run?.halted ? undefined : Promise.reject(error),
    );
    const { type, message, session_id } = ("value" in next && next.value) || {};
    this.#sessionId = session_id ?? this.#sessionId;
    const answered = type === "assistant" && message?.model !== "<synthetic>";
    if (answered && session?.agent.modelCalls === 0) this.#failure ??= { error: new InputError(UNSEEN) };
    if ("value" in next && !next.done && !this.#run?.halted && !this.#failure) return next;

    query.close();
    this.#last = [];
    if (session) await this.#ended;
    if (this.#run?.halted) {
      this.#last = lastMessages(await this.#run.lastAnswer(), this.#sessionId);
      return this.#next(query, read);
    }
    if (this.#failure) throw this.#failure.error;
    if (!("error" in next)) {
      // The CLI may exit over its cut-off request before the SDK has noticed the abort.
      (this.call.options as Options | undefined)?.abortController?.signal.throwIfAborted();
      return DONE;
    }
    const errors = this.#process?.errors.trim();
    if (errors && next.error instanceof Error && /process (exited|terminated)/.test(next.error.message))
      next.error.message += `. stderr: ${errors}`;
    throw next.error;
  }
}

/**
 * The SDK's `query`, `startup` or `prewarm`, with killcord's gate in front of every tool and model call. Each call is a
 * run, and its session is the thread. A stop ends the CLI and what it started, and then throws `Halted`.
 */
export function guard<T extends (call: never) => AsyncGenerator<unknown, void> | Promise<object>>(
  query: T,
  options: GuardOptions = {},
): T {
  if (typeof query !== "function")
    throw new InputError("guard() takes the SDK's function query, startup or prewarm, as in guard(query).");
  if (guarded.has(query)) throw new InputError("guard() was given what is guarded already. Guard the original.");
  const adapter = createAdapter("claude-agent-sdk", options);
  const result = (call: Call = {}): Query | Promise<WaitingCli> => {
    if (call.options?.spawnClaudeCodeProcess) {
      throw new InputError(
        "A guarded query starts the CLI itself, so it cannot take spawnClaudeCodeProcess. Remove that option, or start the CLI there with killcord run.",
      );
    }
    const gated = new GuardedQuery(adapter, call);
    const started = query({ ...call, options: gated.options } as never);
    return started instanceof Promise ? gated.followWaiting(started) : gated.follow(started as Query);
  };
  guarded.add(result);
  return result as unknown as T;
}
