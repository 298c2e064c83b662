// `killcord/adapter` uses this file too, so it must not load the package `ai`.
import { aiSdkUsage } from "../../formats/ai-sdk/usage.js";
import { describeHosted } from "../../formats/hosted-tools.js";
import type { Action } from "../../gate/action.js";
import { withNotes } from "../kept-notes.js";
import { providerOf } from "../meter.js";
import type { ModelCall } from "../sdk/model-calls.js";
import type { GuardedRun } from "./guarded-run.js";
import type { Model, ModelRequest, OfferedTool, Part, Settings } from "./shapes.js";

/** The parts with which a model ends a reply that has reached its limit on output. */
function endingAfter(piece: Part, version: string): Part[] {
  const unknown = version === "v2" ? {} : { inputTokens: {}, outputTokens: {} };
  const finishReason = version === "v2" ? "length" : { unified: "length", raw: undefined };
  const last = { type: "finish", finishReason, usage: unknown };
  return [{ ...piece, type: piece.type.replace("delta", "end"), delta: undefined }, last];
}

/** A withheld answer comes out whole at the end, with all that followed its start. */
async function* metered(call: ModelCall, stream: ReadableStream<Part>, version: string): AsyncGenerator<Part> {
  const reader = stream.getReader();
  let text = "";
  const held: Part[] = [];
  let ending: Part[] | undefined;
  try {
    for (;;) {
      const value = ending ? ending.shift() : (await call.await(() => reader.read())).value;
      if (!value) return;
      const writes = value.type === "text-delta" || value.type === "reasoning-delta";
      if (writes && call.repeating.add(value.delta)) ending = endingAfter(value, version);
      call.written += value.delta ?? "";
      if (value.type === "text-delta") text += value.delta;
      if (value.type === "finish") {
        const [id, delta] = ["answer", await call.finish(aiSdkUsage(value.usage), text, call.written)];
        if (call.withheld && delta)
          yield* [
            { type: "text-start", id },
            { type: "text-delta", id, delta },
            { type: "text-end", id },
          ];
        yield* held;
      }
      if (!call.withheld || value.type === "finish" || value.type === "error") yield value;
      else if (value.type.startsWith("text-") || value.type === "raw") continue;
      else if (text) held.push(value);
      else yield value;
    }
  } finally {
    await call.drop();
    reader.cancel().catch(() => {});
  }
}

export function streamOf(parts: AsyncGenerator<Part>): ReadableStream<Part> {
  return new ReadableStream<Part>({
    async pull(controller) {
      const { done, value } = await parts.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel: () => void parts.return(undefined),
  });
}

/** A model whose every request, a retry too, passes the gate. */
export function guardModel(model: Model, declared: Settings["tools"], started: Promise<GuardedRun>): Model {
  function hosted({ type, id, name, args }: OfferedTool): Action[] {
    const own = declared?.[name];
    const remote = type !== "function" && !own?.execute && own?.isProviderExecuted !== false;
    // The app names the tool as it likes. Its id is the provider's name, such as `openai.web_search`.
    const { name: common, aliases = [] } = describeHosted({ type: id?.replace(/^.*?\./, "") ?? name });
    return remote ? [{ scope: "tool", name, aliases: [common, ...aliases], args: args ?? {} }] : [];
  }

  async function admit(request: ModelRequest): Promise<[ModelCall, ModelRequest]> {
    const { invocation, agent } = await started;
    const place = invocation.caller(agent, request.abortSignal);
    const { prompt, tools = [], maxOutputTokens: maxTokens } = request;
    const provider = providerOf(model.provider.split(".")[0]);
    const thinking = request.providerOptions?.anthropic?.thinking;
    const thinkingTokens =
      provider === "anthropic" && thinking?.type === "enabled" ? (thinking.budgetTokens ?? 1024) : 0;
    const {
      call,
      tools: offered,
      notes,
    } = await invocation.models.admit(
      { model: model.modelId, provider, input: [prompt], messages: prompt, maxTokens, thinkingTokens, tools, hosted },
      place,
    );
    return [
      call,
      {
        ...request,
        prompt: withNotes(prompt, notes, (text) => ({ role: "user", content: [{ type: "text", text }] })),
        tools: request.tools && offered,
        maxOutputTokens: call.maxTokens,
        abortSignal: place.signal,
      },
    ];
  }

  return {
    specificationVersion: model.specificationVersion,
    provider: model.provider,
    modelId: model.modelId,
    get supportedUrls() {
      return model.supportedUrls;
    },
    async doGenerate(asked) {
      const [call, request] = await admit(asked);
      const reply = await call.await(() => model.doGenerate(request));
      const said = reply.content.flatMap((part) => (part.type === "text" ? part.text : [])).join("");
      const text = await call.finish(aiSdkUsage(reply.usage), said, reply.content);
      if (text === said) return reply;
      // The response's raw body holds the answer too.
      const content = [{ type: "text", text }, ...reply.content.filter(({ type }) => type !== "text")];
      return { ...reply, content, response: undefined };
    },
    async doStream(asked) {
      const [call, request] = await admit(asked);
      const reply = await call.await(() => model.doStream(request));
      // The raw body of a reply that came whole holds the answer too.
      return {
        ...(!call.withheld && reply),
        stream: streamOf(metered(call, reply.stream, model.specificationVersion)),
      };
    },
  };
}
