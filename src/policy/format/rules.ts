import { SCOPES, type Scope } from "../../decision.js";
import type { Expression } from "../cel/expression.js";
import { DETECTORS, FAMILIES } from "../scans/kinds.js";
import { type Check, code, DEFAULT_TIMEOUTS, judge, predicate } from "./checks.js";
import { namesWord, refuseRepeats, shortHash } from "./ids.js";
import { type MemorySettings, memory } from "./memory.js";
import { choice, duration, expression, glob, text } from "./scalars.js";
import {
  described,
  list,
  mistake,
  oneOrMore,
  oneRequired,
  type Path,
  record,
  refined,
  type Shape,
  theOneOf,
} from "./shape.js";

const KINDS = ["allow", "review", "deny", "halt", "mask"] as const;
const CHECKS = ["predicate", "code", "judge"] as const;
const LONGEST_TIMEOUT = 10 * 60_000;

export interface Rule {
  readonly id: string;
  readonly kind: (typeof KINDS)[number];
  /** Globs over actions' names. */
  readonly names: readonly string[];
  readonly scopes: readonly Scope[];
  readonly when?: Expression;
  readonly reason?: string;
  /** It judges what the action gave, before that is released. */
  readonly on?: "result";
  /** Asked only once `when` holds. */
  readonly check?: Check;
  /** What a `mask` rule hides. */
  readonly kinds?: readonly string[];
  readonly memory?: MemorySettings;
}

const names = oneOrMore(glob);

const written = record(
  {
    allow: described("Tools that may run, unless a stricter rule matches too.", names),
    review: described("Tools that wait until a person approves the exact call.", names),
    deny: described("Tools to refuse. The model reads the reason, and the run continues.", names),
    halt: described("Tools to refuse. A call also stops the thread until an operator resets it.", names),
    mask: described("Tools whose results have personal data and secrets hidden.", names),
    kinds: described(
      "What a mask rule hides. The default is pii and secrets.",
      oneOrMore(choice([...Object.keys(FAMILIES), ...Object.keys(DETECTORS)])),
    ),
    on: described(
      "Whether the rule checks the call or its result. A rule whose condition reads result checks the result.",
      choice(["call", "result"]),
    ),
    when: described(
      "A CEL condition. Without one, the rule always matches.",
      expression(["bool"], "args.cents <= 50000"),
    ),
    predicate: described(
      "In an allow rule: a check in your app's code, as name@version. The call runs only if it returns true.",
      predicate,
    ),
    code: described("A JavaScript function, run in an isolate. The rule matches when it returns true.", code),
    judge: described("A question for a model. The rule matches when it says yes.", judge),
    timeout: described(
      "How long the predicate, code or judge may take. The defaults are 10s, 1s and 30s.",
      duration("a duration such as 5s"),
    ),
    scope: described(
      "The kinds of action that the rule covers. The default is tool and mcp.",
      oneOrMore(choice(SCOPES)),
    ),
    memory: described("In a review rule: remember people's decisions, and reuse them for similar calls.", memory),
    id: described("The rule's name in logs and refusals.", text),
    reason: described("What the model, or the reviewer, is told.", text),
  },
  {
    noun: "a rule",
    example: "- allow: search_tickets",
    hints: {
      if: 'Did you mean "when"?',
      condition: 'Did you mean "when"?',
      unless: "Write when: '!(…)'.",
      name: 'Did you mean "id"?',
      message: 'Did you mean "reason"?',
      block: 'Did you mean "deny"?',
      ask: 'Did you mean "review"?',
      stop: 'Did you mean "halt"?',
      redact: 'Did you mean "mask"?',
      limit: "A limit belongs under budgets.",
    },
  },
);

type Given = ReturnType<typeof written.read>;

