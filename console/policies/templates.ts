// The wizard's forms. Each writes one rule or budget from its values, and reads its values back from one.
import { PACKS } from "../../src/policy/hazards/hazard.js";
import { formatAmount, parseAmount, ungrouped } from "../../src/text/amount.js";
import { parseJson } from "../../src/text/json.js";
import type { Option } from "../parts/field.js";

export type Values = Readonly<Record<string, string>>;
export type Entry = Readonly<Record<string, unknown>>;

export interface Input {
  readonly name: string;
  readonly label: string;
  readonly hint?: string;
  readonly options?: readonly Option[];
  readonly lines?: number;
  shown?(values: Values): boolean;
  /** Its label and hint, where they depend on the values. */
  describe?(values: Values): Pick<Input, "label" | "hint">;
}

export interface Template {
  readonly title: string;
  readonly about: string;
  readonly list: "rules" | "budgets";
  readonly inputs: readonly Input[];
  readonly first: Values;
  /** Arguments that the first values object to. */
  readonly sample: object;
  /** Names every key that the form owns. One that is `undefined` is left out. */
  write(values: Values): Entry;
  /** A guess. It counts only if writing it gives the entry again. */
  read(entry: Entry): Partial<Values> | undefined;
}

const VERDICTS = ["deny", "review", "halt", "mask", "allow"];
const MEASURES = ["usd", "tokens", "calls", "steps", "time", "sum"];
const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?$/;

const quoted = (text = ""): string => JSON.stringify(text);
const itemsOf = (text = ""): string[] => text.split(",").flatMap((item) => item.trim() || []);
const textOf = (value: unknown): string => [value ?? []].flat().join(", ");
const digits = (text = ""): string => ungrouped(text.trim());
const scalar = (text = ""): string | number => (NUMBER.test(digits(text)) ? Number(digits(text)) : digits(text));
const parts = (pattern: RegExp, when: unknown) => pattern.exec(textOf(when))?.groups;

function oneOrMore(text: string | undefined): string | string[] | undefined {
  const items = itemsOf(text);
  return items.length > 1 ? items : items[0];
}

const tools: Input = { name: "tools", label: "Tools", hint: "Names or globs, separated by commas." };
const field: Input = {
  name: "field",
  label: "Field",
  hint: "The rule also matches a call that does not have this field.",
};
const reason: Input = { name: "reason", label: "Reason", hint: "What the model, or the reviewer, is told." };
const OUTCOMES: readonly Option[] = [
  ["deny", "Deny the call"],
  ["review", "Ask a person"],
  ["halt", "Halt the thread"],
];

type Condition = Omit<Template, "list"> & { readonly outcomes?: readonly Option[] };

/** A template for a rule, from the part that says when it matches. */
function rule({ inputs, outcomes = OUTCOMES, first, write, read, ...rest }: Condition): Template {
  const verdict = { name: "verdict", label: "Then", options: outcomes };
  return {
    ...rest,
    list: "rules",
    inputs: [tools, ...inputs, ...(outcomes.length > 1 ? [verdict] : []), reason],
    first: { verdict: "deny", ...first },
    write: (values) => ({
      ...Object.fromEntries(
        VERDICTS.map((key) => [key, key === values.verdict ? (oneOrMore(values.tools) ?? []) : undefined]),
      ),
      ...{ when: undefined, code: undefined, judge: undefined },
      ...write(values),
      reason: values.reason || undefined,
    }),
    read(entry) {
      const verdict = outcomes.map(([key = ""]) => key).find((key) => key in entry);
      const own = verdict && read(entry);
      return own ? { ...own, verdict, tools: textOf(entry[verdict]), reason: textOf(entry.reason) } : undefined;
    },
  };
}

/** A number, true or false stands for itself. So does text in double quotes, which is how to mean the text "5". */
const literal = (text = ""): string => (NUMBER.test(text) || /^(true|false|".*")$/.test(text) ? text : quoted(text));

function unliteral(source = ""): string {
  const text = String(parseJson(source));
  return literal(text) === source ? text : source;
}

function describeLimit({ measure = "", sum, limit = "" }: Values): Pick<Input, "label" | "hint"> {
  const amount = parseAmount(measure, limit);
  const shown = amount === undefined ? undefined : formatAmount(measure, amount);
  if (measure === "time") {
    const advice = "For a longer time, add a unit, as in 30m or 2h.";
    if (typeof scalar(limit) === "number") return { label: "Limit, in seconds", hint: `That is ${shown}. ${advice}` };
    return { label: "Limit, as a time", hint: shown ? `That is ${shown}.` : "Such as 90s, 30m or 2h." };
  }
  if (measure === "usd") return { label: "Limit, in dollars", hint: shown && `That is ${shown}.` };
  const unit = measure === "sum" ? `the unit of ${sum || "the sum"}` : measure;
  return { label: `Limit, in ${unit}`, hint: shown && `That is ${shown}${measure === "sum" ? "" : ` ${measure}`}.` };
}

/** A budget's keys that its form shows as they are written. */
const BUDGET_KEYS = ["when", "per", "by", "window", "then"];

