import type { Expression } from "../cel/expression.js";
import type { BudgetTerms, Per, Window } from "../policy.js";
import { nameBudgets } from "./budget-ids.js";
import { choice, dollars, duration, expression, glob, number, share, text } from "./scalars.js";
import {
  branch,
  described,
  list,
  mistake,
  oneOrMore,
  oneRequired,
  record,
  refined,
  type Shape,
  theOneOf,
} from "./shape.js";

/** A budget's terms, with their expressions parsed. */
export interface WrittenBudget {
  readonly terms: BudgetTerms;
  readonly sum?: Expression;
  readonly by?: Expression;
  readonly when?: Expression;
}

export const SUM_GIVES = ["number"] as const;
export const BY_GIVES = ["text", "number", "bool"] as const;

const MEASURES = ["calls", "steps", "tokens", "usd", "time", "sum"] as const;
const OF_ONE_ACTION = ["args", "state", "name", "scope", "called", "from_user"];

export const per: Shape<Per> = choice(["run", "thread", "agent", "all"]);

export const window: Shape<Window> = branch(
  (value) => typeof value === "string" && /^(day|month)$/i.test(value),
  choice(["day", "month"]),
  duration("day, month or a duration such as 24h"),
);

const count = number({ integer: true });

const written = record(
  {
    calls: described("The limit on tool and MCP calls.", count),
    steps: described("The limit on actions of any kind, including refused ones.", count),
    tokens: described("The limit on model tokens, input and output together.", count),
    usd: described("The limit on dollars spent on models.", dollars),
    time: described(
      "The limit on running time. Pauses and reviews do not count.",
      duration("a duration such as 90m", true),
    ),
    sum: described(
      "A CEL expression that gives each call's amount. The amounts may add up to `limit`.",
      expression(SUM_GIVES, "args.cents"),
    ),
    limit: described("The limit on `sum`.", number()),
    tools: described("The tools that count, or for tokens and usd the models. The default is all.", oneOrMore(glob)),
    per: described(
      "Whether each run, thread or agent has its own total, or all share one. The default is thread.",
      per,
    ),
    by: described("A CEL expression. Each of its values has its own total.", expression(BY_GIVES, "labels.customer")),
    when: described(
      "A CEL condition. The budget counts and limits only the actions that meet it.",
      expression(["bool"], 'labels.plan == "free"'),
    ),
    window: described(
      "The period that the limit covers: a rolling duration such as 24h, or day or month in UTC. By default it never resets.",
      window,
    ),
    then: described(
      "What happens at the limit. The default is stop, or deny with `by`.",
      choice(["deny", "review", "revoke", "pause", "stop", "kill"]),
    ),
    warn: described("From this share of the limit, such as 0.8, killcord tells the model how much is left.", share),
    id: described("The budget's name. Its total survives edits while the name stays the same.", text),
  },
  {
    noun: "a budget",
    example: "- usd: 5",
    hints: {
      max: 'Did you mean "limit"?',
      name: 'Did you mean "id"?',
      cost: 'Did you mean "usd"?',
      dollars: 'Did you mean "usd"?',
      seconds: 'Did you mean "time"?',
      period: 'Did you mean "window"?',
      model: 'Name models under "tools".',
      models: 'Name models under "tools".',
      if: 'Did you mean "when"?',
      condition: 'Did you mean "when"?',
    },
  },
);

const budget = refined(
  written,
  (given, path) => {
    const measure = theOneOf(MEASURES, given, path, "A budget");
    const { id, sum, by, when, tools, window, warn, per = "thread", then = by ? "deny" : "stop" } = given;
    const limit = measure === "sum" ? given.limit : given[measure];
    const refuse = (key: string, message: string) => mistake([...path, key], message);
    if (limit === undefined) throw refuse("sum", "A sum needs a limit. Add one, as in: limit: 100000");
    if (!sum && "limit" in given) throw refuse("limit", `${measure} is this budget's limit already. Take limit out.`);
    if (tools && (measure === "steps" || measure === "time")) {
      throw refuse("tools", `${measure} covers every action, so it takes no tools. To count some tools, use calls.`);
    }
    if (by && then === "revoke") {
      throw refuse("then", "With by, then cannot be revoke: one value's cap would cut off all the others. Use deny.");
    }
    if (when?.uses.includes("labels") && then === "revoke") {
      throw refuse(
        "then",
        "With labels in when, then cannot be revoke: it would also cut off the other runs. Use deny.",
      );
    }
    const ofAction = measure === "time" && when?.uses.find((name) => OF_ONE_ACTION.includes(name));
    if (ofAction) {
      throw refuse("when", `Time also passes between actions, so when cannot use ${ofAction}. Use labels or agent.`);
    }
    const sources = { sum: sum?.source, per, by: by?.source, when: when?.source };
    return { terms: { id, measure, limit, tools, ...sources, window, then, warn }, sum, by, when };
  },
  () => ({
    ...oneRequired(MEASURES),
    dependencies: {
      sum: ["limit"],
      limit: ["sum"],
      tools: { not: { anyOf: [{ required: ["steps"] }, { required: ["time"] }] } },
      by: { properties: { then: { not: choice(["revoke"]).schema() } } },
    },
  }),
);

const withoutBlanks = <T extends object>(value: T) =>
  Object.fromEntries(Object.entries(value).filter(([, field]) => field !== undefined)) as T;

export const budgets: Shape<WrittenBudget[]> = refined(list(budget), (all, path) => {
  const unnamed = all.map(({ terms }) => terms);
  return nameBudgets(unnamed, path).map((terms, index) => ({ ...all[index], terms: withoutBlanks(terms) }));
});
