/** Edits from `a` to `b`, where swapping two neighbours is one. */
function distance(a: string, b: string): number {
  const rows = [Array.from({ length: b.length + 1 }, (_, j) => j)];
  const at = (i: number, j: number) => rows[i]?.[j] ?? Infinity;
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    rows.push(row);
    for (let j = 1; j <= b.length; j++) {
      const swapped = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? at(i - 2, j - 2) + 1 : Infinity;
      row.push(Math.min(at(i - 1, j) + 1, at(i, j - 1) + 1, at(i - 1, j - 1) + Number(a[i - 1] !== b[j - 1]), swapped));
    }
  }
  return at(a.length, b.length);
}

/** The one of `known` that `typed` is most likely a slip for, if any is close. */
export function nearest(typed: string, known: Iterable<string>): string | undefined {
  const word = typed.toLowerCase();
  let best: string | undefined;
  let least = Math.min(3, Math.max(1, Math.floor(word.length / 3))) + 1;
  for (const candidate of word.length > 100 ? [] : known) {
    const other = candidate.toLowerCase();
    const begun = word.length >= 3 && other.startsWith(word);
    if (!begun && Math.abs(other.length - word.length) >= least) continue;
    const edits = begun ? Math.min(1.5, other.length - word.length) : distance(word, other);
    if (edits < least) [best, least] = [candidate, edits];
  }
  return best;
}
