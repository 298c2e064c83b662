import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import {
  changesOf,
  diff,
  findRun,
  limitsOf,
  listSnapshots,
  markEnd,
  readRecord,
  StepRecorder,
  thisSystem,
} from "../../support/internals.js";
import { manyFiles, workspace } from "../../support/workspace.js";

const LINES = "one\n-\n-\n-\ntwo\n";
/** A file's time is a few milliseconds behind the clock, so two moments closer than this count as one. */
const APART_MS = 40;

/** A run named "r" that has begun. `call` is one tool call of its agent's, which writes `files` or runs a function. */
async function stepped(t, files, { limits: own, session } = {}) {
  const w = workspace(t, files);
  const said = [];
  const limits = { ...limitsOf(w.env), ...own };
  await w.start("r", { session });
  const pids = [];
  const listProcesses = async () => pids.flatMap((pid) => thisSystem.find(pid) ?? []);
  const quiet = { listProcesses, onBackground() {}, say: (text) => said.push(text) };
  const { listener: tell } = new StepRecorder({ run: "r", folder: w.folder, env: w.env, limits, ...quiet });
  let calls = 0;
  const begin = async (more) => {
    const id = ++calls;
    await tell({ kind: "before", key: `${id}`, call: { tool: "edit", run: "r", id }, ...more });
    return (outcome = "ended", began = undefined) => tell({ kind: "after", key: `${id}`, outcome, began });
  };
  const call = async (work) => {
    const end = await begin();
    await (typeof work === "function" ? work() : w.write(work));
    await end();
  };
  const listed = () => listSnapshots("r", { env: w.env }).map(({ files }) => files.join(" "));
  /** Starts a process of the agent's, which evaluates each line that it is given and then prints a dot. */
  const worker = async (program, args, more = []) => {
    const child = spawn(program, args, { cwd: w.folder, env: w.env, stdio: ["pipe", "pipe", "ignore", ...more] });
    t.after(() => child.kill("SIGKILL"));
    pids.push(child.pid);
    const run = (line) => {
      child.stdin.write(`${line}\n`);
      return once(child.stdout, "data");
    };
    await run("1");
    return run;
  };
  return {
    ...w,
    worker,
    said,
    tell,
    begin,
    call,
    listed,
    stored: (name) => join(w.env.KILLCORD_HOME, "snapshots/runs", name),
  };
}

test("a user's edit between calls is kept or merged, and a conflict is left and named", async (t) => {
  const w = await stepped(t, { both: LINES, clash: LINES, mine: "old" });
  await w.call({ both: LINES.replace("one", "agent"), clash: LINES.replace("one", "agent"), made: "agent" });
  w.write({ both: w.read("both").replace("two", "user"), clash: LINES.replace("one", "user"), mine: "user" });
  await w.call(() => {});
  assert.deepEqual([(await w.end("r")).changed, w.listed()], [["both", "clash", "made"], ["both clash made"]]);
  const ended = w.picture();

  const { merged, kept, left, removed } = await w.rollback("r", { force: true });
  assert.deepEqual([merged, kept, left, removed], [["both"], ["mine"], [{ path: "clash", why: "conflict" }], ["made"]]);
  assert.deepEqual(["both", "clash", "mine"].map(w.read), [
    LINES.replace("two", "user"),
    LINES.replace("one", "user"),
    "user",
  ]);
  await w.rollback("r", { overwrite: true });
  assert.deepEqual(["clash", "mine"].map(w.read), [LINES, "user"]);
  await w.rollback("r", { undo: true });
  assert.deepEqual(w.picture(), ended);
  await w.rollback("r", { exact: true });
  assert.deepEqual(["both", "clash", "mine"].map(w.read), [LINES, LINES, "old"]);
});

test("a rollback to a step leaves later edits and untouched times alone, and goes forward again", async (t) => {
  const w = await stepped(t, { a: "0", b: LINES, still: "0" });
  await w.call({ a: "1", early: "1" });
  await w.call({ a: "2" });
  await w.call({ a: "3", b: LINES.replace("one", "agent") });
  await w.end("r");
  w.write({ b: w.read("b").replace("two", "after the end") });
  const times = () => ["still", "early", "b"].map((path) => fs.statSync(w.at(path)).mtimeMs);
  const before = times();
  assert.deepEqual((await w.rollback("r", { to: 1 })).left, [{ path: "b", why: "changed-later" }]);
  assert.deepEqual([w.read("a"), times()], ["1", before]);
  await w.rollback("r", { to: "2" });
  assert.equal(w.read("a"), "2");
  for (const back of ["1", "3"]) {
    await w.rollback("r", { undo: true });
    assert.equal(w.read("a"), back);
  }
  await assert.rejects(w.rollback("r", { undo: true }), /nothing to undo/);
});

