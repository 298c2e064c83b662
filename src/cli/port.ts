import { InputError } from "../errors.js";
import { printable } from "../text/printable.js";

export function portOf(typed: string): number {
  if (/^\d{1,5}$/.test(typed) && Number(typed) < 65_536) return Number(typed);
  throw new InputError(`--port needs a number from 0 to 65535, not "${printable(typed)}".`);
}