export const TEMPLATES: Readonly<Record<string, Template>> = {
  field: rule({
    title: "Field",
    about: "An argument is, or is not, a value.",
    inputs: [
      field,
      {
        name: "test",
        label: "When it",
        options: [
          ["==", "is"],
          ["!=", "is not"],
        ],
      },
      { name: "value", label: "Value", hint: 'Put a number in double quotes to mean text: "5".' },
    ],
    first: {
      tools: "deploy",
      field: "args.environment",
      test: "==",
      value: "production",
      reason: "Do not deploy to production.",
    },
    sample: { environment: "production" },
    write: ({ field, test, value }) => ({ when: `${field} ${test} ${literal(value)}` }),
    read({ when }) {
      const found = parts(/^(?<field>\S+) (?<test>[=!]=) (?<value>.+)$/, when);
      return found && { ...found, value: unliteral(found.value) };
    },
  }),
  text: rule({
    title: "Text",
    about: "An argument contains a word from a list.",
    inputs: [
      field,
      {
        name: "words",
        label: "Contains any of",
        hint: "Separate the words by commas. Upper and lower case (A to Z) count as the same.",
      },
    ],
    first: {
      tools: "send_email",
      field: "args.body",
      words: "confidential, internal only",
      reason: "Do not send internal information.",
    },
    sample: { body: "This is Confidential." },
    write({ field, words = "" }) {
      const sought = itemsOf(words.replace(/[A-Z]/g, (letter) => letter.toLowerCase()));
      return {
        when: `[${sought.map((word) => quoted(word)).join(", ")}].exists(word, ${field}.lowerAscii().contains(word))`,
      };
    },
    read({ when }) {
      const found = parts(/^(?<words>\[.*\])\.exists\(word, (?<field>\S+)\.lowerAscii/, when);
      return found && { field: found.field, words: textOf(JSON.parse(found.words ?? "")) };
    },
  }),
  range: rule({
    title: "Range",
    about: "A number is outside its bounds.",
    inputs: [
      field,
      { name: "least", label: "Is below", hint: "Leave it empty for no lower bound." },
      { name: "most", label: "Or above", hint: "Leave it empty for no upper bound." },
    ],
    first: {
      tools: "issue_refund",
      field: "args.cents",
      least: "1",
      most: "50000",
      reason: "That amount is out of range.",
    },
    sample: { cents: 75_000 },
    write: ({ field, least, most }) => ({
      when: [digits(least) && `${field} < ${digits(least)}`, digits(most) && `${field} > ${digits(most)}`]
        .filter(Boolean)
        .join(" || "),
    }),
    read({ when }) {
      const [low, high] = [parts(/^(?<field>\S+) < (?<least>\S+)/, when), parts(/(?<field>\S+) > (?<most>\S+)$/, when)];
      return (low || high) && { ...low, ...high };
    },
  }),
  pattern: rule({
    title: "Pattern",
    about: "An argument matches, or does not match, a regular expression.",
    inputs: [
      field,
      {
        name: "not",
        label: "When it",
        options: [
          ["", "matches"],
          ["!", "does not match"],
        ],
      },
      { name: "pattern", label: "Pattern", hint: "In RE2's syntax. Anchor it with ^ and $." },
    ],
    first: {
      tools: "send_email",
      field: "args.to",
      not: "!",
      pattern: "^[^@]+@example[.]com$",
      reason: "Write only to our own domain.",
    },
    sample: { to: "someone@example.org" },
    write: ({ field, not, pattern }) => ({ when: `${not}${field}.matches(${quoted(pattern)})` }),
    read({ when }) {
      const found = parts(/^(?<not>!?)(?<field>\S+)\.matches\((?<pattern>".*")\)$/, when);
      return found && { ...found, pattern: JSON.parse(found.pattern ?? "") };
    },
  }),
  personal: rule({
    title: "Personal data",
    about: "The arguments or the result contain personal data or secrets.",
    outcomes: [...OUTCOMES, ["mask", "Mask it in the result instead"]],
    inputs: [
      {
        name: "kinds",
        label: "Look for",
        options: [
          ["pii", "Personal data"],
          ["secrets", "Secrets"],
          ["pii, secrets", "Both"],
        ],
      },
    ],
    first: { tools: "*", kinds: "pii", reason: "Do not pass on personal data." },
    sample: { text: "Her card is 4111 1111 1111 1111." },
    write: ({ verdict, kinds }) =>
      verdict === "mask"
        ? { kinds: oneOrMore(kinds) }
        : {
            kinds: undefined,
            when: itemsOf(kinds)
              .map((kind) => `${kind}(args)`)
              .join(" || "),
          },
    read(entry) {
      const kinds = textOf(entry.kinds ?? textOf(entry.when).match(/pii|secrets/g));
      return ["pii", "secrets", "pii, secrets"].includes(kinds) ? { kinds } : undefined;
    },
  }),
  risky: rule({
    title: "Risky command",
    about: "A command or a file edit would destroy work, or read credentials.",
    inputs: [
      { name: "packs", label: "Look for harm to", hint: `Separate them by commas. Choose from: ${PACKS.join(", ")}.` },
    ],
    first: { verdict: "review", tools: "*", packs: "files, git, databases, cloud" },
    sample: { command: "terraform destroy" },
    write: ({ packs }) => ({
      when: `risky([${itemsOf(packs)
        .map((pack) => quoted(pack))
        .join(", ")}])`,
    }),
    read({ when }) {
      const found = parts(/^risky\((?<packs>\[.*\])\)$/, when);
      return found && { packs: textOf(JSON.parse(found.packs ?? "")) };
    },
  }),
  budget: {
    title: "Budget",
    about: "A limit on dollars, tokens, calls, time or a sum.",
    list: "budgets",
    inputs: [
      {
        name: "measure",
        label: "Count",
        options: [
          ["usd", "Dollars"],
          ["tokens", "Tokens"],
          ["calls", "Tool calls"],
          ["steps", "Steps"],
          ["time", "Time"],
          ["sum", "A sum over arguments"],
        ],
      },
      { name: "sum", label: "Add up", hint: "Such as args.cents.", shown: ({ measure }) => measure === "sum" },
      { name: "limit", label: "Limit", describe: describeLimit },
      {
        ...tools,
        label: "Tools or models",
        hint: "Leave it empty for all of them.",
        shown: ({ measure }) => measure !== "steps" && measure !== "time",
      },
      {
        name: "when",
        label: "Count only when",
        hint: 'A CEL condition, such as labels.plan == "free". Leave it empty to count everything.',
      },
      { name: "per", label: "For each", options: ["run", ["", "thread"], "agent", ["all", "fleet"]] },
      { name: "by", label: "Separate totals by", hint: "Optional. With labels.customer, each customer has a total." },
      { name: "window", label: "Window", hint: "day, month, or a span such as 24h. Leave it empty for no reset." },
      {
        name: "then",
        label: "At the limit",
        options: [
          ["", "the default: stop, or deny with separate totals"],
          "deny",
          "review",
          "revoke",
          "pause",
          "stop",
          "kill",
        ],
      },
    ],
    first: { measure: "usd", sum: "args.cents", limit: "20", per: "agent", window: "day" },
    sample: {},
    write: ({ measure, sum, limit, tools, ...rest }) => ({
      ...Object.fromEntries(
        MEASURES.map((key) => [key, key !== measure ? undefined : key === "sum" ? sum : scalar(limit)]),
      ),
      limit: measure === "sum" ? scalar(limit) : undefined,
      tools: measure === "steps" || measure === "time" ? undefined : oneOrMore(tools),
      ...Object.fromEntries(BUDGET_KEYS.map((key) => [key, rest[key] || undefined])),
    }),
    read(entry) {
      const measure = MEASURES.find((key) => key in entry);
      const rest = Object.fromEntries(["sum", "tools", ...BUDGET_KEYS].map((key) => [key, textOf(entry[key])]));
      return measure ? { ...rest, measure, limit: textOf(entry[measure === "sum" ? "limit" : measure]) } : undefined;
    },
  },
  code: rule({
    title: "Code",
    about: "A JavaScript function decides, in a sandbox.",
    inputs: [{ name: "code", label: "Function", hint: "The rule matches when it returns true.", lines: 6 }],
    first: { tools: "place_order", code: "({ args }) => args.items.length > 2", reason: "That order is too large." },
    sample: { items: ["a", "b", "c"] },
    write: ({ code }) => ({ code }),
    read: ({ code }) => (typeof code === "string" ? { code } : undefined),
  }),
  judge: rule({
    title: "Model judge",
    about: "A model answers a question about the call.",
    inputs: [
      { name: "question", label: "Question", hint: "The rule matches if the model answers yes.", lines: 2 },
      {
        name: "provider",
        label: "Provider",
        hint: "Its address and key come from the agent's environment.",
        options: ["ollama", "openai", "jev"],
      },
      { name: "model", label: "Model" },
    ],
    first: {
      tools: "send_email",
      question: "Is this message rude?",
      provider: "ollama",
      model: "llama3.2",
      reason: "Be polite.",
    },
    sample: { body: "Stop wasting my time." },
    write: ({ question, provider, model }) => ({ judge: { question, provider, model } }),
    read: ({ judge }) =>
      judge ? Object.fromEntries(Object.entries(judge).map(([key, value]) => [key, textOf(value)])) : undefined,
  }),
  review: rule({
    title: "Human review",
    about: "A person approves each call before it runs.",
    outcomes: [["review", "Ask a person"]],
    inputs: [
      { name: "when", label: "Only when", hint: "A CEL condition. Leave it empty to ask every time." },
      {
        name: "memory",
        label: "Decision memory",
        options: [
          ["", "Always ask"],
          ["on", "Repeat people's rejections"],
        ],
      },
    ],
    first: {
      verdict: "review",
      tools: "issue_refund",
      when: "args.cents > 50000",
      reason: "Refunds over $500 need a person.",
    },
    sample: { cents: 75_000 },
    write: ({ when, memory }) => ({ when: when || undefined, memory: memory || undefined }),
    read: ({ when, memory }) => ({ when: textOf(when), memory: memory === "on" ? "on" : "" }),
  }),
};
