import { printable } from "../text/printable.js";
import { type Colour, paint } from "./output.js";

export type Cell = string | number | undefined | { readonly text: string; readonly colour: Colour };

/** One long cell does not push every other row's columns off the screen. */
const WIDEST_COLUMN = 64;
const DOUBLE_WIDTH = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{Emoji_Presentation}\uff01-\uff60]/gu;

function widthOf(text: string): number {
  return [...text.replace(/\p{M}/gu, "").replace(DOUBLE_WIDTH, "  ")].length;
}

/** Aligned columns. Every cell is made printable and none is cut short. A column with no content is left out. */
export function table(rows: readonly (readonly Cell[])[], headings?: readonly string[]): string {
  const head = headings ? [headings.map((text): Cell => ({ text, colour: "dim" }))] : [];
  const grid = [...head, ...rows].map((row) =>
    row.map((cell) => {
      const text = printable(typeof cell === "object" ? cell.text : String(cell ?? ""));
      return { shown: typeof cell === "object" ? paint(cell.colour, text) : text, width: widthOf(text) };
    }),
  );
  const widths: number[] = [];
  for (const row of grid.slice(head.length)) {
    for (const [column, { width }] of row.entries()) {
      if (width > 0) widths[column] = Math.max(widths[column] ?? 0, Math.min(width, WIDEST_COLUMN));
    }
  }
  const line = (row: (typeof grid)[number]) =>
    row.flatMap(({ shown, width }, column) => {
      const widest = widths[column];
      if (widest === undefined) return [];
      return shown + " ".repeat(Math.max(0, Math.max(widest, headings?.[column]?.length ?? 0) - width));
    });
  return grid.map((row) => line(row).join("  ").trimEnd()).join("\n");
}
