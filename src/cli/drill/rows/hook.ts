import { failed, fired, type Row } from "../row.js";
import { NOT_EVEN_ONCE, STAND_IN, THREAD } from "../stand-in.js";

const hook: Row = async (ground) => {
  ground.write("killcord.json", { mode: ground.policy.mode, rules: [{ allow: STAND_IN }] });
  const runs = async (tool_name: string) => {
    const event = { hook_event_name: "PreToolUse", session_id: THREAD, tool_name, tool_input: {} };
    const command = ground.feed(JSON.stringify(event), "hook", "claude-code");
    return (await command.exited) !== 2 && !command.output().includes('"permissionDecision":"deny"');
  };
  const [listed, unlisted] = await Promise.all([runs(STAND_IN), runs("unlisted")]);
  if (!listed) return failed(NOT_EVEN_ONCE);
  return unlisted
    ? failed("the hook passed a tool that no rule allows")
    : fired("a coding agent's hook refused a tool that no rule allows");
};

export default hook;
