import { HOOK_VARIABLES } from "../../doors/hooks/clients.js";
import { runHook } from "../../doors/hooks/hook.js";
import { defineCommand } from "../command.js";

export default defineCommand({
  usage: "hook CLIENT [--policy F | --global] [--deadline D] [--no-snapshot]",
  about:
    "Answers one event of a coding agent, from stdin to stdout. `killcord init --for CLIENT` sets the agent to call it.",
  options: {
    policy: {
      type: "string",
      value: "F",
      about: "The policy. Default: the nearest killcord.yaml in or above the project",
    },
    global: { type: "boolean", about: "Use your own policy in a project that has no hooks of its own" },
    deadline: {
      type: "string",
      value: "D",
      about: "Refuse the call after this long. Keep it below the hook's timeout. Default: 45s",
    },
    "no-snapshot": { type: "boolean", about: "Do not save the project at each step, so there is no rollback" },
  },
  arity: [1, 1],
  async run({ values, positionals: [client = ""] }) {
    const crashed = new Promise<never>((_, reject) => process.on("uncaughtException", reject));
    crashed.catch(() => {});
    // Gemini CLI's settings pass a variable that is not set as an empty one.
    for (const name of HOOK_VARIABLES) if (process.env[name] === "") delete process.env[name];
    const options = { ...values, client, snapshot: !values["no-snapshot"], env: process.env };
    const { code, stdout, stderr } = await runHook(process.stdin, options, crashed);
    if (stdout) await new Promise((resolve) => process.stdout.write(stdout, resolve));
    if (stderr) await new Promise((resolve) => process.stderr.write(stderr, resolve));
    return code;
  },
});
