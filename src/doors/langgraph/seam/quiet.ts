// A model tells its callbacks of each token, and they tell the user. To hold an answer back, the model is asked with no
// callbacks, and what is released is then played to them as if the model had just written it.
import type { AIMessage } from "@langchain/core/messages";
import type { ChatGeneration, ChatResult, LLMResult } from "@langchain/core/outputs";
import type { Core } from "./copies.js";
import type { ModelOptions, Prompt } from "./interceptor.js";

interface Generator {
  _generate(prompt: unknown, options: object): Promise<unknown>;
  _combineLLMOutput?(...outputs: unknown[]): LLMResult["llmOutput"];
}

export async function askQuietly(
  core: Core,
  model: object,
  prompts: readonly Prompt[],
  options: ModelOptions,
): Promise<LLMResult> {
  const generator = model as Generator;
  if (!(model instanceof core.BaseChatModel)) return generator._generate(prompts, options) as Promise<LLMResult>;
  const results = (await Promise.all(
    prompts.map((prompt, promptIndex) => {
      const messages = [prompt].flat().map((message) => core.coerceMessageLikeToMessage(message as string));
      return generator._generate(messages, { ...options, promptIndex });
    }),
  )) as ChatResult[];
  const outputs = results.map(({ llmOutput }) => llmOutput);
  return {
    generations: results.map(({ generations }) => generations),
    llmOutput: outputs.length === 1 ? outputs[0] : generator._combineLLMOutput?.(...outputs),
  };
}

/** The first generation, as the one chunk of a stream. */
function chunkOf(core: Core, { generations }: LLMResult): object {
  const { text = "", generationInfo, message } = (generations[0]?.[0] ?? {}) as Partial<ChatGeneration>;
  if (!message) return new core.GenerationChunk({ text, generationInfo });
  const {
    id,
    name,
    content,
    additional_kwargs,
    response_metadata,
    usage_metadata,
    tool_calls = [],
  } = message as AIMessage;
  const tool_call_chunks = tool_calls.map(({ id, name, args }, index) => ({
    id,
    name,
    index,
    args: JSON.stringify(args),
  }));
  const fields = { id, name, content, additional_kwargs, response_metadata, usage_metadata, tool_call_chunks };
  return new core.ChatGenerationChunk({ text, generationInfo, message: new core.AIMessageChunk(fields) });
}

/** `model`, but with `result` for its answer to anything. */
export function playing<Model extends object>(core: Core, model: Model, result: LLMResult): Model {
  const own: Record<string | symbol, unknown> = {
    async _generate(_: unknown, { promptIndex = 0 }) {
      if (!(model instanceof core.BaseChatModel)) return result;
      return { generations: result.generations[promptIndex], llmOutput: result.llmOutput };
    },
    async *_streamResponseChunks(
      _: unknown,
      __: unknown,
      manager?: { handleLLMNewToken(...args: unknown[]): unknown },
    ) {
      const chunk = chunkOf(core, result) as { text: string };
      yield chunk;
      await manager?.handleLLMNewToken(chunk.text, undefined, undefined, undefined, undefined, { chunk });
    },
    _streamChatModelEvents: Reflect.get(core.BaseChatModel.prototype, "_streamChatModelEvents"),
  };
  return new Proxy(model, {
    get(_, key) {
      if (Object.hasOwn(own, key)) return own[key];
      const value: unknown = Reflect.get(model, key);
      return typeof value === "function" && key !== "constructor" ? value.bind(model) : value;
    },
  });
}
