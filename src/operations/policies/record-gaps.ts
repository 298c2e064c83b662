// Why a rule cannot be tried on a past call: what it reads, and the record does not hold.
import type { Content } from "../../ledger/entities.js";
import type { TimelineStep } from "../../ledger/traces.js";
import type { Tree } from "../../policy/cel/tree.js";
import type { Rule } from "../../policy/format/rules.js";
import { isRecord } from "../../text/record.js";

/** A variable and the fields below it, such as `["args", "order", "id"]`. */
type FieldPath = readonly string[];

function pathOf(tree: Tree): FieldPath | undefined {
  if (tree.op === "id") return [tree.name];
  if (tree.op !== "get" || tree.key.op !== "value" || typeof tree.key.value !== "string") return undefined;
  const above = pathOf(tree.of);
  return above && [...above, tree.key.value];
}

function pathsIn(tree: Tree): FieldPath[] {
  const path = pathOf(tree);
  if (path) return [path];
  const parts = Object.values(tree).flat(2) as unknown[];
  return parts.flatMap((part) => (isRecord(part) ? pathsIn(part as Tree) : []));
}

/** What a rule's code, judge or mask is given, once its condition holds. */
function pathsPastCondition({ kind, check, on }: Rule, input: string): FieldPath[] {
  if (check?.type === "judge") return check.about ? pathsIn(check.about.tree) : [[on ?? input]];
  if (check) return on ? [[input], [on]] : [[input]];
  return kind === "mask" ? [["result"]] : [];
}

function gapAt([variable = "", ...keys]: FieldPath, content: Content | undefined): string | undefined {
  const { mark = "disabled", value, fields } = content ?? {};
  const path = keys.join(".");
  const field = [variable, ...keys].join(".");
  if (mark === "disabled" || fields?.every((kept) => path !== kept && !path.startsWith(`${kept}.`))) {
    return `reads ${field}, which the agent's policy did not capture. Add ${field} to capture in that policy.`;
  }
  // A capture of some fields is "missing" when the call had none of them.
  if (mark === "captured" || (mark === "missing" && fields)) return undefined;
  if (mark === "missing") return `reads ${field}, which was empty or has been pruned from the log.`;
  // Only text is ever cut or rewritten.
  const found = keys.reduce((part, key) => (isRecord(part) ? part[key] : undefined), value);
  if (["number", "bigint", "boolean"].includes(typeof found)) return undefined;
  const loss = mark === "truncated" ? "was too long to be captured whole" : "was captured with its secrets taken out";
  return `reads ${field}, which ${loss}.`;
}

/** The end of a sentence about the rule, or `undefined` if the record has all that it reads. */
export function recordGap(rule: Rule, step: TimelineStep, pastCondition: boolean): string | undefined {
  const uses = [rule.when, pastCondition && rule.check?.type === "judge" ? rule.check.about : undefined].flatMap(
    (expression) => expression?.uses ?? [],
  );
  if (uses.includes("from_user")) return "uses from_user(), and the log does not keep what users said.";
  if (uses.includes("risky")) return "uses risky(), which looks at the agent's files as they were at the time.";
  const input = step.kind === "node" ? "state" : "args";
  const paths = [
    ...(rule.when ? pathsIn(rule.when.tree) : []),
    ...(pastCondition ? pathsPastCondition(rule, input) : []),
  ];
  for (const path of paths.filter(([variable]) => variable === input || variable === "result")) {
    if (step.kind === "model") return "reads a model's prompt or answer, which the log keeps in another form.";
    const gap = gapAt(path, path[0] === "result" ? step.output : step.input);
    if (gap) return gap;
  }
  return undefined;
}
