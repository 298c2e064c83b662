// What the script that stores a sample and the tests that open one must do alike.

import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { keyringOn, ledgerOn, verify } from "../support/internals.js";

/** It has a folder for each release. */
export const SAMPLES = fileURLToPath(new URL("stored", import.meta.url));
export const VERSION = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8")).version;

const LISTS = "runs records latches totals grants effects reviews examples policies assignments predicates connections";

/** All that an operator can read of the ledger in `store`, which is then closed. */
export async function readBack(store) {
  const ledger = ledgerOn(store);
  try {
    const answers = {};
    for (const list of LISTS.split(" ")) answers[list] = await ledger[list]({});
    answers.events = await ledger.events({ after: 0 });
    answers.keys = await keyringOn(store).list({});
    answers.versions = await ledger.policyVersions({ name: "accounts" });
    answers.topology = await ledger.topology({ agent: "support" });
    answers.letters = (await ledger.collect({ agent: "support", sink: "sample", limit: 10 })).letters;
    answers.timelines = await Promise.all(answers.runs.map(({ id }) => ledger.timeline({ run: id, content: true })));
    answers.verified = await verify(ledger, {});
    return JSON.parse(JSON.stringify(answers));
  } finally {
    await ledger.close();
  }
}

/** Makes `folder` hold just these files, with modes that no umask decides. */
export function fill(folder, files) {
  for (const name of readdirSync(folder)) rmSync(join(folder, name), { recursive: true });
  for (const [name, text] of Object.entries(files)) {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    chmodSync(dirname(path), 0o755);
    writeFileSync(path, text);
    chmodSync(path, 0o644);
  }
}

/** A snapshot holds its repository's path under a hash, so a sample is made and opened at this one path. */
export async function inSampleFolder(work) {
  const folder = "/tmp/killcord-stored-sample";
  mkdirSync(folder);
  try {
    return await work(folder);
  } finally {
    rmSync(folder, { recursive: true });
  }
}
