import { guard, Halted } from "killcord/mastra";
import { aiModel, newInPrompt } from "../../support/sdk-models.js";
import { modelMessage } from "../ai-sdk/play.js";

process.env.MASTRA_TELEMETRY_DISABLED = "1";
export const [{ Agent }, { Mastra }, { createTool }, { InMemoryStore }] = await Promise.all(
  ["agent", "mastra", "tools", "storage"].map((part) => import(`@mastra/core/${part}`)),
);

export const anyTool = (id, execute, more) =>
  createTool({ id, description: id, inputSchema: { type: "object", additionalProperties: true }, execute, ...more });

export function agentOf(model, tools, more) {
  const agent = new Agent({ id: "clerk", name: "clerk", instructions: "Help.", model, tools, ...more });
  agent.__setLogger(new Proxy({}, { get: () => () => {} }));
  return agent;
}

/** With storage, an agent can be suspended. */
export const withStorage = (agent, storage = new InMemoryStore()) =>
  new Mastra({ agents: { agent }, storage, logger: false }).getAgent("agent");

/** Reads a call's result, streamed or not, and throws what a stream only reports. */
export async function outcomeOf(pending) {
  const result = await pending;
  if (!result.fullStream) return result;
  for await (const { type, payload } of result.fullStream) if (type === "error") throw payload.error;
  return { ...(await result.getFullOutput()), runId: result.runId };
}

export const haltedIn = (playing) =>
  playing.then(
    () => ({ halted: false }),
    (error) => (error instanceof Halted ? { halted: true } : Promise.reject(error)),
  );

/** The contract's `play`. A streamed agent has storage, so its reviews are Mastra's approvals. */
export const playOn = (method) => (_t, scene) => {
  const model = aiModel((request) => scene.next(newInPrompt(request)));
  const tools = scene.tools.map((name) => [name, anyTool(name, async (args) => scene.perform({ name, args }))]);
  const guarded = guard(agentOf(model, Object.fromEntries(tools)), { policy: scene.policy });
  const agent = method === "stream" ? withStorage(guarded) : guarded;
  const options = { maxSteps: 100, memory: { thread: "t1", resource: "ann" } };
  async function play() {
    let outcome = await outcomeOf(agent[method](scene.history.map(modelMessage), options));
    while (outcome.finishReason === "suspended") {
      await scene.decided();
      outcome = await outcomeOf(agent.approveToolCall({ runId: outcome.runId, maxSteps: 100 }));
    }
  }
  return haltedIn(play());
};
