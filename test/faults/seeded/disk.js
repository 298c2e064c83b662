// A real SQLite store whose disk fills, and whose statements fail.
import { SqliteStore } from "../../../dist/ledger/sqlite/store.js";

function* only(sql) {
  return yield { op: "all", sql, values: [] };
}

/** `sabotage` may answer a statement in the database's place: see sabotage.js. */
export function openDisk(world, sabotage) {
  const { dice } = world;
  const real = new SqliteStore(":memory:");
  const select = (sql) => real.transact("read", () => only(sql));
  let full = false;

  function* faulty(work, failsAt) {
    let next = work.next();
    for (let n = 0; !next.done; n++) {
      const { op, sql } = next.value;
      if (n >= failsAt && op === "run") {
        world.fault(full ? "full disk" : "failed write");
        throw new Error(full ? "database or disk is full" : "disk I/O error");
      }
      const forged = sql && sabotage?.(sql);
      next = work.next(forged ? forged.answer : yield next.value);
    }
    return next.value;
  }

  return {
    select,
    close: () => real.close(),
    /** SQLite itself refuses to grow, and most writes that would have fitted are refused too. */
    async fill(fills) {
      full = fills;
      await select(`PRAGMA max_page_count = ${fills ? 1 : 1e9}`);
    },
    /** One process's hold on the file, with its own memory of runs. */
    store() {
      const contexts = new Map();
      return {
        where: "the simulated disk",
        subscribe: (listener) => real.subscribe(listener),
        transact(access, work) {
          const fails = full ? dice.chance(0.8) : world.strikes();
          const failsAt = fails ? dice.between(0, full ? 2 : 20) : Infinity;
          return real.transact(access, (tx) => faulty(work(Object.assign(tx, { contexts })), failsAt));
        },
      };
    },
  };
}
