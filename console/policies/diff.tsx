import { printable } from "../../src/text/printable.js";

const KINDS: Readonly<Record<string, string>> = { "+": "added", "-": "removed", "@": "hunk" };

/** A unified diff, without its header. */
export function Diff({ of }: { of: string }) {
  const lines = of.trimEnd().split("\n");
  const first = lines.findIndex((line) => line.startsWith("@@"));
  if (first < 0) return <p className="muted">The texts are the same.</p>;
  return (
    <pre className="value diff">
      {lines.slice(first).map((line, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: lines repeat, and never move
        <span key={index} className={KINDS[line.charAt(0)]}>
          {printable(line)}
        </span>
      ))}
    </pre>
  );
}
