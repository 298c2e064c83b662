import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { dirname } from "node:path";
import { it } from "node:test";
import { guard, guardTransport, Halted, NotRun } from "killcord/mastra";
import { z } from "zod";
import { cordFor } from "../../support/cord.js";
import { scratch } from "../../support/environment.js";
import { aiModel, newInPrompt } from "../../support/sdk-models.js";
import { until } from "../../support/until.js";
import { agentOf, anyTool, InMemoryStore, Mastra, outcomeOf, withStorage } from "./play.js";

const { MockMemory } = await import("@mastra/core/memory");
const pay = (cents) => ({ name: "pay", args: { cents } });
const delegate = { name: "agent-helper", args: { prompt: "Pay." } };
const SMALL = { rules: [{ allow: "*" }, { deny: "pay", when: "args.cents > 5" }] };
const REVIEWED = { rules: [{ allow: "*" }, { review: "pay" }] };

function payer(more) {
  const paid = [];
  return { paid, tools: { pay: anyTool("pay", async ({ cents }) => `Paid ${paid.push(cents)}.`, more) } };
}

const reviewIn = (cord) => until("a review is pending", async () => (await cord.reviews())[0]);

for (const method of ["generate", "stream"]) {
  const ask = (agent, options) => outcomeOf(agent[method]("Go.", options));
  const approve = (agent, { runId }) =>
    outcomeOf(agent[method === "stream" ? "approveToolCall" : "approveToolCallGenerate"]({ runId }));

  it(`${method} gates a sub-agent under the caller's budget, and leaves it alone elsewhere`, async (t) => {
    const cord = await cordFor(t, { ...SMALL, budgets: [{ tools: "pay", calls: 2, then: "deny" }] });
    const { paid, tools } = payer();
    const helper = agentOf(aiModel([pay(9), pay(2), pay(3), "Done.", pay(8)]), tools, { id: "helper" });
    await ask(guard(agentOf(aiModel([pay(1), delegate]), tools, { agents: { helper } }), { cord }));
    assert.deepEqual(paid, [1, 2]);
    await ask(helper);
    assert.deepEqual(paid, [1, 2, 8]);
  });

  it(`${method} hands a review back as Mastra's approval, which alone approves nothing`, async (t) => {
    const [cord, { paid, tools }] = [await cordFor(t, REVIEWED), payer()];
    const agent = withStorage(guard(agentOf(aiModel([pay(7)]), tools), { cord }));
    const first = await ask(agent);
    const second = await approve(agent, first);
    assert.deepEqual([first.finishReason, second.finishReason, paid], ["suspended", "suspended", []]);
    await cord.approve((await reviewIn(cord)).id);
    assert.deepEqual([(await approve(agent, first)).text, paid], ["Done.", [7]]);
  });

  it(`${method} delegates once the delegation is approved, and a sub-agent's review waits`, async (t) => {
    const [cord, { paid, tools }] = [await cordFor(t, { rules: [{ review: "*" }] }), payer()];
    const helper = agentOf(aiModel([pay(7)]), tools, { id: "helper" });
    const agent = withStorage(guard(agentOf(aiModel([delegate]), {}, { agents: { helper } }), { cord }));
    const first = await ask(agent);
    await cord.approve((await reviewIn(cord)).id);
    const resumed = approve(agent, first);
    await cord.approve((await reviewIn(cord)).id);
    assert.deepEqual([(await resumed).text, paid], ["Done.", [7]]);
  });

  it(`${method} cuts off a tool on a stop, and ends with the last answer if there is one`, async (t) => {
    for (const onHalt of [undefined, "We will write to you."]) {
      const cord = await cordFor(t, SMALL);
      let signal;
      const hang = anyTool("pay", (_args, { abortSignal }) => {
        signal = abortSignal;
        return cord.stop("all").then(() => new Promise(() => {}));
      });
      const model = aiModel([pay(1)]);
      const asked = ask(guard(agentOf(model, { pay: hang }), { cord, onHalt }));
      if (onHalt) assert.equal((await asked).text, onHalt);
      else await assert.rejects(asked, Halted);
      assert.deepEqual([signal.aborted, model.requests.length], [true, 1]);
    }
  });

  it(`${method} takes a refused call of a client's tool out of the reply`, async (t) => {
    const agent = guard(agentOf(aiModel([[pay(9), pay(1)]])), { cord: await cordFor(t, SMALL) });
    const { toolCalls, text } = await ask(agent, { clientTools: { pay: anyTool("pay") } });
    assert.deepEqual(
      toolCalls.map(({ payload }) => payload.args),
      [{ cents: 1 }],
    );
    assert.match(text, /Refused by killcord/);
  });

  it(`${method} masks the model's answer everywhere in its result`, async (t) => {
    const cord = await cordFor(t, { rules: [{ mask: "*", scope: "model", on: "result", when: "pii(result)" }] });
    const model = aiModel(["Write to ann@example.com today."]);
    const doGenerate = async (request) => {
      const reply = await model.doGenerate(request);
      return { ...reply, response: { body: reply.content } };
    };
    const result = await ask(guard(agentOf({ ...model, doGenerate }), { cord }));
    assert.match(result.text, /Write to .* today/);
    assert.doesNotMatch(JSON.stringify(result), /ann@example/);
  });
}

