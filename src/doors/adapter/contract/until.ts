import { setTimeout as sleep } from "node:timers/promises";

/** Resolves with the first truthy value of `probe`. The limit is generous: it catches a hang, and measures nothing. */
export async function until<T>(
  what: string,
  probe: () => Promise<T | false | undefined>,
  limitMs = 30_000,
): Promise<T> {
  const deadline = Date.now() + limitMs;
  for (;;) {
    const value = await probe();
    if (value) return value;
    if (Date.now() > deadline) throw new Error(`Gave up waiting until ${what}`);
    await sleep(20);
  }
}
