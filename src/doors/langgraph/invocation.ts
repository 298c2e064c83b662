// One invocation of a guarded graph: the run that it is, and what becomes of each of its actions.

import type { LLMResult } from "@langchain/core/outputs";
import type { Caller } from "../../gate/action.js";
import { beginOrThrow, execute } from "../../gate/perform.js";
import type { Run } from "../../gate/run.js";
import { joinPaths, lastName } from "../../policy/published/node-path.js";
import { withFields } from "../../text/record.js";
import { GraphProgress } from "../conversation/graph-progress.js";
import type { GraphWords } from "../conversation/graph-words.js";
import { Branches } from "./branches.js";
import { finishOf, outcomeOf } from "./control-flow.js";
import type { ChainSpans } from "./internals/chains.js";
import type { Ask, Channel, Config, Interceptor, ModelUse, ToolUse } from "./internals/interceptor.js";
import {
  answersTo,
  canInterrupt,
  controlFlowOf,
  isOpening,
  isResumed,
  nodeOf,
  rootCheckpoint,
  taskId,
  taskKey,
} from "./internals/task-config.js";
import { Models } from "./model.js";
import { StepCalls } from "./step-calls.js";
import { Task, type ToolSteps } from "./task.js";
import { performTool, releaseTool } from "./tool.js";

export class Invocation implements Interceptor {
  readonly calls = new StepCalls();
  /** The graph's state, once it has begun to run. */
  channels: Readonly<Record<string, Channel>> | undefined;
  readonly #progress: GraphProgress;
  /** How many times each task that failed has been tried. */
  readonly #tries = new Map<string, number>();
  readonly #models: Models;
  readonly #branches = new Branches();
  /** How many calls of each tool code has in flight. */
  readonly #inFlight = new Map<string, number>();
  readonly #tasks = new WeakMap<object, Task>();
  readonly #nodes = new Set<Promise<unknown>>();
  #latest: Task | undefined;
  /** How many model calls have begun. */
  #modelCalls = 0;
  #finished = false;
  #ending: Promise<void> | undefined;

  constructor(
    private readonly run: Run,
    words: GraphWords,
    private readonly chains?: ChainSpans,
  ) {
    this.#progress = new GraphProgress(run, words);
    this.#models = new Models(run);
  }

  node(state: unknown, config: Config, go: () => Promise<unknown>): Promise<unknown> {
    const running = this.#runNode(state, config, go);
    this.#nodes.add(running);
    const leave = () => {
      this.#nodes.delete(running);
      this.#branches.leave(config);
    };
    running.then(leave, leave);
    return running;
  }

  async #runNode(state: unknown, config: Config, go: () => Promise<unknown>): Promise<unknown> {
    const task = new Task(config);
    this.#latest = task;
    this.#register(config, task);
    const { parent, position } = this.#branches.enter(task, state);
    const name = nodeOf(config) ?? "";
    // A subgraph that is called on a thread of its own has no parent in its config.
    task.path = joinPaths(parent?.path ?? this.run.path, name);
    const caller = this.#caller(config);
    const body = parent ? go : this.calls.node(config, go);
    const before = this.#progress.steps;
    const tries = this.#tries.size > 0 ? this.#tries.get(taskId(config)) : undefined;
    const action = { scope: "node", name, state, attempt: tries && tries + 1 } as const;
    const returned = async (update: unknown) => {
      const node = { name, state, position, parent, before, reply: task.reply };
      return { step: await this.#progress.stepOf(node, update, answersTo(config)) };
    };
    try {
      if (isResumed(config)) await task.resume();
      return await execute(this.run, await beginOrThrow(this.run, action, caller), () => body(), caller, {
        returned,
        threw: (error, cutOff) => (!cutOff && controlFlowOf(error) ? { status: "ok", result: undefined } : undefined),
      });
    } catch (error) {
      if (caller.signal?.aborted) await task.suspend(error).catch(() => {});
      else if (controlFlowOf(error) === "pause") await task.suspend(error);
      if (caller.signal?.aborted || !controlFlowOf(error)) this.#tries.set(taskId(config), (tries ?? 0) + 1);
      throw error;
    }
  }

