// What a model reads when a door that has no way to throw refuses its call.
import type { Halted } from "../errors.js";

export function reviewText({ review, reason }: { readonly review: string; readonly reason: string }): string {
  return (
    `Refused by killcord until a person approves: ${reason}\n` +
    `Ask the user to run \`killcord approve ${review}\` in their own terminal, then make exactly the same call again.`
  );
}

export function haltText(halted: Halted): string {
  return `${halted.message}\nMake no more calls. The user can lift the stop with \`killcord reset ${halted.target}\`.`;
}