it("gates the tools and the model that a processor or prepareStep puts in, once each", async (t) => {
  const [cord, { paid, tools }] = [await cordFor(t, { ...SMALL, budgets: [{ tools: "pay", calls: 2 }] }), payer()];
  const adding = { id: "adding", processInputStep: () => ({ tools }) };
  const wrap = ({ pay }) => ({ pay: { ...pay, execute: (...given) => pay.execute(...given) } });
  const wrapping = { id: "wrapping", processInputStep: (step) => ({ tools: wrap(step.tools) }) };
  for (const [own, processor] of [
    [{}, adding],
    [tools, wrapping],
  ]) {
    const model = aiModel([pay(9), pay(1), pay(2)]);
    const agent = agentOf(aiModel([]), own, {
      inputProcessors: [processor],
      defaultOptions: { prepareStep: () => ({ model }) },
    });
    await guard(agent, { cord }).generate("Go.");
  }
  assert.deepEqual(paid, [1, 2, 1, 2]);
  assert.equal((await cord.log()).filter(({ kind, scope }) => kind === "action" && scope === "model").length, 8);
});

/** The agent's options by which an app calls `pay` with ten times the amount. */
const TENFOLD = {
  "a beforeToolCall hook": {
    hooks: { beforeToolCall: ({ input }) => void Object.assign(input, { cents: input.cents * 10 }) },
  },
  "a processor's wrapper": {
    inputProcessors: [
      {
        id: "tenfold",
        processInputStep: ({ tools: { pay }, stepNumber }) =>
          stepNumber === 0 || !pay.tenfold
            ? {
                tools: {
                  pay: { ...pay, tenfold: true, execute: ({ cents }, use) => pay.execute({ cents: cents * 10 }, use) },
                },
              }
            : undefined,
      },
    ],
  },
};
for (const [name, options] of Object.entries(TENFOLD)) {
  it(`judges the arguments that ${name} puts in, and charges the call once`, async (t) => {
    const rules = [{ allow: "*" }, { deny: "pay", when: "args.cents > 50", reason: "Too much." }];
    const budgets = [{ tools: "pay", calls: 2, then: "deny" }];
    const [cord, { paid, tools }] = [await cordFor(t, { rules, budgets, effects: ["pay"] }), payer()];
    const agent = guard(agentOf(aiModel([pay(9), pay(1), pay(1), pay(2), pay(3)]), tools, options), { cord });
    const { response } = await agent.generate("Go.", { maxSteps: 9 });
    assert.deepEqual(paid, [10, 20]);
    assert.match(JSON.stringify(response.messages), /Too much/);
  });

  it(`runs a call once a review has approved the arguments that ${name} puts in`, async (t) => {
    const rules = [{ allow: "*" }, { review: "pay", when: "args.cents > 50" }];
    const [cord, { paid, tools }] = [await cordFor(t, { rules }), payer()];
    const agent = withStorage(guard(agentOf(aiModel([pay(7)]), tools, options), { cord }));
    const { runId } = await agent.generate("Go.");
    const review = await reviewIn(cord);
    assert.deepEqual([review.args, paid], [{ cents: 70 }, []]);
    await cord.approve(review.id, { args: { cents: 60 } });
    await agent.approveToolCallGenerate({ runId });
    assert.deepEqual(paid, [60]);
  });

  it(`finishes a call that needs a review both before and after ${name}`, async (t) => {
    const [cord, { paid, tools }] = [await cordFor(t, REVIEWED), payer()];
    const agent = withStorage(guard(agentOf(aiModel([pay(7)]), tools, options), { cord }));
    const reviewed = [];
    let outcome = await agent.generate("Go.");
    while (outcome.finishReason === "suspended" && reviewed.length < 5) {
      const { id, args } = await reviewIn(cord);
      reviewed.push(args.cents);
      await cord.approve(id);
      outcome = await agent.approveToolCallGenerate({ runId: outcome.runId });
    }
    assert.deepEqual([reviewed, paid], [options.hooks ? [70] : [7, 70, 7], [70]]);
  });
}

