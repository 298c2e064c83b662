// A review rule's `memory`.
import { choice, fieldPath, number, orOff, orOn } from "./scalars.js";
import { described, oneOrMore, record, refined, type Shape } from "./shape.js";

export interface MemorySettings {
  readonly approve: boolean;
  /** Fields, such as `args.cents`. */
  readonly amounts: readonly string[];
  readonly text: readonly string[];
  readonly similarity: number;
}

const SIMILARITY = 0.9;

const field = fieldPath(["args", "state", "result"], "a field of args, state or result", "args.cents");

const settings = record(
  {
    repeat: described(
      "Which past decisions killcord reuses without asking. The default is rejections.",
      choice(["rejections", "all"]),
    ),
    amounts: described(
      "Numeric arguments. An approval also covers smaller amounts, and a rejection also covers larger ones.",
      oneOrMore(field),
    ),
    text: described(
      "Text arguments that may be reworded and still match. Never list a recipient here.",
      oneOrMore(field),
    ),
    similarity: described(
      `How alike two texts must be, from 0.5 to 1. The default is ${SIMILARITY}.`,
      number({ min: 0.5, max: 1 }),
    ),
  },
  {
    noun: "a rule's memory",
    example: "memory: on, or memory: { repeat: all, amounts: args.cents }",
    hints: { approve: "Write repeat: all.", threshold: 'Did you mean "similarity"?' },
  },
);

export const memory: Shape<MemorySettings | undefined> = refined(orOff(orOn(settings)), (given) => {
  if (given === false) return undefined;
  const { repeat, amounts = [], text = [], similarity = SIMILARITY } = given === true ? {} : given;
  return { approve: repeat === "all", amounts, text, similarity };
});
