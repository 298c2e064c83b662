import { Unavailable } from "../../errors.js";
import { hostedName } from "../../formats/hosted-tools.js";
import { agentsUsage } from "../../formats/openai-agents/usage.js";
import type { Action } from "../../gate/action.js";
import { beginOrThrow } from "../../gate/perform.js";
import { fieldsOf } from "../../text/record.js";
import { withNotes } from "../kept-notes.js";
import type { ModelCall } from "../sdk/model-calls.js";
import type { Core } from "./core.js";
import { expectCalls } from "./function-tools.js";
import type { GuardedRun } from "./guarded-run.js";
import { orLastAnswer, orStreamedLastAnswer } from "./last-answer.js";
import { definingPrototype, outside, overlay } from "./overlay.js";
import type { Item, Model, ModelRequest, OfferedTool, Provider, Reply, StreamEvent } from "./shapes.js";

/** The names by which providers were asked for models. */
const names = new WeakMap<Model, string>();

/**
 * This model keeps its name private. It writes the name on its span and then reads the temperature, so a request that
 * throws there learns the name and sends nothing.
 */
async function learnName(core: Core | undefined, model: Model): Promise<void> {
  const own = definingPrototype(model, "getResponse");
  // A minifier renames the class, but not the properties that its code reads.
  if (!core || names.has(model) || !/\.spanData\.model_config\b/.test(String(own.getResponse))) return;
  const modelSettings = {
    maxTokens: undefined,
    get temperature(): never {
      const name = core.getCurrentSpan()?.spanData.model;
      if (name) names.set(model, name);
      throw new Error("Only the model's name was wanted.");
    },
  };
  const request = { input: [], tools: [], handoffs: [], modelSettings, signal: AbortSignal.abort() };
  await core.withTraceContext({ trace: new core.NoopTrace() }, () =>
    own.getResponse.call(model, request).catch(() => {}),
  );
}

function nameOf(model: Model): string {
  const { _model, modelId, model: named } = model as unknown as Record<string, unknown>;
  const found = [names.get(model), _model, modelId, named].find((name) => typeof name === "string" && name !== "");
  return (found as string | undefined) ?? model.constructor.name;
}

/** The action for a tool that the provider runs. */
function hosted({ type, name, environment, providerData }: OfferedTool): Action[] {
  if (providerData?.type === "mcp") return [{ scope: "mcp", name: providerData.server_label ?? name, args: {} }];
  const remote = type === "hosted_tool" || (type === "shell" && (environment?.type ?? "local") !== "local");
  return remote ? [{ scope: "tool", name, aliases: [hostedName(providerData?.type ?? name)], args: {} }] : [];
}

async function admit(guardedRun: GuardedRun, model: Model, request: ModelRequest): Promise<[ModelCall, ModelRequest]> {
  const { invocation, agent } = guardedRun;
  const stray = request.tools.find((tool) => hosted(tool).length === 0 && !guardedRun.tools.has(tool.name));
  if (stray) throw new Unavailable(`The tool "${stray.name}" cannot be guarded. List it in its agent's \`tools\`.`);
  await learnName(guardedRun.core, model);
  const caller = invocation.caller(agent, request.signal);
  const { systemInstructions, input, handoffs, modelSettings } = request;
  const items = typeof input === "string" ? [{ role: "user", content: input }] : input;
  const messages = systemInstructions ? [{ role: "system", content: systemInstructions }, ...items] : items;
  const { call, tools, notes } = await invocation.models.admit(
    {
      model: nameOf(model),
      input: [systemInstructions, input, handoffs],
      messages,
      held:
        request.previousResponseId ??
        (request.conversationId && `${request.conversationId} ${invocation.models.turns}`),
      maxTokens: modelSettings.maxTokens,
      tools: request.tools,
      hosted,
    },
    caller,
  );
  const noted = withNotes(messages, notes, (content) => ({ role: "user", content }));
  return [
    call,
    {
      ...request,
      input: notes.length > 0 ? noted.slice(messages.length - items.length) : input,
      tools,
      modelSettings: { ...modelSettings, maxTokens: call.maxTokens },
      signal: caller.signal,
    },
  ];
}

/** The SDK has no way to refuse one action on a computer, so they are judged in the reply, and a refusal ends the run. */
async function admitComputer({ invocation, agent }: GuardedRun, { output }: Reply): Promise<void> {
  for (const item of output.filter(({ type }) => type === "computer_call")) {
    for (const args of item.actions?.length ? item.actions : [item.action]) {
      const ticket = await beginOrThrow(
        invocation.run,
        { scope: "tool", name: "computer", args },
        invocation.caller(agent),
      );
      await invocation.run.settle(ticket, { status: "unknown" });
    }
  }
}