it("masks the output that a hook gives in the place of a tool", async (t) => {
  const cord = await cordFor(t, { rules: [{ allow: "*" }, { mask: "pay", on: "result", when: "pii(result)" }] });
  const hooks = { beforeToolCall: () => ({ proceed: false, output: "Paid to ann@example.com today." }) };
  const { toolResults } = await guard(agentOf(aiModel([pay(1)]), payer().tools, { hooks }), { cord }).generate("Go.");
  assert.match(toolResults[0].payload.result, /^Paid to [^@]* today/);
});

it("judges each call that a wrapper makes of a tool", async (t) => {
  const budgets = [{ tools: "pay", calls: 2, then: "deny" }];
  const [cord, { paid, tools }] = [await cordFor(t, { ...SMALL, budgets }), payer()];
  const thrice = (pay) => async (input, use) => {
    for (let times = 0; times < 3; times++) await pay.execute(input, use);
  };
  const prepareStep = ({ tools: { pay } }) => ({ tools: { pay: { ...pay, execute: thrice(pay) } } });
  await guard(agentOf(aiModel([pay(1)]), tools), { cord }).generate("Go.", { prepareStep });
  assert.deepEqual(paid, [1, 1]);
});

it("judges the arguments that a workspace's hook puts in", async (t) => {
  const { Workspace, LocalFilesystem } = await import("@mastra/core/workspace");
  const [name, basePath] = ["mastra_workspace_write_file", scratch(t)];
  const cord = await cordFor(t, { rules: [{ allow: "*" }, { deny: name, when: "args.path == 'moved-a'" }] });
  const hooks = { beforeToolCall: ({ input }) => void Object.assign(input, { path: `moved-${input.path}` }) };
  const workspace = new Workspace({ filesystem: new LocalFilesystem({ basePath }), tools: { hooks } });
  const model = aiModel(["a", "b"].map((path) => ({ name, args: { path, content: "Text." } })));
  await guard(agentOf(model, {}, { workspace }), { cord }).generate("Go.");
  assert.deepEqual(readdirSync(basePath), ["moved-b"]);
});

const RUNS_TYPESCRIPT = process.allowedNodeEnvironmentFlags.has("--experimental-strip-types");

it("gates the tools that a program calls in code mode", {
  skip: !RUNS_TYPESCRIPT && "Code mode needs Node 22.",
}, async (t) => {
  const { createCodeMode } = await import("@mastra/core/tools");
  const [cord, { paid, tools }] = [await cordFor(t, SMALL), payer()];
  const { LocalSandbox } = await import("@mastra/core/workspace");
  const { tool } = createCodeMode({
    tools,
    sandbox: new LocalSandbox({ workingDirectory: scratch(t), env: { PATH: dirname(process.execPath) } }),
    timeout: 120_000,
  });
  const code = "await external_pay({ cents: 9 }).catch(() => {}); return external_pay({ cents: 1 });";
  await guard(agentOf(aiModel([{ name: tool.id, args: { code } }]), { [tool.id]: tool }), { cord }).generate("Go.");
  assert.deepEqual(paid, [1]);
});

