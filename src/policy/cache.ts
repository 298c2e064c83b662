import { mkdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { CompiledPolicy } from "./compiled.js";
import { readPolicyFile } from "./file.js";
import type { Document } from "./format/document.js";
import { mark } from "./format/ids.js";
import { documentIn } from "./load.js";

interface Entry {
  readonly build: string;
  readonly path: string;
  readonly text: string;
  readonly document: Document;
}

/** Changes whenever killcord is installed or built anew. The change time is one that npm cannot set. */
function buildStamp(): string {
  const { ino, ctimeMs } = statSync(new URL(import.meta.url));
  return `${ino}:${ctimeMs}`;
}

function recall(file: string): Entry | undefined {
  try {
    return JSON.parse(readFileSync(file, "utf8"));
  } catch {
    return undefined;
  }
}

function keep(folder: string, file: string, entry: Entry): void {
  const draft = `${file}.${process.pid}`;
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    writeFileSync(draft, JSON.stringify(entry), { mode: 0o600 });
    try {
      renameSync(draft, file);
    } finally {
      rmSync(draft, { force: true });
    }
  } catch {
    // The next process parses the policy again.
  }
}

/**
 * As `loadPolicy`, for a process that lives for one call: while the file's text is the same, no parser is loaded.
 * Whoever can write to `folder` can change the policy, so it must be inside killcord's own folder.
 */
export function loadCachedPolicy(source: string, folder: string): CompiledPolicy {
  const path = resolve(source);
  const text = readPolicyFile(path);
  const build = buildStamp();
  const file = join(folder, `policy-${mark(path)}.json`);
  const known = recall(file);
  if (known?.text === text && known.path === path && known.build === build)
    return new CompiledPolicy(known.document, path);
  const document = documentIn(text, path);
  keep(folder, file, { build, path, text, document });
  return new CompiledPolicy(document, path);
}
