// The keys of a rule whose answers take time: `predicate`, `code` and `judge`.
import { messageOf } from "../../errors.js";
import type { Expression } from "../cel/expression.js";
import { choice, expression, number, text } from "./scalars.js";
import { described, mistake, record, refined, type Shape, wrongValue } from "./shape.js";

export interface PredicateCheck {
  readonly type: "predicate";
  readonly name: string;
  readonly version: string;
}

export interface CodeCheck {
  readonly type: "code";
  readonly source: string;
}

export interface JudgeCheck {
  readonly type: "judge";
  readonly provider: "ollama" | "openai" | "jev";
  readonly model: string;
  readonly question: string;
  /** What the model is shown, if not the whole of the arguments, the state or the result. */
  readonly about?: Expression;
  /** For Jev: the probability from which the answer is yes. */
  readonly threshold?: number;
}

/** `timeout` is in milliseconds. */
export type Check = (PredicateCheck | CodeCheck | JudgeCheck) & { readonly timeout: number };

export const DEFAULT_TIMEOUTS: Readonly<Record<Check["type"], number>> = {
  predicate: 10_000,
  code: 1000,
  judge: 30_000,
};

/** What a predicate's name, and its version, may be. */
export const PREDICATE_WORD = "[\\w.-]{1,64}";
const PREDICATE = `^(${PREDICATE_WORD})@(${PREDICATE_WORD})$`;

export const predicate: Shape<PredicateCheck> = {
  read(value, path) {
    const [, name, version] = (typeof value === "string" && new RegExp(PREDICATE).exec(value)) || [];
    if (name && version) return { type: "predicate", name, version };
    const fix = typeof value === "function" ? "Pass the function under { predicates }, and name it here." : "";
    throw wrongValue(path, value, "a name and a version, such as within_limit@1", fix);
  },
  schema: () => ({ type: "string", pattern: PREDICATE }),
};

const LONGEST_CODE = 100_000;
const CODE_EXAMPLE = "({ args }) => args.cents > 50000";

function syntaxErrorIn(script: string): string | undefined {
  try {
    // Compiled to find its mistakes, and never run here.
    new (process.getBuiltinModule("node:vm").Script)(script);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

export const code: Shape<CodeCheck> = {
  read(value, path) {
    if (typeof value === "function") {
      throw mistake(path, "code runs in an isolate, so it is text. For a function of the app's, use a predicate.");
    }
    if (typeof value !== "string" || value.length > LONGEST_CODE || !/=>|\bfunction\b/.test(value)) {
      throw wrongValue(
        path,
        value,
        `a JavaScript function of up to ${LONGEST_CODE} characters`,
        `Write: ${CODE_EXAMPLE}`,
      );
    }
    const source = value.trim().replace(/;$/, "");
    const fault = syntaxErrorIn(`(${source}\n)`);
    if (fault) throw mistake(path, `In code: ${fault}. It must be one function, such as: ${CODE_EXAMPLE}`);
    return { type: "code", source };
  },
  schema: () => ({ type: "string", maxLength: LONGEST_CODE, pattern: "=>|\\bfunction\\b", examples: [CODE_EXAMPLE] }),
};

const inTheEnvironment = "Endpoints and keys come from the environment, such as JUDGE_BASE_URL and JUDGE_API_KEY.";

export const judge: Shape<JudgeCheck> = refined(
  record(
    {
      question: described("A question with yes or no for an answer. On yes, the rule matches.", text),
      provider: described(
        "The model's provider. Use openai for any OpenAI-compatible API.",
        choice(["ollama", "openai", "jev"]),
      ),
      model: described("The model's name.", text),
      about: described(
        "A CEL expression for what the model is shown. The default is the arguments, the state or the result.",
        expression(["text", "number", "bool", "list", "map"], "args.body"),
      ),
      threshold: described(
        "With the provider jev: the lowest probability that counts as yes. The default is 0.5.",
        number({ max: 1 }),
      ),
    },
    {
      noun: "a judge",
      example: "judge: { provider: ollama, model: llama3.2, question: Is this rude? }",
      hints: {
        prompt: 'Did you mean "question"?',
        ...Object.fromEntries(["url", "base_url", "endpoint", "key", "api_key"].map((key) => [key, inTheEnvironment])),
      },
    },
  ),
  ({ question, provider, model, about, threshold }, path) => {
    if (!question || !provider || !model) throw mistake(path, "A judge needs a question, a provider and a model.");
    if (threshold !== undefined && provider !== "jev") {
      throw mistake([...path, "threshold"], `Only jev gives a probability. Take threshold out for ${provider}.`);
    }
    return {
      type: "judge",
      provider,
      model,
      question,
      about,
      threshold: provider === "jev" ? (threshold ?? 0.5) : undefined,
    };
  },
  () => ({
    required: ["question", "provider", "model"],
    dependencies: { threshold: { properties: { provider: choice(["jev"]).schema() } } },
  }),
);