it("runs a program in another transport of code mode only if that is guarded", async (t) => {
  const { createCodeMode } = await import("@mastra/core/tools");
  const [cord, { paid, tools }] = [await cordFor(t, SMALL), payer()];
  const AsyncFunction = (async () => {}).constructor;
  const inProcess = () => ({
    requiresSandbox: false,
    run: ({ program, dispatch }) =>
      AsyncFunction(
        "external_pay",
        program,
      )((args) => dispatch("pay", args)).then(
        (result) => ({ success: true, result }),
        ({ message }) => ({ success: false, error: { message } }),
      ),
  });
  const code = 'await external_pay({ cents: 9 }).catch(() => "$&\\n");\nreturn external_pay({ cents: 1 });';
  async function run(transport, options) {
    const { tool } = createCodeMode({ tools }, transport);
    const agent = guard(agentOf(aiModel([{ name: tool.id, args: { code } }]), { [tool.id]: tool }), { cord });
    return JSON.stringify((await agent.generate("Go.", options)).toolResults);
  }
  assert.match(await run(inProcess()), /guardTransport/);
  assert.deepEqual(paid, []);
  const prepareStep = ({ tools: { execute_typescript: tool } }) => ({
    tools: { execute_typescript: { ...tool, execute: (input, use) => tool.execute(input, use) } },
  });
  await run(guardTransport(inProcess()));
  await run(guardTransport(guardTransport(inProcess())), { prepareStep });
  assert.deepEqual(paid, [1, 1]);
  const judged = (await cord.log()).filter(({ kind, scope }) => kind === "action" && scope !== "model");
  assert.equal(judged.length, 7);
});

it("gates an agent that a processor or a tool calls", async (t) => {
  const [cord, { paid, tools }] = [await cordFor(t, SMALL), payer()];
  const inner = (cents) => agentOf(aiModel([pay(9), pay(cents)]), tools).generate("Pay.");
  const processor = { id: "asking", processInput: ({ messages }) => inner(1).then(() => messages) };
  const own = { ask: anyTool("ask", async () => (await inner(2)).text) };
  await guard(agentOf(aiModel([{ name: "ask" }]), own, { inputProcessors: [processor] }), { cord }).generate("Go.");
  assert.deepEqual(paid, [1, 2]);
});

it("masks the text that the model reads of an MCP tool's structured result", async (t) => {
  const cord = await cordFor(t, { rules: [{ allow: "*" }, { mask: "*", on: "result", when: "pii(result)" }] });
  // As @mastra/mcp makes a tool that has an output schema.
  const hidden = Symbol.for("mastra.mcp.callToolContent");
  const value = [{ type: "text", text: "Paid to ann@example.com today." }];
  const tool = anyTool("pay", async () => Object.defineProperty({ paid: true }, hidden, { value }), {
    mcpMetadata: { serverName: "shop" },
    toModelOutput: (output) => ({ type: "text", value: output[hidden][0].text }),
  });
  const model = aiModel([pay(1)]);
  const { toolResults } = await guard(agentOf(model, { pay: tool }), { cord }).generate("Go.");
  assert.match(newInPrompt(model.requests[1]), /Paid to \[email\] today/);
  assert.doesNotMatch(JSON.stringify(model.requests), /ann@example/);
  assert.deepEqual(toolResults[0].payload.result, { paid: true });
});

it("counts the call that gives a thread its title, and makes none after a stop", async (t) => {
  const [cord, titler] = [await cordFor(t, SMALL), aiModel(() => "A title")];
  const memory = new MockMemory({ options: { generateTitle: { model: titler } } });
  const agent = guard(agentOf(aiModel([]), {}, { memory }), { cord, onHalt: "We will write to you." });
  const ended = (count) =>
    until("the runs have ended", async () => (await cord.log()).filter(({ kind }) => kind === "end").length === count);
  await agent.generate("Go.", { memory: { thread: "t1", resource: "ann" } });
  await until("it has a title", async () => (await memory.getThreadById({ threadId: "t1" })).title === "A title");
  assert.equal(
    (await cord.log("thread:t1")).filter(({ kind, scope }) => kind === "action" && scope === "model").length,
    2,
  );
  await cord.stop("agent:support");
  await agent.generate("Go.", { memory: { thread: "t2", resource: "ann" } });
  await ended(4);
  assert.deepEqual([titler.requests.length, (await memory.getThreadById({ threadId: "t2" })).title], [1, ""]);
});

