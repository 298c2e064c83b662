// The parts of a policy other than its rules and budgets.
import { DEFAULT_LOOPS, type LoopSettings, THRESHOLDS, type Threshold } from "../../loops/settings.js";
import type { Price } from "../../prices/price.js";
import type { Expression } from "../cel/expression.js";
import type { ChildLimits, Per, Window } from "../policy.js";
import { per, window } from "./budgets.js";
import { choice, dollars, expression, glob, number, orOff, orOn, text } from "./scalars.js";
import {
  anyNumberOf,
  branch,
  described,
  list,
  mistake,
  oneOrMore,
  record,
  refined,
  type Shape,
  table,
} from "./shape.js";

export interface Effect {
  readonly tools: readonly string[];
  readonly key?: Expression;
  readonly per: Per;
  readonly window?: Window;
}

const keyedEffect = refined(
  record(
    {
      tool: described("The tools that must not run twice.", oneOrMore(glob)),
      key: described(
        "A CEL expression that makes two calls the same effect. The default is all the arguments.",
        expression(["text", "number", "bool", "list", "map"], "args.order_id"),
      ),
      per: described(
        "Whether the call may run once for each run, thread or agent, or once in all. The default is thread.",
        per,
      ),
      window: described(
        "When the call may run again: after a duration, or in the next day or month. The default is never.",
        window,
      ),
    },
    { noun: "an effect", example: "- { tool: issue_refund, key: args.order_id }" },
  ),
  ({ tool, key, per = "thread", window }, path): Effect => {
    if (!tool) throw mistake(path, "An effect needs a tool. Add one, as in: tool: send_email");
    return { tools: tool, key, per, window };
  },
  () => ({ required: ["tool"] }),
);

const namedEffect = refined(glob, (name): Effect => ({ tools: [name], per: "thread" }));

export const effects: Shape<Effect[]> = list(branch((value) => typeof value === "string", namedEffect, keyedEffect));

function thresholds(wanted: (row: Threshold) => boolean) {
  const rows = Object.entries(THRESHOLDS).filter(([, row]) => wanted(row));
  const shapeOf = (row: Threshold): Shape<number | false> => (row.off ? orOff(number(row)) : number(row));
  return Object.fromEntries(
    rows.map(([name, row]) => [
      name,
      described(`${row.meaning} The default is ${row.default || "off"}.`, shapeOf(row)),
    ]),
  );
}

const loopJudge = refined(
  record(
    {
      provider: described(
        "The model's provider. Use openai for any OpenAI-compatible API.",
        choice(["ollama", "openai", "jev"]),
      ),
      model: described("The model's name.", text),
    },
    { noun: "a judge of loops", example: "judge: { provider: ollama, model: llama3.2 }" },
  ),
  ({ provider, model }, path) => {
    if (!provider || !model) throw mistake(path, "A judge needs a provider and a model.");
    return { provider, model };
  },
  () => ({ required: ["provider", "model"] }),
);

const loopSettings = record(
  {
    then: described("What a loop does to its run. The default is stop.", choice(["pause", "stop", "kill"])),
    ignore: described("Tools that loop detection ignores.", anyNumberOf(glob)),
    judge: described("A model that killcord asks when the same failure continues after many edits.", loopJudge),
    ...thresholds(() => true),
    tools: described(
      "Different thresholds for some tools, by name or glob.",
      table(
        record(
          thresholds((row) => row.perTool),
          { noun: "a tool's thresholds", example: "{ repeats: 20 }" },
        ),
      ),
    ),
  },
  { noun: "the loop settings", example: "loops: off, or loops: { ignore: [wait_for_job] }" },
);

export const loops: Shape<LoopSettings | false> = refined(
  orOff(orOn(loopSettings)),
  (given) => given && ({ ...DEFAULT_LOOPS, ...(given === true ? {} : given) } as LoopSettings),
);

export const children: Shape<ChildLimits> = record(
  {
    depth: described("How deep runs may nest below this one. 0 forbids children.", number({ integer: true })),
    fanout: described("How many children any one run in the tree may start.", number({ integer: true })),
  },
  { noun: "the caps on children", example: "children: { depth: 2, fanout: 5 }" },
);

const rate = (what: string) =>
  described(
    `Dollars for a million ${what}.`,
    refined(dollars, (micros) => micros / 1e6),
  );

export const prices: Shape<Record<string, Price>> = table(
  refined(
    record(
      {
        input: rate("input tokens"),
        output: rate("output tokens, reasoning included"),
        cache_read: rate("input tokens read from the cache. The default is the price of input"),
        cache_write: rate("input tokens written to the cache. The default is the price of input"),
      },
      { noun: "a price", example: "my-model: { input: 0.5, output: 1.5 }" },
    ),
    ({ input, output, cache_read, cache_write }, path): Price => {
      if (input === undefined || output === undefined) {
        throw mistake(path, "A price needs both input and output, in dollars for a million tokens. Either may be 0.");
      }
      return {
        input,
        output,
        ...(cache_read !== undefined && { cacheRead: cache_read }),
        ...(cache_write !== undefined && { cacheWrite: cache_write }),
      };
    },
    () => ({ required: ["input", "output"] }),
  ),
);
