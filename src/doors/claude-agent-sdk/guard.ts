import { randomUUID } from "node:crypto";
import { type Adapter, type GuardOptions as AdapterOptions, createAdapter, InputError } from "../adapter/index.js";
import { CliProcess } from "./cli-process.js";
import { lastMessages } from "./last-answer.js";
import { lastSession, withSettings } from "./settings.js";
import type { Message, Options, Query, SpawnOptions } from "./shapes.js";
import { type Session, toolHooks } from "./tool-hooks.js";

/** What the caller passed to `query`. */
// biome-ignore lint/suspicious/noExplicitAny: the caller knows its own options, and the SDK's versions differ.
type Call = { readonly prompt: unknown; readonly options?: Readonly<Record<string, any>> };

/** A function for `thread` or `labels` is given the `{ prompt, options }` of the call. */
export type GuardOptions = AdapterOptions<Call>;

const UNSEEN =
  "The model answered a request that did not pass killcord, so budgets and rules on results would not hold. Set the model's base URL in options.env, and not in managed settings.";

const DONE = { done: true, value: undefined } as const;

const guarded = new WeakSet<object>();

class GuardedQuery {
  readonly #query: Query;
  readonly #messages: AsyncIterator<Message, void>;
  #session: Promise<Session> | undefined;
  #process: CliProcess | undefined;
  /** Resolves once the CLI has gone and the run has ended. */
  #ended: Promise<void> | undefined;
  #sessionId: string | undefined;
  /** What is left to give, once the CLI's own messages are over. */
  #last: Message[] | undefined;
  #failure: { readonly error: unknown } | undefined;

  constructor(
    query: (call: Call) => Query,
    private readonly adapter: Adapter<Call>,
    private readonly call: Call,
  ) {
    const own: Options = call.options ?? {};
    const sessionId = own.sessionId ?? (own.resume || own.continue ? undefined : randomUUID());
    const session = async () => this.#session ?? Promise.reject(new Error("The CLI has not started."));
    const options: Options = {
      // The SDK's default. Left unsaid, it would warn the app of a spawn function that the app did not set.
      settingsDelivery: "argv",
      ...own,
      ...toolHooks(own, session),
      sessionId,
      spawnClaudeCodeProcess: (spawn) => this.#spawn(spawn, { ...own, sessionId }),
    };
    this.#query = query({ ...call, options });
    const inner = this.#query[Symbol.asyncIterator]();
    this.#messages = { next: inner.next.bind(inner) };
  }

  /** The SDK's own object, with all its methods, whose messages end in `Halted` after a stop. */
  get query(): Query {
    const query = this.#query;
    return Object.assign(query, { next: () => this.#next(), [Symbol.asyncIterator]: () => query });
  }

  #spawn({ command, args, cwd, env, signal }: SpawnOptions, own: Options): CliProcess {
    const start = async (): Promise<Session> => {
      const last = own.resume ?? (own.continue ? await lastSession(own) : undefined);
      this.#sessionId = own.sessionId ?? last;
      const run = await this.adapter.start(this.call, {
        thread: last ?? own.sessionId,
        signal: own.abortController?.signal,
      });
      try {
        return { run, agent: await run.spawn([command, ...args], { cwd, env: await withSettings(env, own) }) };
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
    this.#ended = session.then(async ({ run, agent }) => {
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
    this.#ended.catch(() => {});
    return cli;
  }

  async #next(): Promise<IteratorResult<Message, void>> {
    if (this.#last) return this.#last.length > 0 ? { value: this.#last.shift() as Message } : DONE;
    const next = await this.#messages.next().catch((error: unknown) => ({ error }));
    const session = await this.#session;
    const { type, message, session_id } = ("value" in next && next.value) || {};
    this.#sessionId = session_id ?? this.#sessionId;
    const answered = type === "assistant" && message?.model !== "<synthetic>";
    if (answered && session?.agent.modelCalls === 0) this.#failure ??= { error: new InputError(UNSEEN) };
    if ("value" in next && !next.done && !session?.run.halted && !this.#failure) return next;

    this.#query.close();
    this.#last = [];
    await this.#ended;
    if (session?.run.halted) {
      this.#last = lastMessages(await session.run.lastAnswer(), this.#sessionId);
      return this.#next();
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
 * The SDK's `query`, with killcord's gate in front of every tool and model call. Each call is a run, and its session is
 * the thread. A stop ends the CLI and what it started, and then throws `Halted`.
 */
export function guard<T extends (call: never) => AsyncGenerator<unknown, void>>(
  query: T,
  options: GuardOptions = {},
): T {
  if (typeof query !== "function") throw new InputError("guard() takes the SDK's function query, as in guard(query).");
  if (guarded.has(query)) throw new InputError("guard() was given what is guarded already. Guard the original.");
  const adapter = createAdapter("claude-agent-sdk", options);
  const result = (call: Call): Query => {
    if (call.options?.spawnClaudeCodeProcess) {
      throw new InputError(
        "A guarded query starts the CLI itself, so it cannot take spawnClaudeCodeProcess. Remove that option, or start the CLI there with killcord run.",
      );
    }
    return new GuardedQuery(query as unknown as (call: Call) => Query, adapter, call).query;
  };
  guarded.add(result);
  return result as unknown as T;
}
