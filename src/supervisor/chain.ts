// Chain of Consciousness: JSON Lines, each entry hashed with the one before it.

import { createHash } from "node:crypto";
import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "../errors.js";

const SCHEMA_VERSION = "1.1";
/** An append takes milliseconds, so a lock this old was left by a process that died. */
const STALE_LOCK_MS = 5000;

interface Link {
  readonly seq: number;
  readonly entry_hash: string;
}

const sha256 = (text: string) => createHash("sha256").update(text).digest("hex");

function entryAfter(previous: Link | undefined, type: string, agent: string, data: string) {
  const seq = previous ? previous.seq + 1 : 0;
  const ts = new Date().toISOString();
  const data_hash = sha256(data);
  const prev_hash = previous?.entry_hash ?? "0".repeat(64);
  const entry_hash = sha256([seq, ts, type, agent, data_hash, prev_hash].join("|"));
  return { seq, ts, type, agent, data, data_hash, prev_hash, entry_hash, schema_version: SCHEMA_VERSION };
}

function lastLink(text: string, file: string): Link | undefined {
  const whole = text.trim();
  if (whole === "") return undefined;
  try {
    const link = JSON.parse(whole.slice(whole.lastIndexOf("\n") + 1));
    if (Number.isSafeInteger(link.seq) && typeof link.entry_hash === "string") return link;
  } catch {
    // Reported below.
  }
  throw new Error(`the last line of ${file} is not a Chain of Consciousness entry, so the file was left as it is`);
}

async function lock(file: string): Promise<void> {
  for (const deadline = Date.now() + 2 * STALE_LOCK_MS; ; await sleep(10)) {
    try {
      return writeFileSync(file, "", { flag: "wx" });
    } catch (error) {
      if (codeOf(error) !== "EEXIST" || Date.now() > deadline) throw error;
      const made = statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
      if (Date.now() - made > STALE_LOCK_MS) rmSync(file, { force: true });
    }
  }
}

/** Adds `data` as a `governance` entry, since the format's types are a fixed list. A new file gets its genesis first. */
export async function appendToChain(file: string, agent: string, data: string): Promise<void> {
  mkdirSync(dirname(file), { recursive: true });
  const lockFile = `${file}.killcord-lock`;
  await lock(lockFile);
  try {
    const text = existsSync(file) ? readFileSync(file, "utf8") : "";
    const last = lastLink(text, file);
    const genesis = last ? [] : [entryAfter(undefined, "genesis", agent, "Chain begun by killcord.")];
    const entries = [...genesis, entryAfter(last ?? genesis[0], "governance", agent, data)];
    const lines = entries.map((entry) => `${JSON.stringify(entry)}\n`).join("");
    appendFileSync(file, text === "" || text.endsWith("\n") ? lines : `\n${lines}`, { mode: 0o600 });
  } finally {
    rmSync(lockFile, { force: true });
  }
}
