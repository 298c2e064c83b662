import { ROWS, type RowReport, tryRow } from "../../drill/drill.js";
import { InputError } from "../../errors.js";
import { holesIn } from "../../policy/holes.js";
import { loadPolicy } from "../../policy/load.js";
import { policyWarnings } from "../../policy/warnings.js";
import { printable } from "../../text/printable.js";
import { defineCommand, EXIT } from "../command.js";
import { paint, print, printJson, tell } from "../output.js";
import { count } from "../views/format.js";

const COLOURS = { fired: "green", missing: "red", failed: "red", skipped: "yellow" } as const;

function line({ id, result, ms, detail }: RowReport): string {
  const word = (COLOURS[result] === "red" ? result.toUpperCase() : result).padEnd(8);
  return `${id.padEnd(11)}${paint(COLOURS[result], word)}${`${ms} ms`.padStart(8)}  ${printable(detail)}`;
}

export default defineCommand({
  usage: "drill [ROW…] [--policy F]",
  about: `The drill tries each protection with your policy, on a temporary ledger, with fake tools. None of your tools runs.
It exits with 1 if a protection is missing or fails. A row that you name cannot be skipped.
${`Rows: ${ROWS.join(", ")}.`.replace(/(.{80,}?) /g, "$1\n")}`,
  options: {
    policy: { type: "string", value: "F", about: "The policy. Default: ./killcord.yaml" },
    json: { type: "boolean", about: "Print JSON" },
  },
  arity: [0, Infinity],
  async run({ values, positionals }) {
    const stray = positionals.find((name) => !ROWS.includes(name));
    if (stray !== undefined) throw new InputError(`There is no row "${printable(stray)}". Rows: ${ROWS.join(", ")}.`);
    const policy = loadPolicy(values.policy);
    tell(
      `Drilling ${printable(policy.path ?? "the policy")} for agent ${printable(policy.agent)}, on a scratch ledger.\n`,
    );
    const rows: RowReport[] = [];
    for (const id of positionals.length > 0 ? new Set(positionals) : ROWS) {
      const tried = await tryRow(id, policy);
      rows.push(tried);
      if (!values.json) print(line(tried));
    }
    const warnings = policyWarnings(policy).map((detail, index) => ({ id: `doubt-${index + 1}`, detail }));
    const holes = [...holesIn(policy), ...warnings];
    const tally = (...results: string[]) => rows.filter(({ result }) => results.includes(result)).length;
    if (values.json) printJson([...rows, ...holes.map((hole) => ({ ...hole, result: "warning" }))]);
    else {
      print();
      for (const { detail } of holes) print(`${paint("yellow", "Warning:")} ${printable(detail)}`);
      print(`${tally("fired")} of ${count(rows.length, "mechanism")} fired.`);
    }
    const excused = positionals.length > 0 ? tally("fired") : tally("fired", "skipped");
    return excused === rows.length ? EXIT.fine : EXIT.failed;
  },
});
