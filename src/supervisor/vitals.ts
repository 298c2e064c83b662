import { censusOf } from "./census.js";
import { isSupervised, Roster } from "./roster.js";
import { type Means, Tree } from "./tree/tree.js";

export interface Vitals {
  readonly pid: number;
  readonly means: Means;
  readonly processes: number;
  /** Resident bytes, summed over the tree. */
  readonly memory: number;
  /** Absent without a snapshot. */
  readonly filesChanged?: number;
}

/** What the supervised runs on this machine look like now, by run id. It never throws. */
export async function vitals(env: NodeJS.ProcessEnv = process.env): Promise<Map<string, Vitals>> {
  const found = new Map<string, Vitals>();
  try {
    for (const post of new Roster(env).list().filter(isSupervised)) {
      const tree = new Tree(post.handle);
      const { count, memory } = censusOf(tree.members());
      const changed = await (await import("./workspace/snapshot.js")).filesChanged(post.run, env);
      found.set(post.run, {
        pid: post.root.pid,
        means: tree.means,
        processes: count,
        memory,
        filesChanged: changed?.length,
      });
    }
  } catch {
    // A status with fewer columns is better than none.
  }
  return found;
}
