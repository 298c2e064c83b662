import { printable } from "../../text/printable.js";

export const PACKS = [
  "files",
  "git",
  "credentials",
  "downloads",
  "databases",
  "cloud",
  "publishing",
  "processes",
  "system",
] as const;

export type Pack = (typeof PACKS)[number];

/** One reason to hold a call. */
export interface Hazard {
  readonly pack: Pack;
  /** Finishes the words "This call …". `{}` stands for the names. */
  readonly does: string;
  /** Files or branches. They come from the call's arguments, so they are content. */
  readonly names?: readonly string[];
  readonly safer: string;
}

const NAMES_SHOWN = 3;
const HAZARDS_SHOWN = 3;

/** What would be lost, such as "discards your uncommitted changes in app.js". */
export function lossOf({ does, names = [] }: Hazard, named = true): string {
  const shown = names.slice(0, NAMES_SHOWN).map((name) => printable(name.slice(-120)));
  const more = names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : "";
  return does.replace("{}", () => (named ? shown.join(", ") + more : "[name hidden]"));
}

/** What the model and the user read. */
export function reasonFor(hazards: readonly Hazard[], named = true): string {
  const sentences = new Map(hazards.map((hazard) => [lossOf(hazard, named), hazard.safer]));
  return [...sentences]
    .slice(0, HAZARDS_SHOWN)
    .map(([loss, safer], index) => `${index === 0 ? "This call" : "It also"} ${loss}. ${safer}`)
    .join(" ");
}
