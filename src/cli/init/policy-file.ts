import { existsSync, renameSync, rmSync, writeFileSync } from "node:fs";

/** Has `text` at `path` for as long as `work` takes, even if the work ends the process. */
export async function withPlaceholder<T>(path: string, text: string, work: () => Promise<T>): Promise<T> {
  writeFileSync(path, text, { flag: "wx" });
  const remove = () => rmSync(path, { force: true });
  process.once("exit", remove);
  try {
    return await work();
  } finally {
    process.off("exit", remove);
    remove();
  }
}

/** Writes a new policy. Returns where the `old` one went: no earlier copy is overwritten either. */
export function writePolicy(path: string, text: string, old: string | undefined): string | undefined {
  if (old === undefined) return void writeFileSync(path, text, { flag: "wx" });
  let kept = `${old}.bak`;
  for (let number = 2; existsSync(kept); number++) kept = `${old}.bak${number}`;
  // The new text is on disk before the old is moved, so a full disk leaves the agent its policy.
  const draft = `${path}.${process.pid}.new`;
  try {
    writeFileSync(draft, text, { flag: "wx" });
    renameSync(old, kept);
    renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
  return kept;
}