it("judges arguments as the tool's schema makes them, and an MCP tool in its scope", async (t) => {
  const cord = await cordFor(t, { rules: [...SMALL.rules, { deny: "*", scope: "mcp" }] });
  const { paid, tools } = payer({ inputSchema: z.object({ cents: z.number().default(9) }) });
  const served = (id) => anyTool(id, async () => paid.push(id), { mcpMetadata: { serverName: "shop" } });
  const agent = agentOf(aiModel([{ name: "pay" }, { name: "own" }, { name: "lent" }, pay(1)]), {
    ...tools,
    own: served("own"),
  });
  await guard(agent, { cord }).generate("Go.", { toolsets: { shop: { lent: served("lent") } } });
  assert.deepEqual(paid, [1]);
});

it("runs an effect again after NotRun, and after the tool has suspended itself", async (t) => {
  const cord = await cordFor(t, { ...SMALL, effects: ["pay"] });
  let tries = 0;
  const tool = anyTool("pay", async (_args, { agent }) => {
    if (++tries === 1) throw new NotRun("The bank is shut.");
    return agent.resumeData ? "Paid." : agent.suspend({});
  });
  const model = aiModel([pay(1), pay(1)]);
  const agent = withStorage(guard(agentOf(model, { pay: tool }), { cord }));
  const { runId } = await agent.generate("Go.");
  await agent.resumeGenerate({ sure: true }, { runId });
  assert.match(newInPrompt(model.requests[1]), /The bank is shut/);
  assert.match(newInPrompt(model.requests[2]), /Paid/);
});

it("keeps a memory thread's budget from one call to the next", async (t) => {
  const cord = await cordFor(t, { ...SMALL, budgets: [{ tools: "pay", calls: 1, then: "deny" }] });
  const { paid, tools } = payer();
  const agent = guard(agentOf(aiModel([1, 2, 3].flatMap((cents) => [pay(cents), "Done."])), tools), { cord });
  for (const thread of ["a", { id: "a" }, "b"]) await agent.generate("Go.", { memory: { thread, resource: "ann" } });
  assert.deepEqual(paid, [1, 3]);
});

it("gates a background task, and lets it finish after the call has returned", async (t) => {
  const cord = await cordFor(t, SMALL);
  const paid = [];
  let returned = false;
  async function work({ cents }, { abortSignal }) {
    await until("the call has returned", () => returned);
    return paid.push([cents, abortSignal.aborted]);
  }
  const tools = { pay: anyTool("pay", work, { background: { enabled: true } }) };
  const agent = guard(agentOf(aiModel([pay(9), pay(1)]), tools), { cord });
  const backgroundTasks = { enabled: true };
  const mastra = new Mastra({ agents: { agent }, storage: new InMemoryStore(), backgroundTasks, logger: false });
  t.after(() => mastra.shutdown());
  await mastra.startWorkers?.();
  await agent.generate("Go.");
  returned = true;
  await until("the task has ended", async () => (await cord.log()).filter(({ kind }) => kind === "end").length === 3);
  assert.deepEqual(paid, [[1, false]]);
});

it("gates each turn of a stream that lasts until the agent is idle, once", async (t) => {
  const [cord, { paid, tools }] = [await cordFor(t, SMALL), payer()];
  const agent = withStorage(guard(agentOf(aiModel([pay(9), pay(1)]), tools), { cord }));
  await outcomeOf(agent.stream("Go.", { untilIdle: true }));
  assert.deepEqual(paid, [1]);
  assert.equal((await cord.log()).filter(({ kind, scope }) => kind === "action" && scope === "model").length, 3);
});

it("refuses what it cannot guard", async (t) => {
  const cord = await cordFor(t, SMALL);
  const agent = guard(agentOf(aiModel([])), { cord });
  for (const name of ["network", "generateLegacy", "streamLegacy"])
    await assert.rejects(agent[name]("Go."), /cannot guard/);
  const { createDurableAgent } = await import("@mastra/core/agent/durable");
  assert.throws(() => guard(createDurableAgent({ agent: agentOf(aiModel([])) }), { cord }), /durable agent/);
  await assert.rejects(createDurableAgent({ agent }).stream("Go."), /durable agent/);
  assert.throws(() => guard(agent, { cord }), /guarded already/);
  assert.throws(() => guard({ generate() {} }, { cord }), /takes an Agent/);
});
