// One machine: a SQLite ledger in a home that has a small filesystem of its own.
import { execFileSync, spawnSync } from "node:child_process";
import { appendFileSync, mkdirSync, rmSync, statfsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { DatabaseSync } from "@photostructure/sqlite";
import { openLedger } from "../../../dist/ledger/open.js";
import { openSite } from "./site.js";

/** With `mounts`, this process has a mount namespace of its own, and only then is anything filled. */
export async function openLocal(soak) {
  const site = await openSite("local", soak);
  const home = site.env.KILLCORD_HOME;
  mkdirSync(home, { mode: 0o700 });
  if (soak.mounts) {
    execFileSync("mount", ["-t", "tmpfs", "-o", `size=${32 + Math.ceil(soak.seconds / 10)}m,mode=700`, "soak", home]);
    soak.after(() => execFileSync("umount", ["--lazy", home]));
  }
  const ledger = await openLedger({ env: site.env });
  await ledger.runs({});
  const database = new DatabaseSync(join(home, "ledger.db"));
  soak.after(() => ledger.close().then(() => database.close()));

  async function fillTheDisk() {
    const filler = join(home, "filler");
    try {
      // SQLite writes its log over the old one, so it would not notice at once that the disk is full.
      database.exec("PRAGMA busy_timeout = 1000; PRAGMA wal_checkpoint(TRUNCATE)");
      const { bavail, bsize } = statfsSync(home);
      spawnSync("fallocate", ["-l", String(bavail * bsize - 2 ** 20), filler]);
      for (;;) appendFileSync(filler, Buffer.alloc(2 ** 20));
    } catch (error) {
      if (error.code === "ENOSPC") site.fault("full disk");
    }
    await sleep(site.dice.between(500, 4000));
    rmSync(filler, { force: true });
  }

  return Object.assign(site, {
    ledger,
    select: async (sql) => database.prepare(sql).all(),
    envOf: () => site.env,
    faults: soak.mounts ? { "full disk": fillTheDisk } : {},
    calm() {},
  });
}
