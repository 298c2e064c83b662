import { randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { InputError } from "../../errors.js";
import { identify, isAlive, type ProcessIdentity } from "../../host/process-identity.js";
import { lstatIfExists, namesIn } from "./disk.js";
import { mayBeAlive } from "./records.js";

const HOUR = 3_600_000;

function isHeld(ticket: string): boolean {
  const since = lstatIfExists(ticket)?.mtimeMs;
  if (since === undefined) return false;
  let held: boolean;
  try {
    const holder: ProcessIdentity = JSON.parse(readFileSync(ticket, "utf8"));
    held = isAlive(holder) ?? (mayBeAlive(holder, since) && Date.now() - since < HOUR);
  } catch {
    // Its holder is writing it, or died doing so.
    held = Date.now() - since < 10_000;
  }
  if (!held) rmSync(ticket, { force: true });
  return held;
}

/**
 * Runs `work` while no other process does under `key`. Each contender puts down a ticket of its own and then looks for
 * others, so clearing away a dead holder's ticket can never take a living one's.
 */
export async function withLock<T>(folder: string, key: string, waitMs: number, work: () => Promise<T>): Promise<T> {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const deadline = Date.now() + waitMs;
  for (;;) {
    const mine = `${key}.${randomUUID()}`;
    let rival: string | undefined;
    try {
      writeFileSync(join(folder, mine), JSON.stringify(identify(process.pid)));
      rival = namesIn(folder).find((name) => name !== mine && name.startsWith(`${key}.`) && isHeld(join(folder, name)));
      if (rival === undefined) return await work();
    } finally {
      rmSync(join(folder, mine), { force: true });
    }
    if (Date.now() >= deadline) {
      throw new InputError(`Another killcord is using this folder's snapshots (${join(folder, rival)}). Try again.`);
    }
    await sleep(10 + Math.random() * 60);
  }
}
