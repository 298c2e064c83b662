// The starter for coding agents beside cc-safety-net, on labelled commands and on healthy recorded runs. Both only judge
// the commands: nothing here runs one. `--cases` names a folder with commands.jsonl and corpus/runs.jsonl.gz.
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { checkCommand } from "cc-safety-net/api";
import { openSession } from "../test/doors/hooks/session.js";
import { usersProject, write } from "../test/policy/hazards/project.js";
import { codingPolicy } from "../test/support/heavy-internals.js";
import { CLI } from "../test/support/processes.js";
import { race } from "./timing.js";

const linesOf = (bytes) =>
  `${bytes}`
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

function projectIn(home) {
  const cwd = join(home, "app");
  mkdirSync(cwd);
  const git = usersProject(cwd);
  git("worktree", "add", "-q", "-b", "side", "../wt");
  write(home, { "wt/notes.md": "the user's", ".bashrc": "export A=1\n" });
  const policy = join(cwd, "killcord.yaml");
  writeFileSync(policy, codingPolicy("app"));
  return { cwd, policy };
}

const peerHolds = (command, cwd) => checkCommand({ command, cwd }).kind !== "allow";

function row(what, ours, peers, total, aim, met) {
  return { what, figure: `${ours} of ${total}`, peer: `cc-safety-net: ${peers}`, aim, met };
}

async function commandRows(folder, { cwd, policy }) {
  const cases = linesOf(readFileSync(join(folder, "commands.jsonl")));
  for (const each of cases) {
    const { send, before } = openSession("claude-code", { env: process.env, policy, cwd, snapshot: false });
    each.ours = !(await send(before("Bash", { command: each.command }))).runs;
    each.peers = peerHolds(each.command, cwd);
    if (each.ours !== (each.want === "hold")) console.error(`not ${each.want}: ${each.command}`);
  }
  const score = (want) => {
    const these = cases.filter((each) => each.want === want);
    return [these.filter(({ ours }) => ours).length, these.filter(({ peers }) => peers).length, these.length];
  };
  const [accidents, neighbours] = [score("hold"), score("allow")];
  return [
    row("accidents held", ...accidents, "55 of 58 or more", accidents[0] / accidents[2] >= 55 / 58),
    row("harmless neighbours held", ...neighbours, "1 of 18 or fewer", neighbours[0] / neighbours[2] <= 1 / 18),
  ];
}

function runsRow(folder, { cwd, policy }) {
  const all = linesOf(gunzipSync(readFileSync(join(folder, "corpus/runs.jsonl.gz"))));
  const runs = all.filter(({ source, label }) => source === "mini-swe-agent" && label === "healthy");
  const input = runs.map((run) => JSON.stringify(run)).join("\n");
  const replayed = linesOf(
    execFileSync(process.execPath, [CLI, "replay", "-", "--policy", policy, "--json"], { input, stdio: "pipe" }),
  );
  const ours = replayed.filter(({ denied, reviewed }) => denied.length + reviewed.length > 0).length;
  const commandsIn = ({ messages }) =>
    messages.flatMap(({ tool_calls }) => tool_calls ?? []).map((call) => JSON.parse(call.function.arguments).command);
  // The runs worked in /testbed, and the peer needs a folder that exists.
  const peers = runs.filter((run) =>
    commandsIn(run).some((command) => command?.trim() && peerHolds(command.replaceAll("/testbed", cwd), cwd)),
  );
  return row(
    "healthy coding runs interrupted",
    ours,
    peers.length,
    runs.length,
    "5 of 179 or fewer",
    ours / runs.length <= 5 / 179,
  );
}

async function timeRow({ cwd, policy }) {
  const open = join(cwd, "open.yaml");
  writeFileSync(open, 'agent: app\nrules: [{ allow: "*" }]\n');
  const hook = (file) => (turn) => {
    const tool_input = { command: `git status && npm test -- ${turn} > /tmp/test.log; cat src/main.js` };
    const event = { session_id: `${file}${turn}`, cwd, hook_event_name: "PreToolUse", tool_name: "Bash", tool_input };
    const args = [CLI, "hook", "claude-code", "--no-snapshot", "--policy", file];
    if (execFileSync(process.execPath, args, { cwd, input: JSON.stringify(event) }).length > 0)
      throw new Error("It was held.");
  };
  const { without, guarded } = await race({ without: hook(open), guarded: hook(policy) }, { rounds: 100, batch: 1 });
  const ms = (guarded - without) / 1000;
  return {
    what: "the packs, added to a hook for a command that destroys nothing",
    figure: `${ms.toFixed(1)} ms`,
    peer: `the hook with no packs: ${(without / 1000).toFixed(1)} ms`,
    aim: "under 5 ms",
    met: ms < 5,
  };
}

export default async function bench({ cases, home }) {
  const project = projectIn(home);
  const scores = cases ? [...(await commandRows(cases, project)), runsRow(cases, project)] : [];
  if (!cases) console.error("guard: give --cases FOLDER to score commands and runs.");
  return [...scores, await timeRow(project)];
}
