// What killcord reads back from its own folder, and from the system's programs.
import assert from "node:assert/strict";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { scratch, scrubbedEnv } from "../support/environment.js";
import {
  appendToChain,
  darwin,
  InputError,
  identify,
  idOf,
  openGate,
  parseStat,
  SpanSender,
  TreeRegistry,
  thisPidSpace,
  thisSystem,
  windows,
} from "../support/internals.js";
import { workspace } from "../support/workspace.js";
import { fuzz } from "./fuzzer.js";

const NAMES = ["node", "My Tool (x) S 1 2 3", "a) Z 0"];
const name = (dice) => dice.text(NAMES).replaceAll("\n", "");
const LISTINGS = {
  macOS: [darwin, (name) => `5000501 1 5000500 2048 S+ ?? Tue Mar 10 09:15:42 2026     ${name}\n`],
  Windows: [windows, (name) => `5000501 1 134170000000000000 4096 ${name.replace(/[\r\u2028]/g, "")}\r\n`],
};

for (const [title, [system, row]] of Object.entries(LISTINGS)) {
  fuzz(
    `${title}: a process is listed whatever its name and the lines around it`,
    { rounds: 120, make: (dice) => `${dice.text([row("a")])}\n${row(name(dice))}` },
    (listing) => {
      const { pid, parent } = system(() => listing)
        .list()
        .at(-1);
      assert.deepEqual([pid, parent], [5000501, 1]);
    },
  );

  test(`${title}: a listing that cannot be read is not taken for a death`, () => {
    const garbled = system(() => "Access is denied.\n");
    assert.throws(() => garbled.list(), /could not be read/);
    assert.throws(() => garbled.find(5000501), /could not be read/);
  });
}

fuzz(
  "Linux: a process cannot change its parent or its state by its name",
  { rounds: 120, make: (dice) => dice.text(NAMES) },
  (name) => {
    const entry = parseStat(`5000501 (${name}) S 7 8 9 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 4242 1000 10 0`);
    assert.deepEqual([entry.pid, entry.parent, entry.started, entry.name], [5000501, 7, 4242, name]);
  },
);

function registry(t) {
  const env = scrubbedEnv(scratch(t));
  const self = idOf(thisSystem.find(process.pid));
  // Above any real pid. Nothing here sends a signal.
  const root = { pid: 5000501, started: 1 };
  const record = {
    run: "good",
    agent: "a",
    thread: "t",
    began: 1,
    space: thisPidSpace(),
    root,
    handle: { known: [root], subreaper: root },
    grace: 0,
  };
  new TreeRegistry(env).write({ ...record, supervisor: self });
  return { env, record: { ...record, run: "bad", supervisor: root } };
}

fuzz(
  "one damaged record does not keep a kill from finding the others",
  { rounds: 60, prepare: registry, make: (dice, { record }) => dice.json(record) },
  (text, _, { env }) => {
    writeFileSync(join(env.KILLCORD_HOME, "supervised/bad.json"), text);
    assert.ok(new TreeRegistry(env).list().some(({ run }) => run === "good"));
  },
);

async function snapshotted(t) {
  const space = workspace(t, { "a.txt": "the user's", "b/c.txt": "kept" });
  await space.run("r1", () => space.write({ "a.txt": "the agent's", "d.txt": "new" }));
  const store = join(space.env.KILLCORD_HOME, "snapshots");
  const documents = readdirSync(store, { recursive: true }).filter((path) => /documents.[\da-f]{40}$/.test(path));
  return { space, record: join(store, "runs/r1.json"), documents: documents.map((path) => join(store, path)) };
}

function damagedFile(dice, { record, documents }) {
  // A snapshot's times differ from one run to the next, so no damage is sure to be harmless but this.
  if (dice.below(5) === 0) return [record, `${readFileSync(record, "utf8")}\r\n`];
  if (dice.below(3) > 0) return [record, dice.json(JSON.parse(readFileSync(record, "utf8")))];
  const file = dice.pick(documents);
  return [file, Buffer.from(dice.text([readFileSync(file, "latin1")]), "latin1")];
}

fuzz(
  "a damaged snapshot is refused, or plans to touch only what the run changed",
  { rounds: 20, refusals: [InputError], prepare: snapshotted, make: damagedFile },
  async ([file, content], _, { space }) => {
    const whole = readFileSync(file);
    writeFileSync(file, content);
    try {
      assert.doesNotMatch(JSON.stringify(await space.rollback("r1", { dryRun: true })), /c\.txt/);
    } finally {
      writeFileSync(file, whole);
    }
  },
);

async function spooling(t) {
  const gate = await openGate({ policy: {}, ledger: "memory" });
  t.after(() => gate.close());
  return { run: await gate.startRun({ door: "test" }), folder: join(scratch(t), "spool") };
}

const span = (run, n) => ({
  run,
  source: "s",
  n,
  at: 1,
  type: "begin",
  id: `a${n}`,
  kind: "chain",
  name: "step",
  captured: { mark: "captured", value: 1 },
});

fuzz(
  "a damaged line in a spool does not hold up the spans after it",
  { rounds: 40, prepare: spooling, make: (dice, { run }) => dice.json(span(run.id, 1 + dice.below(1e6))) },
  async (text, _, { run, folder }) => {
    mkdirSync(folder, { recursive: true });
    const lines = [JSON.stringify(identify(process.pid)), text, JSON.stringify(span(run.id, 1))];
    writeFileSync(join(folder, "left.jsonl"), lines.join("\n"));
    const sender = new SpanSender(run.ledger, folder);
    try {
      await sender.close();
      assert.deepEqual(readdirSync(folder), []);
      assert.ok((await run.ledger.timeline({ run: run.id, content: true })).steps.length > 0);
    } finally {
      rmSync(folder, { recursive: true });
    }
  },
);

test("nor does a line with a number that a double would round", async (t) => {
  const { run, folder } = await spooling(t);
  const sender = new SpanSender(run.ledger, folder);
  sender.post({ ...span(run.id, 1), parent: 2n ** 53n });
  sender.post(span(run.id, 2));
  await sender.close();
  assert.ok((await run.ledger.timeline({ run: run.id })).steps.some(({ id }) => id === "a2"));
});

fuzz(
  "a Chain of Consciousness file gains an entry, or is left as it is",
  { rounds: 40, prepare: scratch, make: (dice) => dice.json({ seq: 3, entry_hash: "ab" }) },
  async (text, _, folder) => {
    const file = join(folder, "chain.jsonl");
    writeFileSync(file, text);
    const before = readFileSync(file, "utf8");
    const error = await appendToChain(file, "a", "data").catch((error) => error);
    if (error) assert.match(error.message, /left as it is/);
    const after = readFileSync(file, "utf8");
    assert.ok(error ? after === before : after.startsWith(before) && after.length > before.length);
  },
);
