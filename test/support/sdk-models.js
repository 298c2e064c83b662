// Scripted models for the AI SDK and the OpenAI Agents SDK. A script is a list of replies or a function of the request.
// A reply is a text, a call `{ name, args }`, or a list of calls. After the last one the model says "Done."

let ids = 0;

async function replyTo(script, request, turn) {
  const reply = (typeof script === "function" ? await script(request) : script[turn]) ?? "Done.";
  if (typeof reply === "string") return { text: reply, calls: [] };
  return { calls: [reply].flat().map((call) => ({ id: `call-${++ids}`, ...call })) };
}

export function aiModel(script, { modelId = "gpt-4o", input = 100, output = 10, version = "v3" } = {}) {
  const requests = [];
  async function answer(request) {
    const { text, calls } = await replyTo(script, request, requests.push(request) - 1);
    const parts = calls.map(({ id, name, args }) => ({
      type: "tool-call",
      toolCallId: id,
      toolName: name,
      input: JSON.stringify(args ?? {}),
    }));
    const finishReason = { unified: text ? "stop" : "tool-calls" };
    if (version === "v2")
      return { text, parts, finishReason: finishReason.unified, usage: { inputTokens: input, outputTokens: output } };
    return { text, parts, finishReason, usage: { inputTokens: { total: input }, outputTokens: { total: output } } };
  }
  return {
    specificationVersion: version,
    provider: "openai.chat",
    modelId,
    supportedUrls: {},
    requests,
    async doGenerate(request) {
      const { text, parts, ...rest } = await answer(request);
      return { content: text ? [{ type: "text", text }] : parts, warnings: [], ...rest };
    },
    async doStream(request) {
      const { text, parts, ...rest } = await answer(request);
      const words = [
        { type: "text-start", id: "t" },
        ...(text?.split(/(?<= )/) ?? []).map((delta) => ({ type: "text-delta", id: "t", delta })),
        { type: "text-end", id: "t" },
      ];
      const all = [{ type: "stream-start", warnings: [] }, ...(text ? words : parts), { type: "finish", ...rest }];
      return { stream: ReadableStream.from(all) };
    },
  };
}

/** What the model read since its last reply, as text. */
export function newInPrompt({ prompt }) {
  return JSON.stringify(prompt.slice(prompt.findLastIndex(({ role }) => role === "assistant") + 1));
}

/** A reply may also be `{ item }`, with any output item. */
export function agentsModel(script, { model = "gpt-4o", input = 100, output = 10 } = {}) {
  const requests = [];
  return {
    model,
    requests,
    async getResponse(request) {
      const { text, calls } = await replyTo(script, request, requests.push(request) - 1);
      const message = {
        type: "message",
        role: "assistant",
        status: "completed",
        content: [{ type: "output_text", text }],
      };
      const items = calls.map(({ id, name, args, item }) => ({
        callId: id,
        status: "completed",
        ...(item ?? { type: "function_call", name, arguments: JSON.stringify(args ?? {}) }),
      }));
      const usage = {
        requests: 1,
        inputTokens: input,
        outputTokens: output,
        totalTokens: input + output,
        inputTokensDetails: [],
        outputTokensDetails: [],
      };
      return { output: text ? [message] : items, usage };
    },
    async *getStreamedResponse(request) {
      const reply = await this.getResponse(request);
      yield { type: "response_started" };
      for (const { text } of reply.output[0].content ?? []) yield { type: "output_text_delta", delta: text };
      yield { type: "response_done", response: { id: `response-${++ids}`, ...reply } };
    },
  };
}

export function newInInput({ input }) {
  const items = [input].flat();
  return JSON.stringify(items.slice(items.findLastIndex(({ type }) => type?.endsWith("_call")) + 1));
}