test("paths limit a rollback and a diff, bring their folders and their database along, and must exist", async (t) => {
  const w = await stepped(t, { "src/a": "0\n", "src/b": "0\n", "x.db": "0", "x.db-wal": "0", other: "0" });
  await w.call(() => {
    w.remove("src");
    w.write({ "x.db": "1", "x.db-wal": "1", other: "1" });
  });
  await w.end("r");
  fs.symlinkSync(w.folder, join(w.root, "link"));
  const { files } = await diff("r", { env: w.env, paths: [join(w.root, "link/src/a")], stat: true });
  assert.deepEqual(files, [{ path: "src/a", added: 0, removed: 1 }]);
  const { restored } = await w.rollback("r", { paths: ["a", "../x.db"], cwd: w.at("src") });
  assert.deepEqual([restored, w.read("other")], [["src/", "src/a", "x.db", "x.db-wal"], "1"]);
  for (const [options, refusal] of [
    [{ paths: ["scr"] }, /No snapshot of the run has .*scr/],
    [{ paths: [".."] }, /not a path in the run's folder/],
    [{ to: 7 }, /no snapshot "7"/],
    [{ to: "" }, /no snapshot ""/],
    [{ to: 1, undo: true }, /Leave out --to/],
  ]) {
    await assert.rejects(w.rollback("r", options), refusal);
  }
});

test("a database of which the user changed one file and the agent another is left whole", async (t) => {
  const w = await stepped(t, { "x.db": "0", "x.db-wal": "0" });
  await w.call({ "x.db": "agent" });
  w.write({ "x.db-wal": "user" });
  await w.end("r");
  await w.rollback("r");
  assert.deepEqual(["x.db", "x.db-wal"].map(w.read), ["agent", "user"]);
});

test("a call that was rejected claims nothing, and one that was cut short by the run's end claims its changes", async (t) => {
  const w = await stepped(t);
  await (await w.begin())("not-run");
  const given = { key: "given up", call: { tool: "edit", run: "r", id: 9 }, outcome: "not-run" };
  await Promise.all(["before", "after"].map((kind) => w.tell({ ...given, kind })));
  w.write({ first: "user" });
  await w.begin();
  w.write({ second: "user" });
  await w.tell({ kind: "idle", run: "r" });
  await w.begin();
  w.write({ last: "agent" });
  await w.end("r");
  const { removed, kept } = await w.rollback("r");
  assert.deepEqual([removed, kept], [["last"], ["first", "second"]]);
});

/** Moves the open calls back in time, as if they had been waiting for a person. */
function age(w, ms = 60_000) {
  const activity = JSON.parse(fs.readFileSync(w.stored("r.calls"), "utf8"));
  for (const open of activity.calls) open.at -= ms;
  fs.writeFileSync(w.stored("r.calls"), JSON.stringify(activity));
}

test("what the user saves during a permission prompt, or after rejecting a call, stays", async (t) => {
  const w = await stepped(t, { gone: "0", real: "0" });
  fs.symlinkSync("real", w.at("link"));
  const edited = await w.begin({ paths: [w.at("new/file"), w.at("link")] });
  age(w);
  w.write({ "during an edit": "user", "new/file": "agent", link: "agent" });
  w.remove("gone");
  await edited();

  const ran = await w.begin();
  age(w);
  w.write({ "before a command": "user" });
  await sleep(APART_MS);
  const began = Date.now() + 2000;
  w.write({ command: "agent" });
  await ran("ended", began);

  await w.begin({ queue: "main" });
  age(w);
  w.write({ "before the next call": "user" });
  const told = await w.begin({ queue: "main" });
  age(w);
  w.write({ "before the next prompt": "user" });
  await told("unreported");
  await w.end("r");
  const { removed, restored, kept } = await w.rollback("r");
  assert.deepEqual([removed, restored], [["command", "new/", "new/file"], ["real"]]);
  assert.deepEqual(kept, [
    "before a command",
    "before the next call",
    "before the next prompt",
    "during an edit",
    "gone",
    "link",
  ]);
});

test("with hooks alone, a call that was killed is rolled back, but not what changed long after it began", async (t) => {
  const w = await stepped(t, { a: "0" }, { session: true });
  w.git("init", "-q", "--template=");
  await w.begin();
  w.write({ a: "agent" });
  assert.deepEqual((await changesOf("r", w.env)).files, [{ path: "a", change: "changed" }]);
  const { restored, inferred } = await w.rollback("r");
  assert.deepEqual([restored, inferred], [["a"], ["a"]]);
  await w.begin();
  age(w);
  w.write({ a: "user" });
  const commit = w.commit("The user's");
  await w.rollback("r");
  assert.deepEqual([w.read("a"), w.git("rev-parse", "HEAD")], ["user", commit]);
});

test("a dry run during a long call takes none of that call's work for the user's", async (t) => {
  const w = await stepped(t, {}, { session: true });
  const end = await w.begin();
  w.write({ a: "agent" });
  assert.deepEqual((await w.rollback("r", { dryRun: true })).removed, ["a"]);
  age(w);
  await w.rollback("r", { dryRun: true });
  await end();
  assert.deepEqual((await w.rollback("r")).removed, ["a"]);
});

test("a client that exits after a rejected call leaves the user's later edits theirs", async (t) => {
  const w = await stepped(t);
  await w.begin({ queue: "main" });
  age(w);
  w.write({ mine: "user" });
  await markEnd("r", w.env, { exited: true });
  assert.deepEqual((await w.rollback("r")).kept, ["mine"]);
});

const COUNTING = [0xef53, 0x58465342, 0x9123683e, 0x794c7630];
const counted = {
  skip: !(process.platform === "linux" && COUNTING.includes(fs.statfsSync(tmpdir()).type)) && "needs Linux and a disk",
};
const SHELL = ["sh", ["-c", 'while read -r line; do eval "$line"; echo .; done']];

test(
  "a process that only logs or watches takes none of the user's edits, and its own are rolled back",
  counted,
  async (t) => {
    const w = await stepped(t, { edited: "0\n", appended: "0\n", ticks: "0\n" });
    let shell;
    await w.call(async () => {
      shell = await w.worker(...SHELL);
      await shell("exec 3>>server.log");
    });
    const between = async (work, files) => {
      await sleep(APART_MS);
      await work();
      if (files) w.write(files);
      await w.call(() => {});
    };
    const log = () => {
      // On ext4 with no journal, whoever first changes an inode after it was written out is counted as storing a page.
      fs.utimesSync(w.at("server.log"), new Date(), new Date());
      return shell("echo GET /a/path/that/was/asked/for >&2; echo GET / >&3");
    };
    await between(log, { edited: "user\n", appended: "0\nuser\n" });
    await between(() => shell("echo tick >> ticks; echo built > built"));
    await between(() => shell("echo tock >> ticks"));

    let watcher;
    const script =
      'fs.watch(".", () => {}); readline.createInterface(process.stdin).on("line", (line) => console.log(eval(line)))';
    await w.call(async () => {
      watcher = await w.worker(process.execPath, ["-e", script]);
    });
    await between(() => watcher('fs.writeFileSync("../cache", "rebuilt")'), { source: "user" });
    await w.end("r");
    const { restored, removed, kept, inferred, left } = await w.rollback("r");
    assert.deepEqual(
      { restored, removed, kept, inferred, left },
      {
        restored: ["ticks"],
        removed: ["built", "server.log"],
        kept: ["appended", "edited", "source"],
        inferred: ["built", "ticks"],
        left: [],
      },
    );
  },
);

test(
  "the files that the agent's program holds open are its own, as is the work of a process started between calls",
  counted,
  async (t) => {
    const w = await stepped(t);
    const program = await w.worker(...SHELL);
    await program("exec 3>agent.log");
    await sleep(APART_MS);
    await w.call(() => {});
    const worker = await w.worker(...SHELL);
    await w.call(() => {});
    await sleep(APART_MS);
    await program("echo thinking >&3; echo transcript > ../transcript");
    w.write({ mine: "user" });
    await w.call(() => {});
    await worker("echo agent > made");
    await w.end("r");
    const { removed, kept } = await w.rollback("r");
    assert.deepEqual([removed, kept], [["agent.log", "made"], ["mine"]]);
  },
);

test("a session goes on after a rollback and after its end, and neither makes the agent's work the user's", async (t) => {
  const w = await stepped(t, { a: "0" }, { session: true });
  await w.call({ a: "1" });
  await w.call({ a: "2", b: "2" });
  await w.rollback("r", { to: 1 });
  await w.call({ c: "3" });
  await w.end("r");
  await w.rollback("r", { to: 2 });
  await w.run("between", () => {});
  w.write({ mine: "user" });
  await w.call({ a: "4" });
  assert.equal(await findRun("last", { env: w.env }), "r");
  assert.deepEqual(w.listed(), ["a", "a b", "c", "a"]);
  const { left, kept } = await w.rollback("r");
  assert.deepEqual([w.read("a"), fs.readdirSync(w.folder), left, kept], ["0", ["a", "mine"], [], ["mine"]]);
});

test("a folder that is too large gets fewer snapshots, says so once, and still keeps the user's edits", async (t) => {
  const w = await stepped(t, manyFiles("many", 6), { limits: { stepEntries: 5 } });
  await w.call({ a: "agent" });
  await sleep(APART_MS);
  w.write({ mine: "user" });
  await sleep(APART_MS);
  await w.call({ b: "agent" });
  await w.end("r");
  assert.deepEqual([w.listed(), w.said], [["a b"], [readRecord("r", w.env).fewer]]);
  assert.match(w.said[0], /too large to save at each step/);
  assert.deepEqual((await w.rollback("r")).kept, ["mine"]);
});

test("a folder that has been still for a while is read again once a name in it changes", async (t) => {
  const w = await stepped(t, { "still/a": "0", "still/b": "0" });
  await sleep(3 * APART_MS);
  await w.call(() => {});
  await w.call(async () => {
    fs.renameSync(w.at("still/a"), w.at("still/c"));
    await sleep(3 * APART_MS);
  });
  await w.call({ "still/b": "1" });
  assert.deepEqual(w.listed(), ["still/a still/c", "still/b"]);
});

test("a snapshot that fails is said once, and its changes go into the next", async (t) => {
  const w = await stepped(t);
  await w.call({ a: "1" });
  fs.renameSync(w.stored("r.steps"), w.stored("away"));
  await w.call({ b: "2" });
  await assert.rejects(w.rollback("r", { dryRun: true }), /damaged or missing/);
  fs.renameSync(w.stored("away"), w.stored("r.steps"));
  fs.appendFileSync(w.stored("r.steps"), '0123abcd{"cut short by a cra');
  await w.call({ c: "3" });
  await w.end("r");
  assert.deepEqual([w.listed(), w.said.length], [["a", "b", "c"], 1]);
  fs.writeFileSync(w.stored("r.steps"), fs.readFileSync(w.stored("r.steps"), "utf8").replace("agent", "user"));
  await assert.rejects(w.rollback("r"), /damaged or missing/);
});

test("a step's contents outlive the pruning of other runs", async (t) => {
  const w = await stepped(t, { a: "0" }, { session: true });
  for (const a of ["1", "2"]) await w.call({ a });
  await w.run("old", () => {});
  await w.run("new", () => {}, { limits: { ...limitsOf(w.env), storeBytes: 1 } });
  assert.ok(!readRecord("old", w.env)?.start);
  await w.rollback("r", { to: 1, force: true });
  assert.equal(w.read("a"), "1");
});

test("a patch of a folder inside a repository applies there", async (t) => {
  const w = workspace(t, { "pkg/a": "0\n" });
  w.git("init", "-q", "--template=");
  await w.run("r", () => w.write({ "pkg/a": "1\n" }), { folder: w.at("pkg") });
  const { patch, files } = await diff("r", { env: w.env });
  fs.writeFileSync(join(w.root, "patch"), patch);
  w.git("-C", "pkg", "apply", "-R", join(w.root, "patch"));
  assert.deepEqual([w.read("pkg/a"), files[0].path], ["0\n", "a"]);
});