  /** A refusal or a review can be raised only inside the node's task, so it is left to `node` to find it again. */
  async cachedNode(state: unknown, config: Config): Promise<boolean> {
    const onReview = (): never => {
      throw new Error("It waits for a review.");
    };
    const action = { scope: "node", name: nodeOf(config) ?? "", state } as const;
    const ticket = await beginOrThrow(this.run, action, { ...this.#caller(config), onReview }).catch(() => undefined);
    if (ticket) await this.run.settle(ticket, { status: "ok" });
    return ticket !== undefined;
  }

  tool(use: ToolUse, go: (config: Config) => Promise<unknown>): Promise<unknown> {
    return this.calls.tool(use, go, (body) => this.#tool(use, body));
  }

  #tool(use: ToolUse, go: (config: Config) => Promise<unknown>): Promise<unknown> {
    this.#progress.calls++;
    const task = this.#taskOf(use.config);
    const caller = this.#caller(use.config);
    if (task && use.id !== undefined) {
      // A node may hold a whole agent, and a graph may ask a model that is not LangChain's.
      const reply = `${this.run.id} ${use.config.metadata?.langgraph_step} ${this.#modelCalls}`;
      return this.#runTool(use, withFields(caller, { reply }), task, go);
    }
    // Calls that code makes at once are fanned out too, though no config says so.
    const inFlight = this.#inFlight.get(use.name) ?? 0;
    this.#inFlight.set(use.name, inFlight + 1);
    return this.#runTool(
      use,
      inFlight ? { ...caller, actor: `${caller.actor}+${inFlight}` } : caller,
      task,
      go,
    ).finally(() => this.#inFlight.set(use.name, (this.#inFlight.get(use.name) ?? 1) - 1));
  }

  #runTool(use: ToolUse, caller: Caller, task: Task | undefined, go: (config: Config) => Promise<unknown>) {
    const config = caller.signal === use.config.signal ? use.config : { ...use.config, signal: caller.signal };
    const { run } = this;
    if (!task) return performTool(run, use, caller, () => go(config));
    const steps: ToolSteps = {
      perform: (body, release) => performTool(run, use, caller, body, release),
      release: (ended, mayInterrupt, error) =>
        releaseTool(run, use, mayInterrupt ? caller : { ...caller, onReview: undefined }, ended, error),
      tell: (note) => run.unread.add(note),
    };
    return task.call(use, config, go, steps, (inner) => this.#register(inner, task));
  }

  async model(use: ModelUse, go: Ask<Promise<LLMResult>>): Promise<LLMResult> {
    this.#modelCalls++;
    if (this.#progress.readsUser) await this.#progress.recordPrompts(use.prompts, isOpening(use.config));
    return await this.#models.call(
      use,
      this.#caller(use.config, use.options.signal),
      go,
      this.#listener(use),
      this.#taskOf(use.config),
    );
  }

  async *modelStream(use: ModelUse, go: Ask<AsyncGenerator<unknown>>): AsyncGenerator<unknown> {
    this.#modelCalls++;
    if (this.#progress.readsUser) await this.#progress.recordPrompts(use.prompts, isOpening(use.config));
    yield* this.#models.stream(
      use,
      this.#caller(use.config, use.options.signal),
      go,
      this.#listener(use),
      this.#taskOf(use.config),
    );
  }

  async retriever(name: string, query: unknown, config: Config, go: () => Promise<unknown>): Promise<unknown> {
    this.#progress.calls++;
    const caller = this.#caller(config);
    const action = { scope: "rag", name, args: { query }, withholds: true } as const;
    const ticket = await beginOrThrow(this.run, action, caller);
    return execute(this.run, ticket, () => go(), caller, { threw: outcomeOf, rerunnable: true });
  }

  onLoopStart(loop: { readonly channels: Readonly<Record<string, Channel>> }): void {
    this.channels ??= loop.channels;
  }

  /** The graph ran to its end. */
  get finished(): boolean {
    return this.#finished;
  }

  onLoopEnd(finished: boolean): void {
    this.#finished = finished;
  }

  /** Ends the run, by the error that ended the graph if there was one. Only the first call counts. */
  end(failure?: { error: unknown }): Promise<void> {
    const finish = failure ? finishOf(failure.error) : this.#finished ? "completed" : "paused";
    this.#ending ??= this.run.close(finish, undefined, () => Promise.allSettled(this.#nodes));
    return this.#ending;
  }

  #register(config: Config, task: Task): void {
    const key = taskKey(config);
    if (key) this.#tasks.set(key, task);
  }

  #taskOf(config: Config): Task | undefined {
    const key = taskKey(config);
    return key && this.#tasks.get(key);
  }

  #caller(config: Config, own = config.signal): Caller {
    const task = this.#taskOf(config);
    // A task's signal follows the run's already. One that the caller put in its stead does not.
    const signal = !own ? this.run.signal : own === task?.config.signal ? own : AbortSignal.any([own, this.run.signal]);
    // The functional API's `task()` is no node, so it has no Task of its own.
    const onReview = (review: string) =>
      (task ?? new Task(this.#latest?.config ?? config)).interruptForReview(review, config);
    const node = nodeOf(config);
    const around = task?.path ?? this.run.path;
    return {
      node,
      path: around !== undefined && lastName(around) === node ? around : joinPaths(around, node),
      actor: this.#branches.actorOf(config),
      checkpoint: rootCheckpoint(config),
      parent: this.chains?.parentOf(config),
      signal,
      onReview: canInterrupt(config) ? onReview : undefined,
    };
  }

  #listener(use: ModelUse): (text: string) => void {
    return (text) => {
      const task = this.#taskOf(use.config);
      if (task) task.reply = { text, prompt: use.prompts[0] ?? "" };
    };
  }
}
