import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, AIMessageChunk } from "@langchain/core/messages";
import { ChatGenerationChunk } from "@langchain/core/outputs";

let calls = 0;

/** A tool call for a script. */
export const call = (name, args = {}) => ({ name, args });

/**
 * A chat model that plays a script: a list of replies, or `(messages, { turn, signal }) => reply`. A reply is text, a
 * `call(…)`, or a list of calls. Past the end of a list it says "done". `prompts` keeps what it was asked.
 */
export class ScriptedModel extends BaseChatModel {
  prompts = [];
  #script;
  #usage;

  constructor(script, { model = "scripted", usage = { input: 10, output: 5 }, maxTokens } = {}) {
    super({});
    this.#script = script;
    this.#usage = usage && {
      input_tokens: usage.input,
      output_tokens: usage.output,
      total_tokens: usage.input + usage.output,
    };
    Object.assign(this, { model, maxTokens });
  }

  _llmType() {
    return "scripted";
  }

  bindTools() {
    return this;
  }

  async #reply(messages, { signal }) {
    const turn = this.prompts.push(messages) - 1;
    const reply = Array.isArray(this.#script) ? this.#script[turn] : await this.#script(messages, { turn, signal });
    if (typeof reply !== "object") return { content: reply ?? "done", tool_calls: [] };
    const tool_calls = [reply]
      .flat()
      .map((one) => ({ id: `call_${process.pid}_${++calls}`, type: "tool_call", ...one }));
    return { content: "", tool_calls };
  }

  async _generate(messages, options) {
    const message = new AIMessage({
      ...(await this.#reply(messages, options)),
      usage_metadata: this.#usage || undefined,
    });
    return { generations: [{ text: message.content, message }] };
  }

  async *_streamResponseChunks(messages, options, manager) {
    const { content, tool_calls } = await this.#reply(messages, options);
    for (const text of content.split(/(?<= )/)) {
      const chunk = new ChatGenerationChunk({ text, message: new AIMessageChunk(text) });
      yield chunk;
      await manager?.handleLLMNewToken(text, undefined, undefined, undefined, undefined, { chunk });
    }
    const tool_call_chunks = tool_calls.map(({ id, name, args }, index) => ({
      id,
      name,
      index,
      args: JSON.stringify(args),
    }));
    const message = new AIMessageChunk({ content: "", tool_call_chunks, usage_metadata: this.#usage || undefined });
    yield new ChatGenerationChunk({ text: "", message });
  }
}
