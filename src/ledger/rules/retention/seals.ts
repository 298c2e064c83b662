// A stretch of pruned seals is folded into its last, which keeps its hash for the next seal and gains a `bridge` back.
import { bridgeHash } from "../records.js";
import { all, execute, lock, one, type Transaction, type Work } from "../transaction.js";

interface Seal {
  readonly n: number;
  readonly hash: string;
  readonly bridge: string | null;
}

export function* foldSeals(tx: Transaction, run: string): Work<void> {
  type Own = Seal & { agent: string };
  for (const seal of yield* all<Own>("SELECT agent, n, hash FROM seals WHERE run = ? ORDER BY n", run)) {
    const { agent } = seal;
    yield* lock(tx, [`seals:${agent}`]);
    const columns = "SELECT n, hash, bridge FROM seals WHERE agent = ?";
    const earlier = yield* all<Seal>(`${columns} AND n < ? ORDER BY n DESC LIMIT 2`, agent, seal.n);
    const later = yield* one<Seal>(`${columns} AND n > ? ORDER BY n LIMIT 1`, agent, seal.n);
    const start = earlier[0]?.bridge ? earlier[1] : earlier[0];
    const last = later?.bridge ? later : seal;
    yield* execute("DELETE FROM seals WHERE agent = ? AND n > ? AND n < ?", agent, start?.n ?? 0, last.n);
    yield* execute(
      "UPDATE seals SET run = '', seq = 0, head = '', bridge = ? WHERE agent = ? AND n = ?",
      bridgeHash(start?.hash ?? "", last.hash),
      agent,
      last.n,
    );
  }
}
