import { Killcord } from "killcord";

let opening;

/** One cord for the life of the process, as a server that hosts agents would have. */
export function cordFor({ policy }) {
  opening ??= Killcord.open({ policy });
  return opening;
}
