/** Plain text, such as a line of help, as Markdown that shows the same. What it has in backticks stays code. */
export const escaped = (text) => text.replace(/`[^`]*`|[*<_]/g, (found) => (found.length > 1 ? found : `\\${found}`));

export function table(heads, rows) {
  const line = (cells) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [line(heads), `|${"---|".repeat(heads.length)}`, ...rows.map(line)].join("\n");
}

export const page = (...parts) => `${parts.flat(2).filter(Boolean).join("\n\n")}\n`;
