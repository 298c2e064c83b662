// `killcord policy test`.
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { InputError, messageOf } from "../../errors.js";
import { momentOf } from "../../operations/durations.js";
import { casesBeside, readCases, runCases } from "../../operations/policies/cases.js";
import { policyFile } from "../../operations/policies/file.js";
import { MAX_RUNS, tryHistory } from "../../operations/policies/history.js";
import { pointOf } from "../../operations/policies/publishing.js";
import { asPublished } from "../../operations/policies/trial.js";
import type { CheckContext } from "../../policy/async-checks.js";
import { listPredicates, type Predicates } from "../../policy/checks/predicates.js";
import type { CompiledPolicy } from "../../policy/compiled.js";
import { readPolicyFile } from "../../policy/file.js";
import { loadPolicy } from "../../policy/load.js";
import { printable } from "../../text/printable.js";
import { EXIT } from "../command.js";
import { withLedger } from "../operator-options.js";
import { print, printJson, tell } from "../output.js";
import { table } from "../table.js";
import { count, timestamp } from "../views/format.js";
import { briefly } from "../views/review.js";
import { type Flags, wholeNumber } from "./flags.js";

async function predicatesIn(file: string | undefined): Promise<Predicates | undefined> {
  if (file === undefined) return undefined;
  const exported = await import(pathToFileURL(resolve(file)).href).catch((error: unknown) => {
    throw new InputError(printable(`Cannot load ${file}: ${messageOf(error)}`));
  });
  const predicates = exported.predicates ?? exported.default;
  if (listPredicates(predicates).length === 0) throw new InputError(`${printable(file)} must export predicates.`);
  return predicates;
}

const said = ({ decision, rule }: { decision: string; rule?: string }) => `${decision}${rule ? ` by ${rule}` : ""}`;

async function testCases(policy: CompiledPolicy, file: string, flags: Flags, context: CheckContext): Promise<number> {
  const results = await runCases(policy, readCases(flags.cases ?? casesBeside(file)), context, flags.name);
  const failed = results.filter(({ passed }) => !passed);
  if (flags.json) printJson(results);
  else {
    for (const { id, expected, got } of failed) {
      print(
        printable(`FAILED ${id}: expected ${said(expected)}, got ${said(got)}.${got.reason ? ` ${got.reason}` : ""}`),
      );
    }
    print(`${results.length - failed.length} of ${count(results.length, "case")} passed.`);
  }
  return failed.length > 0 ? EXIT.failed : EXIT.fine;
}

async function testHistory(policy: CompiledPolicy, flags: Flags, context: CheckContext): Promise<void> {
  const point = pointOf(flags.for, flags.node) ?? (flags.name === undefined ? { agent: policy.agent } : {});
  const span = { since: momentOf("--since", flags.since), runs: wholeNumber("runs", flags.runs, 1) };
  if (span.runs !== undefined && span.runs > MAX_RUNS) throw new InputError(`--runs can be ${MAX_RUNS} at most.`);
  const history = await withLedger((ledger) =>
    tryHistory(ledger, policy, { name: flags.name, ...point, ...span }, context),
  );
  if (flags.json) return printJson(history);
  const { runs, actions, reasons, changed, changes, complete } = history;
  const rows = changes.map((it) => {
    const action = it.on ? `result of ${it.name}` : it.name;
    return [timestamp(it.at), it.run, action, it.was, it.now, it.rule, briefly(it.args)];
  });
  if (rows.length > 0) print(`${table(rows, ["WHEN", "RUN", "ACTION", "WAS", "WOULD BE", "RULE", "ARGUMENTS"])}\n`);
  const whose = point.agent === undefined ? "" : ` of ${printable(point.agent)}`;
  print(`It would have changed ${changed} of ${count(actions, "action")} in ${count(runs, "run")}${whose}.`);
  for (const { actions, reason } of reasons) print(printable(`${actions} could not be judged. ${reason}`));
  if (!complete) tell("It stopped early. Narrow it with --since or --runs.");
}

export async function test(given: string | undefined, flags: Flags) {
  const stray = (flags.history ? (["cases"] as const) : (["since", "runs", "for", "node"] as const)).find(
    (key) => flags[key],
  );
  if (stray) throw new InputError(`--${stray} goes ${flags.history ? "without" : "with"} --history.`);
  const file = policyFile(given);
  const policy = flags.name === undefined ? loadPolicy(file) : asPublished(readPolicyFile(file), flags.name, file);
  const context = { predicates: await predicatesIn(flags.predicates), env: process.env };
  return flags.history ? testHistory(policy, flags, context) : testCases(policy, file, flags, context);
}
