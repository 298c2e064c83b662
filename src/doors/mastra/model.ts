import { ReadableStream, TransformStream } from "node:stream/web";
import { type AdapterRun, Denied } from "../adapter/index.js";
import type { Model, Part, Reply, Tools } from "./shapes.js";

const textParts = (id: string, delta: string): Part[] => [
  { type: "text-start", id },
  { type: "text-delta", id, delta },
  { type: "text-end", id },
];

function argsOf({ input }: Part): unknown {
  try {
    return JSON.parse(input || "{}");
  } catch {
    return input;
  }
}

/** The app or its browser runs a tool that has no `execute`. So a refused call must not leave the model's reply. */
function clientToolFilter(run: AdapterRun, tools: Tools): TransformStream<Part, Part> {
  const held = new Set<string | undefined>();
  const isClients = ({ toolName = "", providerExecuted }: Part) =>
    !providerExecuted && Object.hasOwn(tools, toolName) && !tools[toolName]?.execute;
  return new TransformStream({
    async transform(part, controller) {
      if (part.type === "tool-input-start" && isClients(part)) held.add(part.id);
      if (part.type.startsWith("tool-input-") && held.has(part.id)) return;
      if (part.type !== "tool-call" || !isClients(part)) return controller.enqueue(part);
      const { toolName: name = "", toolCallId: id = name } = part;
      try {
        const started = await run.startTool({ name, args: argsOf(part), id });
        await started.finish();
        controller.enqueue({ ...part, input: JSON.stringify(started.args) });
      } catch (error) {
        if (!(error instanceof Denied)) throw error;
        for (const text of textParts(id, `The call to ${name} was not made. ${error.message}`))
          controller.enqueue(text);
      }
    },
  });
}

/** The parts that end a reply which the gate refused or cut off. Mastra would try again after an error that is thrown. */
async function endingFor(run: AdapterRun, error: unknown, open: ReadonlySet<unknown>): Promise<object[]> {
  if (!run.halted && !(error instanceof Denied)) throw error;
  try {
    const text = textParts("last-answer", run.halted ? await run.lastAnswer() : await Promise.reject(error));
    const usage = { inputTokens: 0, outputTokens: 0, totalTokens: 0 };
    const ends = [...open].map((id) => ({ type: "text-end", id }));
    return [...ends, ...text, { type: "finish", finishReason: "stop", usage }];
  } catch (error) {
    return [{ type: "error", error }];
  }
}

async function* partsOf(run: AdapterRun, reply: Reply | { readonly error: unknown }): AsyncGenerator<object> {
  const open = new Set<unknown>();
  try {
    if ("error" in reply) throw reply.error;
    for await (const part of reply.stream) {
      if (part.type === "text-start") open.add(part.id);
      if (part.type === "text-end") open.delete(part.id);
      yield part;
    }
  } catch (error) {
    yield* await endingFor(run, error, open);
  }
}

/** The same model, of the same class, whose every request passes the gate. */
export function guardModel(run: AdapterRun, model: Model, tools: Tools): Model {
  const { specificationVersion, provider, modelId } = model;
  const method = (name: "doGenerate" | "doStream") => async (request: object) => {
    const doStream = (sent: object) => model[name](sent);
    const gated = run.wrapModel({ specificationVersion, provider, modelId, doStream }, tools);
    try {
      const reply = await gated.doStream(request);
      const stream = reply.stream.pipeThrough(clientToolFilter(run, tools));
      return { ...reply, stream: ReadableStream.from(partsOf(run, { stream })) };
    } catch (error) {
      if (!run.halted && !(error instanceof Denied)) throw error;
      return { stream: ReadableStream.from(partsOf(run, { error })) };
    }
  };
  return new Proxy(model, {
    get(target, key) {
      if (key === "doGenerate" || key === "doStream") return method(key);
      const value = Reflect.get(target, key);
      // Its methods read private fields.
      return typeof value === "function" && key !== "constructor" ? value.bind(target) : value;
    },
  });
}
