import type { Evaluated, Subject } from "../policy.js";
import { compile } from "./compile.js";
import { expecting } from "./operators.js";
import { parseTree, type Tree } from "./tree.js";
import { Broken, CheckFailed, type Compiled, type Kind } from "./values.js";

/** An expression that has been parsed and checked, as plain data. */
export interface Expression {
  readonly source: string;
  readonly tree: Tree;
  /** The kinds of value that it may give. */
  readonly gives: readonly Kind[];
  /** The variables and functions that it names. */
  readonly uses: readonly string[];
}

/** Throws `BadExpression`. */
export function readExpression(source: string, gives: readonly Kind[]): Expression {
  const tree = parseTree(source);
  const uses = new Set<string>();
  expecting(compile(tree, { bound: [], uses }), gives);
  return {
    source: source.trim().replace(/\s+/g, (gap) => (gap.includes("\n") ? " " : gap)),
    tree,
    gives,
    uses: [...uses],
  };
}

/** A policy's folder. One that has no file takes the agent's, which is `started` if the agent is this process. */
export type Base = string | { readonly started: string };

function baseOf(folder: Base | undefined, { cwd, disk }: Subject): string {
  return typeof folder === "object" ? (disk?.folder ?? folder.started) : (folder ?? cwd);
}

/**
 * A function that gives the expression's value, or `Broken` if the action's data does not fit it. It throws when a
 * check fails. `folder` is where the expression's relative folders start, if not in the action's own.
 */
export function evaluator({ tree, gives }: Expression, folder?: Base): (subject: Subject) => unknown {
  let run: Compiled["run"] | undefined;
  return (subject) => {
    run ??= expecting(compile(tree, { bound: [] }), gives);
    try {
      return run({ subject, folder: baseOf(folder, subject), bound: [], turns: 0 });
    } catch (error) {
      if (error instanceof Broken) return error;
      throw error;
    }
  };
}

/** Why a check failed, without the error's own words, which may quote an argument. */
export function failureOf(error: unknown): string {
  if (error instanceof CheckFailed) return error.message;
  return `a check failed with ${error instanceof Error ? ((error as NodeJS.ErrnoException).code ?? error.name) : "a throw"}`;
}

/** As `evaluator`, for the callers to whom broken data and a failed check are the same. It never throws. */
export function valuer<T>(expression: Expression, folder?: Base): (subject: Subject) => Evaluated<T> {
  const evaluate = evaluator(expression, folder);
  return (subject) => {
    try {
      const value = evaluate(subject);
      return value instanceof Broken ? { invalid: value.reason } : { value: value as T };
    } catch (error) {
      return { invalid: failureOf(error) };
    }
  };
}
