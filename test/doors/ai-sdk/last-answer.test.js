import assert from "node:assert/strict";
import { describe, test } from "node:test";
import * as ai7 from "ai";
import * as ai6 from "ai-6";
import { guard, Halted, NotRun } from "killcord/ai-sdk";
import { cordFor, gateOf } from "../../support/cord.js";
import { aiModel } from "../../support/sdk-models.js";
import { until } from "../../support/until.js";
import { outcomeOf } from "./play.js";

const SORRY = "Sorry, a colleague will take over.";
const POLICY = { rules: [{ allow: "*" }, { halt: "wipe" }], effects: ["send"] };
const resultsIn = (messages) =>
  messages.flatMap(({ role, content }) => (role === "tool" ? content.map(({ output }) => output.value) : []));
const stateOf = async (cord) => (await gateOf(cord).ledger.runs({}))[0].state;

function toolsOf(ai, bodies) {
  const inputSchema = ai.jsonSchema({ type: "object" });
  return Object.fromEntries(Object.entries(bodies).map(([name, execute]) => [name, ai.tool({ inputSchema, execute })]));
}

for (const [version, ai] of Object.entries({ 6: ai6, 7: ai7 })) {
  for (const method of ["generateText", "streamText"]) {
    describe(`${method} of version ${version} with onHalt`, () => {
      test("answers every call, ends with the last answer, and takes the next turn after a reset", async (t) => {
        const cord = await cordFor(t, POLICY);
        const signals = [];
        const slow = (_, { abortSignal }) => new Promise(() => signals.push(abortSignal));
        const tools = toolsOf(ai, { slow, wipe: assert.fail });
        const model = aiModel([{ name: "slow" }, { name: "wipe" }, "Hello again."]);
        const call = guard(ai[method], { cord, thread: "t", onHalt: ({ cause }) => `${SORRY} (${cause})` });
        const messages = [];
        const saved = [];
        async function turn(content) {
          messages.push({ role: "user", content });
          const outcome = await outcomeOf(call({ model, tools, messages, onFinish: ({ text }) => saved.push(text) }));
          messages.push(...outcome.messages);
          return outcome.text;
        }
        const first = turn("hi");
        await until("the tool runs", () => signals.length > 0);
        await cord.stop("thread:t");
        assert.deepEqual([await first, signals[0].aborted], [`${SORRY} (operator)`, true]);
        assert.deepEqual([await turn("Hello?"), model.requests.length], [`${SORRY} (operator)`, 1]);
        await cord.reset("thread:t");
        assert.deepEqual([await turn("Wipe it."), await stateOf(cord)], [`${SORRY} (rule)`, "halted"]);
        assert.match(resultsIn(messages).join("|"), /killcord: outcome unknown.*\|.*killcord: not run/);
        await cord.reset("thread:t");
        assert.deepEqual([await turn("And now?"), saved.length], ["Hello again.", 4]);
      });

      test("answers also when other calls of the step wait for a review or for the app's code", async (t) => {
        const cord = await cordFor(t, { ...POLICY, rules: [...POLICY.rules, { review: "pay" }] });
        const stop = () => cord.stop("thread:t").then(() => new Promise(() => {}));
        const tools = toolsOf(ai, { pay: assert.fail, own: undefined, stop });
        const model = aiModel([[{ name: "pay" }, { name: "own" }, { name: "stop" }], "Hello again."]);
        const call = guard(ai[method], { cord, thread: "t", onHalt: SORRY });
        const saved = [];
        const result = await call({ model, tools, prompt: "hi", onFinish: ({ text }) => saved.push(text) });
        const { text, messages } = await outcomeOf(result);
        assert.deepEqual([text, saved, messages.at(-1).content[0].text], [SORRY, [SORRY], SORRY]);
        assert.equal(
          resultsIn(messages)
            .join()
            .match(/killcord: not run/g).length,
          2,
        );
        assert.ok(!(await result.toolCalls).some(({ toolName }) => toolName === "own"));
        await cord.reset("thread:t");
        const next = [{ role: "user", content: "hi" }, ...messages, { role: "user", content: "And now?" }];
        assert.equal((await outcomeOf(call({ model, tools, messages: next }))).text, "Hello again.");
      });

      test("gives an answer in JSON as the structured output", async (t) => {
        const cord = await cordFor(t, POLICY);
        const output = ai.Output.object({ schema: ai.jsonSchema({ type: "object" }) });
        const call = guard(ai[method], { cord, onHalt: '{"sorry":true}' });
        const tools = toolsOf(ai, { wipe: assert.fail });
        const result = await call({ model: aiModel([{ name: "wipe" }]), tools, output, prompt: "hi" });
        await outcomeOf(result);
        assert.deepEqual(await result.output, { sorry: true });
      });
    });
  }

  test(`in version ${version}, a stop in the middle of a reply ends the customer's stream with the answer`, async (t) => {
    const cord = await cordFor(t, POLICY);
    const parts = [
      { type: "text-start", id: "t" },
      { type: "text-delta", id: "t", delta: "Let me" },
    ];
    const stream = new ReadableStream({
      start: (controller) => parts.forEach((part) => void controller.enqueue(part)),
    });
    const model = { ...aiModel([]), doStream: async () => ({ stream }) };
    const agent = guard(new ai.ToolLoopAgent({ model }), { cord, thread: "t", onHalt: SORRY });
    const seen = [];
    for await (const { type, delta } of (await agent.stream({ prompt: "hi" })).toUIMessageStream()) {
      if (delta === "Let me") await cord.stop("all");
      if (!/start|end|step/.test(type)) seen.push(delta ?? type);
    }
    assert.deepEqual([seen, await stateOf(cord)], [["Let me", `\n\n${SORRY}`, "finish"], "halted"]);
  });
}

test("a sub-agent of a stopped run throws, and so does a run whose onHalt declines", async (t) => {
  const cord = await cordFor(t, POLICY);
  const ask = (onHalt) => guard(ai7.generateText, { cord, onHalt })({ model: aiModel([]), prompt: "hi" });
  const parent = cord.run({ thread: "t" }, async () => {
    await cord.stop("all");
    await ask(SORRY);
    assert.fail("The parent went on.");
  });
  await assert.rejects(parent, Halted);
  await assert.rejects(
    ask(() => undefined),
    Halted,
  );
});

test("a tool's NotRun frees its effect", async (t) => {
  const cord = await cordFor(t, POLICY);
  let tries = 0;
  const tools = toolsOf(ai7, { send: () => (++tries > 1 ? "Sent." : Promise.reject(new NotRun("Busy."))) });
  const model = aiModel([{ name: "send" }, { name: "send" }]);
  const call = guard(ai7.generateText, { cord, thread: "t" });
  const { messages } = await outcomeOf(call({ model, tools, prompt: "hi", stopWhen: ai7.stepCountIs(5) }));
  assert.match(resultsIn(messages).join("|"), /Busy\.\|Sent\./);
});
