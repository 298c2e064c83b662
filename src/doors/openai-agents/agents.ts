// The runner asks an agent for its tools and handoffs at each turn, which is when they are guarded. That reaches every
// agent, however the run came to it.

import { Unavailable } from "../../errors.js";
import { beginOrThrow, execute } from "../../gate/perform.js";
import { isRecord } from "../../text/record.js";
import { expectCalls, guardFunctionTool, markAsMcp } from "./function-tools.js";
import type { GuardedRun } from "./guarded-run.js";
import { clearWayForAnswer } from "./last-answer.js";
import { guardLocalTool } from "./local-tools.js";
import { guardModel } from "./model.js";
import { definingPrototype, overlay } from "./overlay.js";
import type { Agent, Handoff, State, Tool } from "./shapes.js";

/** A handoff enters a node, named for the agent that takes over. Loop detection sees it as the model's call. */
function guardHandoff(handoff: Handoff): void {
  overlay(handoff, "onInvokeHandoff", (own, guardedRun) => async (context, args) => {
    const { invocation } = guardedRun;
    const enter = () => passHandoff(guardedRun, handoff, args, () => own.call(handoff, context, args));
    if (invocation.onHalt === undefined) return enter();
    // The next agent runs nothing in a stopped run, and only gives the last answer.
    return (await invocation.unlessStopped(enter)) ?? handoff.agent;
  });
}

async function passHandoff(
  { invocation, agent }: GuardedRun,
  handoff: Handoff,
  args: string,
  go: () => Promise<unknown>,
) {
  const { run } = invocation;
  const { agentName, toolName } = handoff;
  const ticket = await beginOrThrow(run, { scope: "node", name: agentName }, invocation.caller(agent));
  const step = {
    kind: "call",
    actor: agent,
    name: `transfer_to_${agentName}`,
    args,
    result: "Transferred.",
  } as const;
  return execute(run, ticket, go, {}, { returned: () => ({ result: toolName, step }) });
}

/** False for a tool that has nothing to guard. */
function guardTool(tool: Tool): boolean {
  if (tool.type === "function") guardFunctionTool(tool);
  else if (tool.type === "shell" || tool.type === "apply_patch") guardLocalTool(tool);
  else return tool.type === "computer";
  return true;
}

/** A resume first runs the calls that its state holds, and asks no agent for their tools. */
export function guardPending(state: State): void {
  const pending = state._lastProcessedResponse;
  if (!pending) {
    if (state.getInterruptions().length === 0) return;
    throw new Unavailable("This state does not show the calls that it holds, so they cannot be guarded.");
  }
  for (const { tool, mcpToolBinding } of pending.functions) {
    if (isRecord(mcpToolBinding) && !state._currentAgent?.tools?.includes(tool)) markAsMcp(tool);
    guardTool(tool);
  }
  for (const { shell } of pending.shellActions) guardTool(shell);
  for (const { applyPatch } of pending.applyPatchActions) guardTool(applyPatch);
  for (const { handoff } of pending.handoffs) guardHandoff(handoff);
}

export function expectPending(guardedRun: GuardedRun, state: State): void {
  const functions = state._lastProcessedResponse?.functions ?? [];
  for (const { tool } of functions) guardedRun.tools.set(tool.name, tool);
  expectCalls(
    guardedRun,
    functions.map(({ toolCall }) => toolCall),
  );
}

export function guardAgents(agent: Agent): void {
  const base = definingPrototype(agent, "getAllTools");
  overlay(
    base,
    "getMcpTools",
    (own) =>
      async function (this: Agent, ...rest) {
        const tools = await own.apply(this, rest);
        tools.forEach(markAsMcp);
        return tools;
      },
  );
  overlay(
    base,
    "getAllTools",
    (own, guardedRun) =>
      async function (this: Agent, ...rest) {
        guardedRun.agent = this.name;
        guardModel(this.model);
        if (guardedRun.invocation.onHalt !== undefined) clearWayForAnswer(this);
        const tools = await own.apply(this, rest);
        for (const tool of tools) if (guardTool(tool)) guardedRun.tools.set(tool.name, tool);
        return tools;
      },
  );
  overlay(
    base,
    "getEnabledHandoffs",
    (own) =>
      async function (this: Agent, ...rest) {
        const handoffs = await own.apply(this, rest);
        handoffs.forEach(guardHandoff);
        return handoffs;
      },
  );
}
