import { Denied, type Halted, InputError } from "../../errors.js";
import { flattened } from "../../formats/message.js";
import type { Caller, Ticket } from "../../gate/action.js";
import { finishOrThrow } from "../../gate/perform.js";
import type { Run } from "../../gate/run.js";
import { guardModel } from "../ai-sdk/model.js";
import type { Model, Settings } from "../ai-sdk/shapes.js";
import { asText } from "../as-text.js";
import { withNotes } from "../kept-notes.js";
import { providerOf } from "../meter.js";
import { recordInput } from "../sdk/input.js";
import type { Invocation } from "../sdk/invocation.js";
import { ReviewPending } from "../sdk/tool-calls.js";
import { toolScope } from "../tool-scope.js";
import type { SpawnedAgent } from "./spawned-agent.js";
import type { AdapterRun, AgentProcess, ModelReply, ModelRequest, StartedTool, ToolCall } from "./types.js";

/** In characters, for the result of an effect that a refusal quotes. */
const LONGEST_QUOTE = 4000;

const invocations = new WeakMap<Run, Invocation>();

type Admitted =
  | { readonly ticket: Ticket; readonly caller: Caller; readonly args: unknown }
  | { readonly result: unknown; readonly note: string };

export class GatedRun implements AdapterRun {
  readonly #invocation: Invocation;
  #spawned: Promise<SpawnedAgent> | undefined;
  #ending: Promise<void> | undefined;

  constructor(invocation: Invocation) {
    this.#invocation = invocation;
    invocations.set(invocation.run, invocation);
  }

  static innerOf(run: AdapterRun | undefined): Run | undefined {
    return run instanceof GatedRun ? run.#invocation.run : undefined;
  }

  /** Notes that `parent` has started another agent. Returns whether it is an adapter's run. */
  static delegatedBy(parent: Run | undefined): boolean {
    const above = parent && invocations.get(parent);
    if (above) above.tools.delegates = true;
    return above !== undefined;
  }

  get signal(): AbortSignal {
    return this.#invocation.run.signal;
  }

  get halted(): Halted | undefined {
    return this.#invocation.run.stoppedBy;
  }

  input(messages: string | readonly unknown[], system?: unknown): Promise<void> {
    return recordInput(this.#invocation.run, system, messages);
  }

  async #admit({ name, args, id, mcp, agent, cwd, signal, acceptEdit }: ToolCall): Promise<Admitted> {
    const invocation = this.#invocation;
    const spawned = await this.#spawned;
    await spawned?.claimCall({ id, name, args });
    // A loop is stopped only after a later reply than its nudge. If no model call is seen, each call counts as a reply.
    const turns = spawned?.process.modelCalls ?? invocation.models.turns;
    const caller = {
      ...invocation.caller(agent, signal),
      reply: turns > 0 ? `${invocation.run.id} ${turns}` : undefined,
    };
    const answer = await invocation.tools.admit(id, { ...toolScope(mcp), name, args, cwd, acceptEdit }, caller);
    if (answer.kind === "repeat") return answer;
    if (answer.kind === "allow") return { ticket: answer.ticket, caller, args: answer.ticket.action.args };
    if (answer.error instanceof ReviewPending) invocation.paused = true;
    throw answer.error;
  }

  async tool<T>(call: ToolCall, execute: (args: unknown, signal: AbortSignal) => T | PromiseLike<T>): Promise<T> {
    const admitted = await this.#admit(call);
    if ("note" in admitted) {
      this.#invocation.run.unread.add(admitted.note);
      return (admitted.result ?? admitted.note) as T;
    }
    const { ticket, caller, args } = admitted;
    return this.#invocation.tools.execute(ticket, caller, async () => execute(args, caller.signal ?? this.signal));
  }

  async startTool(call: ToolCall): Promise<StartedTool> {
    const admitted = await this.#admit(call);
    if ("note" in admitted) {
      const result = asText(admitted.result).slice(0, LONGEST_QUOTE);
      throw new Denied({ cause: "effect", reason: admitted.note + (result && `\nIts result was: ${result}`) });
    }
    const { ticket, caller, args } = admitted;
    const { run, tools } = this.#invocation;
    return {
      args,
      enter: (work) => run.enter(work, ticket.id),
      finish: async (outcome) => {
        if (!outcome) return run.settle(ticket, { status: "unknown" });
        if (!this.#spawned) return tools.finish(ticket, caller, outcome);
        // The gateway judges each result on its way to the model.
        return finishOrThrow(run, ticket, outcome, caller, {
          returned: (result) => ({ result: flattened(result) }),
          release(ended) {
            if ("error" in ended) throw ended.error;
            return ended.result;
          },
        });
      },
    };
  }

  async model<Reply extends ModelReply>(
    request: ModelRequest,
    send: (request: ModelRequest) => PromiseLike<Reply>,
  ): Promise<Reply> {
    const { model, messages, maxTokens, tools = [] } = request;
    const caller = this.#invocation.caller(undefined, request.signal);
    const provider = providerOf(request.provider);
    const asked = { model, provider, input: messages, messages, maxTokens, tools, hosted: () => [] };
    const { call, notes } = await this.#invocation.models.admit(asked, caller);
    const noted = withNotes(messages, notes, (content) => ({ role: "user", content }));
    const sent = { ...request, messages: noted, maxTokens: call.maxTokens, signal: caller.signal };
    const reply = await call.await(() => send(sent));
    const said = reply.text ?? "";
    const text = await call.finish(reply.usage, said, reply);
    return text === said ? reply : { ...reply, text };
  }

  wrapModel<Given extends object>(model: Given, tools?: Readonly<Record<string, object>>): Given {
    const started = Promise.resolve({ invocation: this.#invocation, agent: undefined, runByApp: new Set<string>() });
    return guardModel(model as Model, tools as Settings["tools"], started) as Given;
  }

  async spawn(command: readonly string[], options: Parameters<AdapterRun["spawn"]>[1] = {}): Promise<AgentProcess> {
    if (this.#spawned) throw new InputError("This run has started its process already. Start a run for each process.");
    const { cwd = process.cwd(), env = process.env } = options;
    const { run } = this.#invocation;
    this.#spawned = import("./spawned-agent.js").then(({ spawnAgent }) => spawnAgent(run, command, cwd, env));
    return (await this.#spawned).process;
  }

  lastAnswer(): Promise<string> {
    return this.#invocation.giveLastAnswer();
  }

  async complete<T>(work: () => Promise<T>): Promise<T> {
    const { run } = this.#invocation;
    const ended = await run
      .race(() => run.enter(work))
      .then(
        (result) => ({ result }),
        (error: unknown) => ({ error }),
      );
    await this.end("error" in ended ? ended : undefined);
    if (this.halted) throw this.halted;
    if ("error" in ended) throw ended.error;
    return ended.result;
  }

  end(failure?: { readonly error: unknown }): Promise<void> {
    this.#ending ??= this.#spawned
      ? this.#spawned
          .then((spawned) => spawned.close())
          .catch(() => {})
          .then(() => this.#invocation.end(failure))
      : this.#invocation.end(failure);
    return this.#ending;
  }
}
