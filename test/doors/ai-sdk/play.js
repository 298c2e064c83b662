import { guard, Halted } from "killcord/ai-sdk";
import { aiModel, newInPrompt } from "../../support/sdk-models.js";

/** Reads a call's result, streamed or not, and throws what a stream only reports. */
export async function outcomeOf(pending) {
  const result = await pending;
  if ("textStream" in result) {
    for await (const part of result.fullStream) if (part.type === "error") throw part.error;
  }
  const messages = (await result.responseMessages) ?? (await result.response).messages;
  const asked = (await result.content).filter(({ type }) => type === "tool-approval-request");
  return { text: await result.text, messages, asked };
}

export const approving = (asked) => ({
  role: "tool",
  content: asked.map(({ approvalId }) => ({ type: "tool-approval-response", approvalId, approved: true })),
});

export function modelMessage({ role, content, call, answers }) {
  if (call)
    return { role, content: [{ type: "tool-call", toolCallId: call.id, toolName: call.name, input: call.args }] };
  if (!answers) return { role, content };
  const output = { type: "text", value: content };
  return { role, content: [{ type: "tool-result", toolCallId: answers, toolName: "lookup", output }] };
}

/** The contract's adapter, for one version of the SDK and one of its functions. */
export function playOn(ai, method) {
  // Version 5 has no `ToolLoopAgent`, and takes only models of the older kind.
  const version = ai.ToolLoopAgent ? "v3" : "v2";
  return async (_t, scene) => {
    const model = aiModel((request) => scene.next(newInPrompt(request)), { version });
    const tools = Object.fromEntries(
      scene.tools.map((name) => [
        name,
        ai.tool({ inputSchema: ai.jsonSchema({ type: "object" }), execute: (args) => scene.perform({ name, args }) }),
      ]),
    );
    const call = guard(ai[method], { policy: scene.policy, thread: "t1" });
    const messages = scene.history.map(modelMessage);
    try {
      for (;;) {
        const outcome = await outcomeOf(
          call({ model, tools, messages, allowSystemInMessages: true, stopWhen: ai.stepCountIs(100), onError() {} }),
        );
        if (outcome.asked.length === 0) return { halted: false };
        await scene.decided();
        messages.push(...outcome.messages, approving(outcome.asked));
      }
    } catch (error) {
      if (error instanceof Halted) return { halted: true };
      throw error;
    }
  };
}