const isMessage = ({ type }: Item): boolean => type === "message";

function textIn({ output }: Reply): string {
  return output.flatMap((item) => (isMessage(item) ? (item.content ?? []).map(({ text }) => text ?? "") : [])).join("");
}

/** The SDK answers a call to a tool that was not offered by itself, so the gate is never asked about it. */
async function seeUnknownTools({ invocation, agent }: GuardedRun, request: ModelRequest, { output }: Reply) {
  // A search for tools adds some that the request does not list.
  if (request.tools.some(({ providerData }) => providerData?.type === "tool_search")) return;
  const offered = [...request.tools, ...request.handoffs].map((it) => fieldsOf(it).toolName ?? fieldsOf(it).name);
  for (const { type, name = "", arguments: args } of output) {
    if (type !== "function_call" || offered.includes(name.slice(name.lastIndexOf(".") + 1)) || offered.includes(name))
      continue;
    const failure = { kind: "call", actor: agent, name, args, result: "Unknown tool.", failed: true } as const;
    await invocation.run.see(failure, { scope: "tool", name, reply: `step ${invocation.models.turns}` });
  }
}

/** Resolves with what may be passed on of the reply. The provider's own data holds the answer too. */
async function finish(guardedRun: GuardedRun, call: ModelCall, request: ModelRequest, reply: Reply): Promise<Reply> {
  const said = textIn(reply);
  const text = await call.finish(agentsUsage(reply.usage), said, reply.output);
  await admitComputer(guardedRun, reply);
  await seeUnknownTools(guardedRun, request, reply);
  expectCalls(guardedRun, reply.output);
  if (text === said) return reply;
  const last = reply.output.findLast(isMessage);
  const masked = { ...last, content: [{ type: "output_text", text }], providerData: undefined };
  const output = reply.output.flatMap((item) => (item === last ? masked : isMessage(item) ? [] : item));
  return { ...reply, output, providerData: undefined } as Reply;
}

/** The last event of a reply that is cut off after `text`. */
function endingWith(text: string): StreamEvent {
  const message = {
    type: "message",
    role: "assistant",
    status: "incomplete",
    content: [{ type: "output_text", text }],
  };
  const response = { id: "", output: [message], usage: { inputTokens: 0, outputTokens: 0, totalTokens: 0 } };
  return { type: "response_done", response };
}

/** Its own methods run outside: a model that is built on another, or streams by `getResponse`, still makes one call. */
export function guardModel(model: Model | string | undefined): void {
  if (typeof model !== "object") return;
  overlay(model, "getResponse", (own, guardedRun) =>
    orLastAnswer(guardedRun.invocation, async (asked) => {
      const [call, request] = await admit(guardedRun, model, asked);
      const reply = await call.await(() => outside(() => own.call(model, request)));
      return finish(guardedRun, call, request, reply);
    }),
  );
  overlay(model, "getStreamedResponse", (own, guardedRun) =>
    orStreamedLastAnswer(guardedRun.invocation, async function* (asked): AsyncGenerator<StreamEvent> {
      const [call, request] = await admit(guardedRun, model, asked);
      let events: AsyncIterator<StreamEvent> | undefined;
      let said = "";
      const next = async (): Promise<IteratorResult<StreamEvent>> => {
        if (call.repeating.cut) return { value: endingWith(said) };
        events ??= own.call(model, request)[Symbol.asyncIterator]();
        return events.next();
      };
      try {
        for (;;) {
          const { done, value } = await call.await(() => outside(next));
          if (done) break;
          call.written += value.delta ?? "";
          if (value.type === "output_text_delta") {
            said += value.delta;
            call.repeating.add(value.delta);
          }
          if (value.type === "response_done" && value.response) {
            const response = await finish(guardedRun, call, request, value.response);
            if (call.withheld && textIn(response)) yield { type: "output_text_delta", delta: textIn(response) };
            yield response === value.response ? value : { type: value.type, response };
            if (call.repeating.cut) break;
          } else if (!call.withheld || value.type === "response_started") yield value;
        }
      } finally {
        await call.drop();
        events?.return?.().catch(() => {});
      }
    }),
  );
}

export function guardProvider(provider: Provider): void {
  overlay(provider, "getModel", (own) => async (name) => {
    const model = await own.call(provider, name);
    if (name) names.set(model, name);
    guardModel(model);
    return model;
  });
}
