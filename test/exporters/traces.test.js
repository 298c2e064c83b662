import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { trace } from "@opentelemetry/api";
import { NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { Halted } from "killcord";
import { root } from "../../scripts/root.js";
import { receiver } from "../support/receiver.js";
import { workplace } from "../support/workplace.js";

new NodeTracerProvider().register();
Object.assign(process.env, { LANGFUSE_PUBLIC_KEY: "pk-lf-1", LANGFUSE_SECRET_KEY: "sk-lf-1" });

/** Runs `work` inside a span of the app's own, and resolves with that span's context. */
const inSpan = (work) =>
  trace.getTracer("app").startActiveSpan("request", (span) => work().then(() => span.spanContext()));

const valuesOf = (attributes) => Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));

function spansIn(requests) {
  const groups = requests.flatMap((request) => request.json().resourceSpans);
  return groups.flatMap(({ resource, scopeSpans }) =>
    scopeSpans[0].spans.map((span) => ({ ...span, ...valuesOf(span.attributes), ...valuesOf(resource.attributes) })),
  );
}

const loop = (cord, options = {}) =>
  assert.rejects(
    cord.run(options, async (run) => {
      for (;;) await run.tool("search", { query: "refund policy" }, () => "No results.");
    }),
    Halted,
  );

test("spans arrive at an OTLP receiver in the GenAI conventions, inside the caller's trace", async (t) => {
  const { url, got } = await receiver(t);
  Object.assign(process.env, { OTEL_EXPORTER_OTLP_ENDPOINT: url, OTEL_EXPORTER_OTLP_HEADERS: "x-key=a%20b=" });
  const cord = await workplace(t).open({ rules: [{ allow: "read" }], otel: true, capture: ["args", "reply"] });
  const estimate = { inputTokens: 10, outputTokens: 10, provider: "openai" };
  const caller = await inSpan(() =>
    cord.run({ thread: "t" }, async (run) => {
      await run.model("gpt-4o", estimate, ({ used }) => used({ inputTokens: 7, outputTokens: 3 }) ?? "hello");
      await run.model("silent", estimate, () => {});
      await run.span("chain", "plan", null, () => run.tool("read", { id: 1 }, () => "private"));
      await run.tool("write", {}, () => {}).catch(() => {});
    }),
  );
  await cord.close();

  assert.deepEqual([got[0].path, got[0].headers["x-key"]], ["/v1/traces", "a b="]);
  const spans = Object.fromEntries(spansIn(got).map((span) => [span.name, span]));
  const { "invoke_agent support": agent, "chat gpt-4o": chat, "execute_tool read": read } = spans;
  assert.deepEqual([agent.traceId, agent.parentSpanId], [caller.traceId, caller.spanId]);
  assert.deepEqual(
    [agent["gen_ai.agent.name"], agent["gen_ai.conversation.id"], agent["service.name"]],
    ["support", "t", "support"],
  );
  assert.deepEqual(
    [chat.parentSpanId, chat.kind, chat["gen_ai.provider.name"], chat["gen_ai.usage.input_tokens"]],
    [agent.spanId, 3, "openai", "7"],
  );
  assert.ok(chat["killcord.usd"] > 0);
  assert.deepEqual(JSON.parse(chat["gen_ai.output.messages"])[0].parts, [{ type: "text", content: "hello" }]);
  assert.equal(spans["chat silent"]["gen_ai.usage.input_tokens"], undefined);
  assert.deepEqual([read.parentSpanId, read["gen_ai.tool.call.arguments"]], [spans["chain plan"].spanId, '{"id":1}']);
  assert.deepEqual(
    [spans["execute_tool write"].status.code, spans["execute_tool write"]["killcord.decision"]],
    [2, "deny"],
  );
  assert.ok(got.every(({ body }) => !body.includes("private")));
  for (const span of Object.values(spans)) {
    assert.match(`${span.traceId} ${span.spanId} ${span.startTimeUnixNano}`, /^[\da-f]{32} [\da-f]{16} \d{19}$/);
    assert.ok(BigInt(span.endTimeUnixNano) >= BigInt(span.startTimeUnixNano));
  }
});

test("a child run hangs under its parent, a long run is split, and an unsampled one is not sent", async (t) => {
  const { url, got } = await receiver(t);
  process.env.OTEL_EXPORTER_OTLP_HEADERS = "x-key=for-another";
  const cord = await workplace(t).open({ otel: { url } });
  await cord.run(() =>
    cord.run(async (run) => {
      for (let n = 0; n < 600; n++) await run.span("chain", "step", n, () => {});
    }),
  );
  await cord.run({ labels: { traceparent: `00-${"1".repeat(32)}-${"2".repeat(16)}-00` } }, () => {});
  await cord.close();
  const spans = spansIn(got);
  const [child, parent] = spans.filter(({ name }) => name === "invoke_agent support");
  assert.deepEqual([spans.length, child.traceId, child.parentSpanId], [602, parent.traceId, parent.spanId]);
  assert.ok(got.every((request) => spansIn([request]).length <= 512 && !request.headers["x-key"]));
});

test("loops, stops and checks are scored on the caller's trace, and fit Langfuse's published types", async (t) => {
  const { url, got } = await receiver(t);
  const place = workplace(t);
  const cord = await place.open({ langfuse: { url, checks: true } });
  const { traceId } = await inSpan(() => loop(cord));
  await cord.run(() => {});
  await cord.close();
  const plain = await place.open({ langfuse: { url } });
  await loop(plain, { thread: "untraced" });
  await plain.close();

  const scores = got.map((request) => request.json());
  const [stop, found, ...checks] = scores.filter((score) => score.traceId === traceId);
  assert.deepEqual([stop.name, stop.value, found.name, found.value], ["killcord_stop", "loop", "killcord_loop", 1]);
  assert.equal(checks.length, stop.metadata.steps - 1);
  assert.ok(checks.every(({ name, value }) => name === "killcord_similarity" && value === 1));
  const others = scores.filter((score) => !score.traceId).map(({ name, sessionId }) => `${name} ${sessionId}`);
  assert.deepEqual(others, ["killcord_stop untraced", "killcord_loop untraced"]);
  assert.equal(new Set(scores.map(({ id }) => id)).size, scores.length);
  assert.deepEqual(
    [got[0].path, got[0].headers.authorization],
    ["/api/public/scores", `Basic ${btoa("pk-lf-1:sk-lf-1")}`],
  );

  // Langfuse generates these types from its API's definition. The last line shows that the check can fail.
  symlinkSync(join(root, "node_modules/@langfuse"), join(place.folder, "node_modules/@langfuse"), "junction");
  place.write(
    "scores.mts",
    `import type { CreateScoreRequest } from "@langfuse/core";
     export const sent: CreateScoreRequest[] = ${JSON.stringify(scores)};
     // @ts-expect-error
     export const wrong: CreateScoreRequest = { name: "n", value: 1, trace_id: "t" };`,
  );
  const flags = ["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "scores.mts"];
  const checked = spawnSync(process.execPath, [join(root, "node_modules/typescript/bin/tsc"), ...flags], {
    cwd: place.folder,
    encoding: "utf8",
  });
  assert.equal(checked.status, 0, checked.stdout);
});
