// The time that the gate adds to a Python tool call, through a private killcord with its ledger in a file: a rule with
// a condition, a budget and loop detection. Beside it is the same call in TypeScript, which crosses no process.
import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { Killcord } from "../dist/index.js";
import { needsPython, PYTHON, pythonEnv } from "../test/support/python.js";
import { median, percentile, race } from "./timing.js";

const policy = {
  agent: "support",
  rules: [{ allow: "issue_refund", when: "args.cents > 0 && args.cents <= 50000" }],
  budgets: [{ tools: "issue_refund", sum: "args.cents", limit: 1e12, per: "agent" }],
};

export default async function bench({ home }) {
  const { skip } = needsPython();
  if (skip) return [{ what: "added to a Python tool call", figure: `not run: ${skip}` }];
  const script = fileURLToPath(new URL("python/calls.py", import.meta.url));
  const { bare, ...guarded } = JSON.parse(execFileSync(PYTHON, [script], { cwd: home, env: pythonEnv(process.env) }));

  const cord = await Killcord.open({ policy });
  const { typescript } = await cord.run((run) =>
    race({
      typescript: (turn) => run.tool("issue_refund", { order: `A-${turn}`, cents: 100 }, () => `Refunded A-${turn}.`),
    }),
  );
  await cord.close();

  const ms = (microseconds) => `${(microseconds / 1000).toFixed(2)} ms`;
  return Object.entries(guarded).map(([kind, times]) => {
    const added = median(times) - median(bare);
    return {
      what: `added to a Python tool call, ${kind}`,
      figure: `${ms(added)} (p99 ${ms(percentile(times, 0.99))})`,
      peer: `in TypeScript: ${ms(typescript)}`,
      aim: "under 1 ms",
      met: added < 1000,
    };
  });
}
