import { printable } from "../../src/text/printable.js";

/** A browser draws nothing for these. A row of variation selectors can carry a whole message unseen. */
const UNDRAWN = /\p{Default_Ignorable_Code_Point}/gu;

const spelled = (line: string): string =>
  printable(line).replace(UNDRAWN, (character) => {
    const code = (character.codePointAt(0) ?? 0).toString(16);
    return code.length > 4 ? `\\u{${code}}` : `\\u${code.padStart(4, "0")}`;
  });

/** Text or JSON, whole, with every character that could hide or reorder text spelled out. */
export function Value({ of }: { of: unknown }) {
  const text = typeof of === "string" ? of : (JSON.stringify(of, null, 2) ?? "");
  return <pre className="value">{text.split("\n").map(spelled).join("\n")}</pre>;
}

/** A name that an agent or its model chose. */
export const Name = ({ of }: { of: string }) => <bdi className="name">{spelled(of)}</bdi>;
