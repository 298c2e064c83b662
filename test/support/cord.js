import { Killcord } from "killcord";

/** A cord on a memory ledger, closed when the test `t` ends. */
export async function cordFor(t, policy) {
  const cord = await Killcord.open({ policy: { version: 1, agent: "support", ...policy }, ledger: "memory" });
  t.after(() => cord.close());
  return cord;
}
