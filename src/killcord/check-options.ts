// What an app in plain JavaScript passes in.
import { InputError } from "../errors.js";
import type { Labels } from "../policy/subject.js";
import { nearest } from "../text/nearest.js";
import { printable } from "../text/printable.js";
import { isRecord } from "../text/record.js";

/** These are on or off wherever they are taken. The text "false" would turn one on. */
const SWITCHES = "all dryRun exact force fresh mandatory overwrite refused rollback snapshot stat undo unknown".split(
  " ",
);

const isText = (value: unknown): boolean => typeof value === "string" && value.trim() !== "";

/** A mistyped option such as `threadId` or `dryrun` would quietly do something else, so it is an error. */
export function checkOptions<T extends object>(caller: string, options: T, known: readonly (keyof T & string)[]): T {
  if (!isRecord(options)) throw new InputError(`${caller} needs its options as an object: { ${known.join(", ")} }.`);
  for (const [name, value] of Object.entries(options)) {
    if (!(known as readonly string[]).includes(name)) {
      const near = nearest(name, known);
      const advice = near ? `Did you mean "${near}"?` : `It has: ${known.join(", ")}.`;
      throw new InputError(`${caller} has no option "${printable(name)}". ${advice}`);
    }
    if (SWITCHES.includes(name) && value !== undefined && typeof value !== "boolean") {
      throw new InputError(`${caller}: ${name} must be true or false.`);
    }
    if (
      name === "paths" &&
      value !== undefined &&
      !(Array.isArray(value) && value.every((path) => typeof path === "string"))
    ) {
      throw new InputError(`${caller}: paths must be a list of texts, such as ["src"].`);
    }
    if (name === "onHalt" && value !== undefined && typeof value !== "function" && !isText(value)) {
      throw new InputError(`${caller}: onHalt must be a text that is not empty, or a function that returns one.`);
    }
    if (name === "ledger" && value !== undefined && value !== "memory") {
      throw new InputError(`${caller}: ledger can only be "memory". KILLCORD_HOME or KILLCORD_URL chooses any other.`);
    }
  }
  return options;
}

/** As text, every object or promise would be the same thread, with one set of budgets, effects and latches. */
export function checkThread(caller: string, id: unknown): string | undefined {
  if (id === undefined || id === null) return undefined;
  const text = String(id);
  if (text !== "" && typeof id !== "function" && (typeof id === "string" || !text.startsWith("[object "))) return text;
  throw new InputError(`${caller}: the thread must be the conversation's id, as text that is not empty.`);
}

/** A promise has no fields, so the run would quietly have no labels. */
export function checkLabels(caller: string, labels: Labels | undefined): Labels | undefined {
  if (labels === undefined || labels === null) return undefined;
  if (isRecord(labels) && !(labels instanceof Promise)) return labels;
  throw new InputError(`${caller}: labels must be an object, such as { customer: "ana" }, and not a promise of one.`);
}
