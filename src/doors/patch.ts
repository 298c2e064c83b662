import { isRecord } from "../text/record.js";

const PATCHED_FILE = /^[^\S\n\r\u2028\u2029]*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.+)$/gm;

/** Codex's patch names its files only inside its text, where no rule could check them, so they are added as `paths`. */
export function withPatchedPaths(tool: string, args: unknown): unknown {
  if (tool !== "apply_patch" || !isRecord(args)) return args;
  const patch = args.command ?? args.input;
  if (typeof patch !== "string") return typeof args.path === "string" ? { ...args, paths: [args.path] } : args;
  return { ...args, paths: [...patch.matchAll(PATCHED_FILE)].map(([, path = ""]) => path.trim()) };
}
