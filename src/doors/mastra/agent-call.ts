import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import type { Adapter, AdapterRun } from "../adapter/index.js";
import { guardModel } from "./model.js";
import type { Agent, Call, InRun, Setting, Step, ToolHooks, Tools } from "./shapes.js";
import { guardBehindHooks, guardTools, type WrapWithHooks } from "./tools.js";

/** Mastra takes texts, the AI SDK's messages for a model or a page, and those of its own storage. */
function messagesIn(input: unknown): unknown[] {
  return [input ?? []].flat().map((message) => {
    if (typeof message === "string") return { role: "user", content: message };
    const { parts, content } = message as { parts?: unknown; content?: { parts?: unknown } };
    return { ...(message as object), content: parts ?? content?.parts ?? content };
  });
}

/** The call whose work this is. */
export const inside = new AsyncLocalStorage<AgentCall>();

/** One call of an agent's method. Its run starts once Mastra has found its thread, which may be in a stored snapshot. */
export class AgentCall {
  /** No run is started below this one any more. */
  over = false;
  readonly #mcpIds = new Set<unknown>();
  readonly #runId: string;
  #run: Promise<AdapterRun> | undefined;
  #signal: AbortSignal | undefined;
  #thread: string | undefined;

  /** `call` is what the user's functions for `thread` and `labels` get. */
  constructor(
    readonly agent: Agent,
    readonly adapter: Adapter<Call>,
    readonly call: Call,
    private readonly options: Call,
    private readonly parent: AgentCall | undefined,
    /** It has a guard of its own, and is not just called by an agent that has one. */
    private readonly guarded: boolean,
  ) {
    this.#runId = options.runId ?? randomUUID();
  }

  /** Without a memory thread, Mastra's run is the thread: a resume names it again. */
  run(thread = this.#thread): Promise<AdapterRun> {
    this.#run ??= Promise.resolve(this.parent?.run()).then((parent) =>
      this.adapter.start(this.call, {
        // Mastra makes a new thread for each delegation.
        thread: parent ? undefined : (thread ?? this.#runId),
        signal: this.#signal,
        resumable: this.guarded && this.agent.getMastraInstance()?.getStorage() !== undefined,
        parent,
      }),
    );
    return this.#run;
  }

  /** The call's options, with the gate after every processor and the app's own `prepareStep`. A resume has no `input`. */
  guardedOptions(input: unknown, setting: Setting): Call {
    const thread = setting("memory")?.thread;
    [this.#thread, this.#signal] = [thread?.id ?? thread, setting("abortSignal")];
    let unheard = input;
    const prepareStep = async (step: Step) => {
      const run = await this.run();
      // The later system messages are from memory and processors, so a model may have written them.
      const system = [step.systemMessages?.[0] ?? [], setting("system") ?? []].flat();
      if (unheard !== undefined) await run.input(messagesIn(unheard), system);
      unheard = undefined;
      const own = await setting("prepareStep")?.(step);
      const prepared = Array.isArray(own) ? { messages: own } : own?.get ? { messageList: own } : own;
      const tools = await this.guardTools(prepared?.tools ?? step.tools ?? {});
      const model = prepared?.model ? await this.agent.getModel({ modelConfig: prepared.model }) : step.model;
      return { ...prepared, tools, model: guardModel(run, model, tools) };
    };
    return { ...this.options, runId: this.#runId, prepareStep };
  }

  noteMcpTools(tools: Tools | undefined): void {
    for (const [name, tool] of Object.entries(tools ?? {})) if (tool?.mcpMetadata) this.#mcpIds.add(tool.id ?? name);
  }

  /** A resumed call runs its tool before any `prepareStep`. */
  async guardTools(tools: Tools, thread?: string): Promise<Tools> {
    await this.run(thread);
    return guardTools(this.#inRun, tools, this.#mcpIds);
  }

  guardBehindHooks(tools: Tools, hooks: ToolHooks | undefined, wrap: WrapWithHooks): Tools {
    return guardBehindHooks(this.#inRun, tools, this.#mcpIds, hooks, wrap);
  }

  /** A background task outlives the call, so it gets a run of its own below this one. */
  readonly #inRun: InRun = async (background, work) => {
    // A resume in the same process may use the tools of the call that was suspended.
    const here = inside.getStore();
    const owner = here && here.#runId === this.#runId ? here : this;
    const call = background ? new AgentCall(this.agent, this.adapter, this.call, {}, owner, false) : owner;
    const run = await call.run();
    return inside.run(call, () => (background ? run.complete(() => work(run)) : work(run)));
  };

  /** Memory asks a model for a thread's title, outside the agent's loop and maybe after the call. A stop leaves it untitled. */
  async title(agent: Agent, given: Call, generate: (given: Call) => unknown): Promise<unknown> {
    const model = await agent.getModel({ modelConfig: given.model, requestContext: given.requestContext });
    // The gate cannot read the calls of a model from version 4 of the AI SDK.
    if (model.specificationVersion === "v1") return generate(given);
    const run = await new AgentCall(agent, this.adapter, this.call, {}, this, false).run();
    return run
      .complete(async () => generate({ ...given, model: guardModel(run, model, {}) }))
      .catch((error: unknown) => (run.halted ? undefined : Promise.reject(error)));
  }

  /** Ends the run, if it has started. It rejects if the run could not start. */
  async end(failure?: { readonly error: unknown }): Promise<AdapterRun | undefined> {
    const run = await this.#run;
    await run?.end(failure);
    // What a stopped run left behind must stop too.
    this.over = !run?.halted;
    return run;
  }
}
