// A hook's whole process, as `init` sets it and with the starter policy, beside a Node process that does nothing.

import { spawnSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { installHooks } from "../test/support/heavy-internals.js";
import { CLI } from "../test/support/processes.js";
import { race } from "./timing.js";

export default async function bench({ home }) {
  const cwd = join(home, "project");
  mkdirSync(cwd);
  installHooks({ client: "claude-code", folder: cwd });

  function node(args, input, expected = /^$/) {
    const { status, stdout, stderr } = spawnSync(process.execPath, args, { cwd, input, encoding: "utf8" });
    if (status !== 0 || !expected.test(stdout)) throw new Error(`Unexpected answer: ${stdout}${stderr}`);
  }
  function hook(event, turn, command, expected, ...more) {
    // Ten calls to a session, so that no loop is found in them.
    const call = { tool_name: "Bash", tool_input: { command }, tool_use_id: `${command}-${turn}` };
    const body = {
      session_id: `s${Math.floor(turn / 10)}`,
      cwd,
      hook_event_name: event,
      ...call,
      tool_response: command,
    };
    const flags = event === "PreToolUse" ? ["--deadline", "10m"] : [];
    node([CLI, "hook", "claude-code", ...flags, ...more], JSON.stringify(body), expected);
  }
  const word = (turn) => [...`${turn * 7919 + 104729}`].map((digit) => "bcdfghjklm"[digit]).join("a");
  const { bare, floor, ...hooks } = await race(
    {
      bare: () => node(["-e", "0"], ""),
      floor: () => node([fileURLToPath(new URL("hook/floor.cjs", import.meta.url)), join(home, "floor.db")], "{}"),
      "before an allowed command": (turn) => hook("PreToolUse", turn, `git status && npm test -- ${word(turn)}`),
      "before one, with --no-snapshot": (turn) =>
        hook("PreToolUse", turn, `npm test -- ${word(turn)}`, undefined, "--no-snapshot"),
      "after it": (turn) => hook("PostToolUse", turn, `git status && npm test -- ${word(turn)}`),
      "before a destructive command": (turn) => hook("PreToolUse", turn, `rm -rf ~/${word(turn)}`, /"ask"/),
    },
    { rounds: 40, batch: 1 },
  );
  const ms = (microseconds) => `${(microseconds / 1000).toFixed(0)} ms`;
  return Object.entries(hooks).map(([when, time]) => ({
    what: `hook process, ${when}`,
    figure: `${ms(time)} (${(time / bare).toFixed(2)}×)`,
    peer: `node -e 0: ${ms(bare)}; stdin, a hash and one SQLite commit: ${ms(floor)} (${(floor / bare).toFixed(2)}×)`,
    aim: "within 2×",
    met: time <= 2 * bare,
  }));
}
