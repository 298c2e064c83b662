// With `onHalt`, a stop does not abort the SDK's loop. Its tools are refused, and the last answer takes the place of
// the model's next reply. So the result, the stream and the app's callbacks all get a whole history.
import type { Invocation } from "../sdk/invocation.js";
import type { GuardedRun } from "./guarded-run.js";
import { streamOf } from "./model.js";
import type { Model, Part, Settings } from "./shapes.js";

function endOf({ specificationVersion }: Model, reason: "stop" | "tool-calls") {
  if (specificationVersion === "v2") return { finishReason: reason, usage: { inputTokens: 0, outputTokens: 0 } };
  const usage = { inputTokens: { total: 0 }, outputTokens: { total: 0 } };
  return { finishReason: { unified: reason, raw: undefined }, usage };
}

async function* answering(invocation: Invocation, model: Model, stream?: ReadableStream<Part>): AsyncGenerator<Part> {
  const reader = stream?.getReader();
  const open = new Map<string, Part>();
  let [wrote, called] = [false, false];
  try {
    for (;;) {
      const next = reader && (await invocation.unlessStopped(() => reader.read()));
      if (!next) break;
      if (next.done) return;
      const { type, id } = next.value;
      const [, kind, edge] = /^(text|reasoning)-(start|end)$/.exec(type) ?? [];
      if (edge === "start") open.set(`${kind} ${id}`, { type: `${kind}-end`, id });
      if (edge === "end") open.delete(`${kind} ${id}`);
      wrote ||= type === "text-delta";
      called ||= type === "tool-call" && !next.value.providerExecuted;
      if (type === "finish" && !called) invocation.answered = "model";
      yield next.value;
      if (type === "finish") return;
    }
  } finally {
    reader?.cancel().catch(() => {});
  }
  yield* open.values();
  // The calls that it has made need their results first, so the answer comes in the next step.
  if (!called) {
    const [id, text] = ["killcord", await invocation.giveLastAnswer()];
    yield* [
      { type: "text-start", id },
      { type: "text-delta", id, delta: wrote ? `\n\n${text}` : text },
      { type: "text-end", id },
    ];
  }
  yield { type: "finish", ...endOf(model, called ? "tool-calls" : "stop") };
}

function withAnswer(model: Model, started: Promise<GuardedRun>): Model {
  const methods: Pick<Model, "doGenerate" | "doStream"> = {
    async doGenerate(request) {
      const { invocation } = await started;
      const reply = await invocation.unlessStopped(() => model.doGenerate(request));
      if (reply?.content.every((part) => part.type !== "tool-call" || part.providerExecuted))
        invocation.answered = "model";
      if (reply) return reply;
      const content = [{ type: "text", text: await invocation.giveLastAnswer() }];
      return { content, warnings: [], ...endOf(model, "stop") };
    },
    async doStream(request) {
      const { invocation } = await started;
      const reply = await invocation.unlessStopped(() => model.doStream(request));
      return { ...reply, stream: streamOf(answering(invocation, model, reply?.stream)) };
    },
  };
  return Object.assign(Object.create(model), methods);
}

/** `settings` are the guarded ones. */
export function withLastAnswer(settings: Settings, started: Promise<GuardedRun>): Settings {
  const { prepareStep, stopWhen = ({ steps }) => steps.length >= 1 } = settings;
  return {
    ...settings,
    model: withAnswer(settings.model as Model, started),
    async prepareStep(step) {
      // The app's own step may call a model, or demand a tool.
      if ((await started).invocation.run.stoppedBy) return { toolChoice: "auto" };
      const prepared = await prepareStep?.(step);
      return prepared?.model ? { ...prepared, model: withAnswer(prepared.model as Model, started) } : prepared;
    },
    async stopWhen(progress) {
      const { invocation } = await started;
      const stops = await Promise.all([stopWhen].flat().map((condition) => condition(progress)));
      return invocation.run.stoppedBy ? invocation.answered === "onHalt" : stops.includes(true);
    },
  };
}
