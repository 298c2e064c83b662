import { InputError } from "../errors.js";
import { nearest } from "../text/nearest.js";
import { printable } from "../text/printable.js";

/** A mistyped option such as `threadId` or `dryrun` would quietly do something else, so it is an error. */
export function checkOptions<T extends object>(method: string, options: T, known: readonly (keyof T & string)[]): T {
  if (typeof options !== "object" || options === null || Array.isArray(options)) {
    throw new InputError(`${method} needs its options as an object: { ${known.join(", ")} }.`);
  }
  const stray = Object.keys(options).find((key) => !(known as readonly string[]).includes(key));
  if (stray === undefined) return options;
  const near = nearest(stray, known);
  const advice = near ? `Did you mean "${near}"?` : `It has: ${known.join(", ")}.`;
  throw new InputError(`${method} has no option "${printable(stray)}". ${advice}`);
}
