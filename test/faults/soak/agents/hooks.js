// A coding agent's side of the hooks, with a process for each event. As in Claude Code, a hook that crashes blocks nothing.

import { spawnSync } from "node:child_process";
import { CLI } from "../../../support/processes.js";

export default async function play(job) {
  function allows(hook_event_name, fields) {
    const input = JSON.stringify({ session_id: job.thread, cwd: process.cwd(), hook_event_name, ...fields });
    const { status, stdout } = spawnSync(process.execPath, [CLI, "hook", "claude-code", "--policy", job.policy], {
      input,
      encoding: "utf8",
      env: { ...process.env, KILLCORD_UNATTENDED: "1" },
    });
    if (status !== 0) return status !== 2;
    const reply = JSON.parse(stdout || "{}");
    return reply.continue !== false && reply.hookSpecificOutput?.permissionDecision === undefined;
  }
  for (let [call] = await job.next(1); call; [call] = await job.next(1)) {
    const fields = { tool_name: call.name, tool_input: call.args, tool_use_id: call.call };
    if (allows("PreToolUse", fields)) allows("PostToolUse", { ...fields, tool_response: await job.perform(call.args) });
  }
  allows("SessionEnd", { reason: "other" });
}
