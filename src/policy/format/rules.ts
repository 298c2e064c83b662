import type { Scope } from "../../decision.js";
import type { Expression } from "../cel/expression.js";
import { nameRules } from "./ids.js";
import { choice, expression, glob, text } from "./scalars.js";
import { described, list, oneOrMore, oneRequired, record, refined, type Shape, theOneOf } from "./shape.js";

const KINDS = ["allow", "review", "deny", "halt"] as const;

export interface Rule {
  readonly id: string;
  readonly kind: (typeof KINDS)[number];
  /** Globs over actions' names. */
  readonly names: readonly string[];
  readonly scopes: readonly Scope[];
  readonly when?: Expression;
  readonly reason?: string;
}

const names = oneOrMore(glob);

const written = record(
  {
    allow: described("Let these run, unless a stricter rule matches too.", names),
    review: described("Hold these until a person approves the exact call.", names),
    deny: described("Refuse these. The model reads why, and the run goes on.", names),
    halt: described("Refuse these and stop the thread until an operator resets it.", names),
    when: described(
      "A CEL condition. Without one, the rule always matches.",
      expression(["bool"], "args.cents <= 50000"),
    ),
    scope: described(
      "The kinds of action that the rule covers. The default is tool and mcp.",
      oneOrMore(choice(["tool", "mcp", "model", "node", "rag"])),
    ),
    id: described("The rule's name in logs and refusals.", text),
    reason: described("What the model, or the reviewer, is told.", text),
  },
  {
    noun: "a rule",
    example: "- allow: search_tickets",
    notBuilt: ["code", "judge"],
    hints: {
      if: 'Did you mean "when"?',
      condition: 'Did you mean "when"?',
      unless: "Write when: '!(…)'.",
      name: 'Did you mean "id"?',
      message: 'Did you mean "reason"?',
      block: 'Did you mean "deny"?',
      ask: 'Did you mean "review"?',
      stop: 'Did you mean "halt"?',
      limit: "A limit belongs under budgets.",
    },
  },
);

const rule = refined(
  written,
  (given, path) => {
    const kind = theOneOf(KINDS, given, path, "A rule");
    const { id, when, reason, scope = ["tool", "mcp"] } = given;
    return { id, kind, names: [...new Set(given[kind])], scopes: [...new Set(scope)], when, reason };
  },
  () => oneRequired(KINDS),
);

export const rules: Shape<Rule[]> = refined(list(rule), nameRules);
