// What a model reads when a door that has no way to throw refuses its call.
import { Denied, Halted, messageOf, Unavailable } from "../errors.js";
import { shellWord } from "../text/shell-word.js";

export function reviewText({ review, reason }: { readonly review: string; readonly reason: string }): string {
  return (
    `Refused by killcord until a person approves: ${reason}\n` +
    `Ask the user to run \`killcord approve ${review}\` in their own terminal, then make exactly the same call again.`
  );
}

export function withheldText({ review, reason }: { readonly review: string; readonly reason: string }): string {
  return (
    `Withheld by killcord until a person approves: ${reason}\n` +
    `The call ran. To get its result, ask the user to run \`killcord approve ${review}\` in their own terminal, then make the same call again if that is harmless.`
  );
}

export function haltText(halted: Halted): string {
  return `${halted.message}\nMake no more calls. The user can lift the stop with \`killcord reset ${shellWord(halted.target)}\`.`;
}

/** Whatever was thrown while a call was judged refuses it. */
export function refusalText(error: unknown): string {
  if (error instanceof Halted) return haltText(error);
  if (error instanceof Denied) return error.message;
  return new Unavailable(`The call could not be judged. ${messageOf(error)}`).message;
}
