// A scripted stand-in for OpenAI's Chat Completions and Embeddings, on loopback.
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { TestContext } from "node:test";
import type { ScriptedCall } from "./types.js";

interface Body {
  readonly model: string;
  readonly messages?: unknown;
  readonly stream?: boolean;
  readonly stream_options?: { readonly include_usage?: boolean };
  readonly max_tokens?: number;
  readonly max_completion_tokens?: number;
}

/** The model makes a `call`, or else says that it is done. `fields` stand beside its message, as the usage does. */
export type Script = (index: number, body: Body) => { readonly call?: ScriptedCall; readonly fields?: object };

const USUAL = { usage: { prompt_tokens: 10, completion_tokens: 5, total_tokens: 15 } };

export async function startModelServer(t: TestContext, script: Script) {
  const requests: Body[] = [];

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const body = (await json(request)) as Body;
    const index = requests.push(body) - 1;
    const { call, fields = USUAL } = script(index, body);
    const called = call && { name: call.name, arguments: JSON.stringify(call.args) };
    const tool_calls = called && [{ index: 0, id: `call_${index}`, type: "function", function: called }];
    const message = { role: "assistant", content: call ? null : "Done.", tool_calls };
    const finish_reason = call ? "tool_calls" : "stop";
    const head = { id: `chatcmpl-${index}`, created: 1, model: body.model };
    response.setHeader("content-type", body.stream ? "text/event-stream" : "application/json");
    if (!body.stream) {
      const chat = { ...head, object: "chat.completion", choices: [{ index: 0, message, finish_reason }] };
      response.end(JSON.stringify({ ...(body.messages ? chat : {}), ...fields }));
      return;
    }
    const chunks = [
      { choices: [{ index: 0, delta: message, finish_reason: null }] },
      { choices: [{ index: 0, delta: {}, finish_reason }] },
      ...(body.stream_options?.include_usage ? [{ choices: [], ...fields }] : []),
    ].map((chunk) => JSON.stringify({ ...head, object: "chat.completion.chunk", ...chunk }));
    response.end([...chunks, "[DONE]"].map((data) => `data: ${data}\n\n`).join(""));
  }

  const server = createServer((request, response) => {
    answer(request, response).catch((error) => response.destroy(error));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  const variables = { OPENAI_BASE_URL: `http://127.0.0.1:${port}/v1`, OPENAI_API_KEY: "sk-made-up-0123456789abcdef" };
  return { variables, requests };
}
