import { findPolicyAbove } from "../../policy/file.js";
import { DiskWorkspace } from "../../policy/hazards/disk-workspace.js";
import { lossOf } from "../../policy/hazards/hazard.js";
import { inspect } from "../../policy/hazards/inspect.js";
import { callWithoutHistory } from "../../policy/holes.js";
import { loadPolicy } from "../../policy/load.js";
import { printable } from "../../text/printable.js";
import { defineCommand, EXIT } from "../command.js";
import { print, printJson } from "../output.js";

const OUTCOMES = { allow: "allows it", review: "asks first", deny: "refuses it", halt: "stops the session" };

export default defineCommand({
  usage: "explain 'COMMAND' [--policy F] [--json]",
  about: `killcord checks the command as if an agent had asked to run it in this folder.
Every file counts as your own work. The exit code is 1 if the command would need your approval.`,
  options: {
    policy: { type: "string", value: "F", about: "The policy. Default: the nearest killcord.yaml, if there is one" },
    json: { type: "boolean", about: "Print the answer as JSON" },
  },
  arity: [1, 1],
  async run({ values, positionals: [command = ""] }) {
    const cwd = process.cwd();
    const { hazards } = inspect({ name: "Bash", args: { command }, cwd }, new DiskWorkspace(cwd));
    const found = [...new Map(hazards.map((each) => [lossOf(each), each]))].map(([loss, { pack, safer }]) => ({
      pack,
      loss,
      safer,
    }));
    const file = values.policy ?? findPolicyAbove(cwd);
    const policy = file === undefined ? undefined : loadPolicy(file);
    const decision = policy?.judge(callWithoutHistory(policy, "Bash", { command }));
    const held = decision ? decision.kind !== "allow" : found.length > 0;
    if (values.json) printJson({ held, hazards: found, decision: decision ?? null });
    else {
      for (const { pack, loss, safer } of found) print(`It ${loss}. (${pack})\n  ${safer}`);
      if (found.length === 0) print("killcord found nothing that this command would destroy.");
      if (decision) {
        const why =
          decision.kind !== "allow" && !found.some(({ loss }) => decision.reason.includes(loss))
            ? ` ${decision.reason}`
            : "";
        print(
          printable(
            `The policy ${OUTCOMES[decision.kind]}${decision.rule ? `, by the rule ${decision.rule}` : ""}.${why}`,
          ),
        );
      }
    }
    return held ? EXIT.failed : EXIT.fine;
  },
});
