/** Whether `name` fits `glob`, where `*` stands for any text. It never backtracks. */
export function fitsGlob(glob: string, name: string): boolean {
  if (!glob.includes("*")) return glob === name;
  const [first = "", ...middle] = glob.split("*");
  const last = middle.pop() ?? "";
  if (!name.startsWith(first)) return false;
  let from = first.length;
  for (const part of middle) {
    const at = name.indexOf(part, from);
    if (at < 0) return false;
    from = at + part.length;
  }
  return name.length - last.length >= from && name.endsWith(last);
}

export function fitsAnyGlob(globs: readonly string[], name: string): boolean {
  return globs.some((glob) => fitsGlob(glob, name));
}
