// One event of a coding agent's session, put to the gate. The session is a thread, and its run outlives each hook.

import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Objection } from "../../decision.js";
import { Halted, InputError } from "../../errors.js";
import { RunExporters } from "../../exporters/run-exporters.js";
import { openGate } from "../../gate/gate.js";
import { begin, finish } from "../../gate/perform.js";
import type { Run } from "../../gate/run.js";
import { loadCachedPolicy } from "../../policy/cache.js";
import type { Policy } from "../../policy/policy.js";
import { stringifyJson } from "../../text/json.js";
import { haltText, reviewText } from "../refusals.js";
import type { Answer, Client } from "./clients.js";
import { forgetOldEvents, takenByAnother } from "./duplicates.js";
import { type HookEvent, idOf } from "./event.js";
import { handOver } from "./hand-over.js";
import { cacheFolder, policyFor } from "./policy.js";
import { withSnapshots } from "./snapshots.js";

export interface HookRequest {
  readonly client: Client;
  /** Tells this hook from others of ours that the client runs. */
  readonly hook: string;
  readonly global?: boolean;
  readonly event: HookEvent;
  readonly env: NodeJS.ProcessEnv;
  readonly policy?: string;
  readonly snapshot?: boolean;
  /** Aborts when a wait must end, so that the answer is in time. */
  readonly signal: AbortSignal;
}

type EventOf<Kind> = Extract<HookEvent, { kind: Kind }>;

/** A session that is silent for this long shows as lost, until its next event. */
const LEASE_MS = 12 * 3_600_000;
const RESULT_CHARACTERS = 4000;

export async function answerEvent(request: HookRequest): Promise<Answer> {
  const { client, event, env, global, hook } = request;
  const path = request.policy ?? policyFor(client, projectFolder(request), env, global);
  const policy = loadCachedPolicy(path, cacheFolder(env));
  if (event.kind === "prompt") forgetOldEvents(env);
  if (event.mark && takenByAnother(idOf([client.id, event.mark, policy.version]), hook, env)) return { kind: "pass" };
  refuseResultRules(policy, request.env);
  try {
    return await answerUnder(policy, request);
  } catch (error) {
    if (error instanceof Halted) return { kind: "halt", reason: haltText(error) };
    throw error;
  }
}

/** A hook is told of a result once the client has it, and never of a model's answer. A gateway judges those. */
function refuseResultRules({ resultRules, mode, path }: Policy, env: NodeJS.ProcessEnv): void {
  const rule = resultRules.find(({ scopes }) => !env.KILLCORD_GATEWAY || scopes.some((scope) => scope !== "model"));
  if (!rule || mode === "observe") return;
  throw new InputError(
    `Hooks cannot hold a result back, so they cannot honour the rule ${rule.id} in ${path}. Take it out, or use killcord run or killcord mcp instead of hooks.`,
  );
}

/** Where the client started. The event's own folder is the model's choice. */
const projectFolder = ({ client, env }: HookRequest) =>
  resolve((client.projectVariable && env[client.projectVariable]) || ".");

async function answerUnder(policy: Policy, request: HookRequest): Promise<Answer> {
  const { client, event, env } = request;
  const asked: Objection[] = [];
  const asks = event.kind === "call" && client.asks(event.mode) && !env.KILLCORD_UNATTENDED;
  const observer = new RunExporters({ env, warn() {}, handOver: () => handOver(policy, env) });
  const gate = await openGate({
    policy: asks && policy.mode === "enforce" ? withClientReviews(policy, asked) : policy,
    env,
    observer,
  });
  try {
    if (env.KILLCORD_GATEWAY) {
      const { announce } = await import("../announce.js");
      const call = event.kind === "call" ? event.asked : undefined;
      await announce(env, { policy: policy.version, session: event.session, client: client.id, call });
    }
    const run = await gate.startRun({
      door: "hooks",
      // A session that is resumed under another supervisor is that one's child.
      id: idOf([client.id, policy.agent, event.session, env.KILLCORD_RUN]),
      thread: event.session,
      lease: LEASE_MS,
      details: { client: client.id, project: projectFolder(request) },
      signal: request.signal,
    });
    const folder = request.snapshot ? projectFolder(request) : undefined;
    return await withSnapshots(run, { ...request, folder }, async () => {
      if (event.kind === "end") {
        await run.end("completed");
        return { kind: "pass" };
      }
      try {
        if (event.kind === "prompt") return await answerPrompt(run, event, env);
        if (event.kind === "result") return await settleCall(run, event);
        return await admitCall(run, event, asked, request.signal);
      } finally {
        await run.leave();
      }
    });
  } finally {
    await gate.close();
  }
}

/**
 * Leaves the rules' reviews to the client's prompt. No hook is told how the person answers, so the call is admitted
 * before they are asked: latches, budgets and effects hold for it as for any other.
 */
function withClientReviews(policy: Policy, asked: Objection[]): Policy {
  const judge: Policy["judge"] = (subject) => {
    const decision = policy.judge(subject);
    if (decision.kind !== "review") return decision;
    asked.push(decision);
    return { kind: "allow", rule: decision.rule };
  };
  return { ...policy, judge };
}

async function answerPrompt(run: Run, { words }: EventOf<"prompt">, env: NodeJS.ProcessEnv): Promise<Answer> {
  if (run.halted) throw run.halted;
  if (words !== undefined) await run.hear([words], { fresh: true });
  // Hooks see no model call, and live for a moment each.
  const unseen = [...(env.KILLCORD_GATEWAY ? [] : ["usd", "tokens"]), ...(env.KILLCORD_RUN ? [] : ["time"])];
  const unmeasured = run.policy.budgets.find(({ terms }) => unseen.includes(terms.measure))?.terms.measure;
  const { path } = run.policy;
  const warnings = [
    unmeasured &&
      `killcord: hooks cannot measure the policy's ${unmeasured} budget. Start the agent with: killcord run --`,
    path && !existsSync(path) && `killcord: ${path} is gone. Its last rules apply until it is back.`,
  ];
  return { kind: "pass", warning: warnings.filter(Boolean).join("\n") || undefined };
}

async function admitCall(run: Run, event: EventOf<"call">, asked: Objection[], signal: AbortSignal): Promise<Answer> {
  const admission = await begin(run, event.action, { reviews: "return", deadline: signal });
  switch (admission.kind) {
    case "allow": {
      const question = asked.at(-1);
      if (!question) return { kind: "pass", notes: run.notes() };
      const { rule, reason } = question;
      await run.note("ask", { tool: event.action.name, action: admission.ticket.id, rule, reason });
      return { kind: "ask", reason: `killcord: ${reason}` };
    }
    case "review":
      return refusal(run, reviewText(admission));
    case "repeat": {
      const result = stringifyJson(admission.result)?.slice(0, RESULT_CHARACTERS);
      return refusal(run, result ? `${admission.note}\nIts result was: ${result}` : admission.note);
    }
    case "deny":
      // A hook cannot wait out a long pause, and a mere refusal would have the model try something else.
      if (run.status.latch?.level === "pause") return { kind: "halt", reason: admission.error.message };
      return refusal(run, admission.error.message);
  }
}

function refusal(run: Run, reason: string): Answer {
  return { kind: "refuse", reason: [reason, ...run.notes()].join("\n") };
}

async function settleCall(run: Run, { action, outcome }: EventOf<"result">): Promise<Answer> {
  await finish(run, run.ticketFor(action), outcome);
  if (run.halted) throw run.halted;
  return { kind: "pass", notes: run.notes() };
}