function checkOf(given: Given, kind: Rule["kind"], path: Path): Check | undefined {
  const refuse = (key: string, message: string) => mistake([...path, key], message);
  const [key, second] = CHECKS.filter((key) => key in given);
  const check = key && given[key];
  if (!check) {
    if (given.timeout)
      throw refuse("timeout", "timeout is for a predicate, code or a judge. To limit a run, use a time budget.");
    return undefined;
  }
  if (second) throw refuse(second, `A rule has both ${key} and ${second}. Give each a rule of its own.`);
  if (kind === "mask") throw refuse(key, `A mask rule takes no ${key}. Choose what it hides with kinds and when.`);
  if (key === "predicate" && kind !== "allow") {
    throw refuse(
      key,
      `A predicate's true allows, so it belongs in an allow rule. It can deny or ask for a review itself.`,
    );
  }
  const { timeout = DEFAULT_TIMEOUTS[key] } = given;
  if (timeout > LONGEST_TIMEOUT) throw refuse("timeout", "timeout must be 10m or less.");
  return { ...check, timeout };
}

function phaseOf(given: Given, kind: Rule["kind"], path: Path): Rule["on"] {
  const refuse = (key: string, message: string) => mistake([...path, key], message);
  const reads = [given.when, given.judge?.about].some((expression) => expression?.uses.includes("result"));
  if (given.on === "call" && (reads || kind === "mask")) {
    throw refuse(
      "on",
      `${reads ? "This rule reads result" : "A mask rule works on results"}, and a call has none yet. Take on out.`,
    );
  }
  if (given.on !== "result" && !reads && kind !== "mask") return undefined;
  if (kind === "allow" && !given.predicate) {
    throw refuse(
      kind,
      "A result is released unless a rule objects, so this would do nothing. Use deny, review or mask.",
    );
  }
  if (given.scope?.includes("node")) {
    throw refuse(
      "scope",
      "A node's update cannot be held back. Judge the answer with scope: model, or the next node's state.",
    );
  }
  return "result";
}

function kindsOf(given: Given, kind: Rule["kind"], path: Path): string[] | undefined {
  if (kind === "mask")
    return [...new Set((given.kinds ?? Object.keys(FAMILIES)).flatMap((word) => FAMILIES[word] ?? word))];
  if (given.kinds)
    throw mistake([...path, "kinds"], 'kinds is for a mask rule. Here, write: when: pii(args, ["card"])');
  return undefined;
}

const rule = refined(
  written,
  (given, path) => {
    const kind = theOneOf(KINDS, given, path, "A rule");
    const { id, when, reason, scope = ["tool", "mcp"] } = given;
    if (given.memory && kind !== "review" && !given.predicate) {
      throw mistake([...path, "memory"], "memory keeps the decisions of reviews, so it belongs in a review rule.");
    }
    return {
      id,
      kind,
      names: [...new Set(given[kind])],
      scopes: [...new Set(scope)],
      on: phaseOf(given, kind, path),
      check: checkOf(given, kind, path),
      kinds: kindsOf(given, kind, path),
      when,
      reason,
      memory: given.memory,
    };
  },
  () => ({
    ...oneRequired(KINDS),
    dependencies: {
      kinds: ["mask"],
      predicate: { required: ["allow"], properties: { code: false, judge: false } },
      code: { properties: { judge: false, mask: false } },
      judge: { properties: { mask: false } },
      timeout: { anyOf: CHECKS.map((key) => ({ required: [key] })) },
    },
  }),
);

type UnnamedRule = ReturnType<typeof rule.read>;

/** `deny-send_email`. Rules that would share an id are told apart by their conditions, not by their places. */
function nameRules(rules: readonly UnnamedRule[], path: Path): Rule[] {
  refuseRepeats(
    rules.map((rule) => rule.id),
    path,
    (id) => `Two rules have the id "${id}". Give each its own.`,
  );
  const plainId = (rule: UnnamedRule) => {
    const scope = rule.scopes.includes("tool") ? "" : `${rule.scopes.join("+")}-`;
    return (
      rule.id ?? `${rule.kind}-${scope}${rule.on && rule.kind !== "mask" ? "result-" : ""}${namesWord(rule.names)}`
    );
  };
  const counts = new Map<string, number>();
  for (const id of rules.map(plainId)) counts.set(id, (counts.get(id) ?? 0) + 1);
  return rules.map((rule) => {
    const id = plainId(rule);
    const shared = rule.id === undefined && counts.get(id) !== 1;
    const test = [rule.when?.source, rule.check && JSON.stringify(rule.check), rule.kinds].join("");
    return { ...rule, id: shared && test ? `${id}-${shortHash(test)}` : id };
  });
}

export const rules: Shape<Rule[]> = refined(list(rule), nameRules);
