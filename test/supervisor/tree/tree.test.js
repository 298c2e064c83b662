import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { chmodSync, existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { scratch } from "../../support/environment.js";
import { adopt, Cgroup, endTree, launch, parseStat, Tree, thisSystem } from "../../support/internals.js";
import { until } from "../../support/until.js";
import { alive, ESCAPEES, escapeesIn, LINUX, POSIX, written } from "../escapees.js";

const probe = Cgroup.create();
probe?.remove();
const SKIP = {
  cgroup: !probe && "no cgroup can be made here",
  subreaper: (process.platform !== "linux" || !existsSync("/usr/bin/perl")) && "needs Linux and Perl",
  lineage: POSIX.skip,
};

async function start(t, backend, command, env = { PATH: process.env.PATH }) {
  let launched;
  t.after(async () => {
    await endTree(launched.tree, { grace: 0 });
    launched.tree.release();
  });
  const cwd = scratch(t);
  const argv = typeof command === "string" ? ["sh", "-c", command] : command;
  launched = await launch({ command: argv, cwd, env, stdio: ["ignore", "ignore", "ignore"], detached: true, backend });
  assert.equal(launched.tree.backend, backend);
  return { ...launched, cwd };
}

const sizeOf = (file) => statSync(file, { throwIfNoEntry: false })?.size ?? 0;

for (const backend of ["cgroup", "subreaper"]) {
  describe(`a tree that the kernel keeps, by ${backend}`, { skip: SKIP[backend] }, () => {
    test("a server in its own session and a daemon that forked twice die with the agent", async (t) => {
      const { tree, cwd } = await start(t, backend, `${ESCAPEES} wait`);
      const processes = await escapeesIn(t, cwd);
      assert.equal(alive(processes).length, 4);
      assert.deepEqual(await endTree(tree, { grace: 0 }), { survivors: [], gone: true, spared: [] });
      assert.deepEqual(alive(processes), []);
    });

    test("another process finds the escapees from the handle alone, after the agent has gone", async (t) => {
      const { tree, cwd, exit } = await start(t, backend, ESCAPEES);
      const handle = JSON.parse(JSON.stringify(tree.handle));
      const processes = await escapeesIn(t, cwd);
      await exit;
      await endTree(new Tree(handle), { grace: 30_000 });
      assert.deepEqual(alive(processes), []);
    });

    test("a process that keeps forking and exiting cannot outrun the kill", { skip: SKIP.subreaper }, async (t) => {
      const hop = `use POSIX; $| = 1; open F, ">>hops"; for (1..20000) { fork and POSIX::_exit(0); setsid; syswrite F, "." }`;
      const { tree, cwd } = await start(t, backend, ["perl", "-e", hop]);
      const hops = join(cwd, "hops");
      await until("it hops", () => sizeOf(hops) > 20);
      assert.equal((await endTree(tree, { grace: 0 })).gone, true);
      const made = sizeOf(hops);
      await sleep(100);
      assert.equal(sizeOf(hops), made);
      assert.ok(made < 20_000);
    });
  });
}

for (const backend of ["cgroup", "subreaper", "lineage"]) {
  describe(`a processes tracked by ${backend}`, { skip: SKIP[backend], concurrency: true }, () => {
    test("the grace ends as soon as all are gone, even those that were stopped", async (t) => {
      const { tree, cwd, exit } = await start(
        t,
        backend,
        "trap 'exit 7' TERM; echo $$ > root; kill -STOP $$; sleep 120",
      );
      const [root] = await written(t, cwd, "root");
      await until("it has stopped", () => thisSystem.find(root.pid).stopped);
      await endTree(tree, { grace: 3_600_000 });
      assert.deepEqual(await exit, { code: 7 });
    });

    test("a frozen tree does nothing until it is thawed", async (t) => {
      // It works only when it is given input, so no write of its is under way at the freeze.
      const script = "mkfifo in; (exec 3<>in; echo > work; exec timeout 120 cat <&3 >> work) & wait";
      const { tree, cwd } = await start(t, backend, script);
      const work = join(cwd, "work");
      await until("it is ready", () => sizeOf(work) === 1);
      writeFileSync(join(cwd, "in"), ".");
      await until("it works", () => sizeOf(work) === 2);
      tree.freeze();
      writeFileSync(join(cwd, "in"), ".");
      await sleep(100);
      assert.equal(sizeOf(work), 2);
      tree.thaw();
      await until("it works again", () => sizeOf(work) === 3);
    });

    test("the command gets its arguments and its environment exactly, and no descriptor that a shell would use", async (t) => {
      const env = { PATH: process.env.PATH, LC_ALL: "xx_XX", PERL5OPT: "-Mnone", ODD: "a=b\n é", EMPTY: "" };
      const script = `printf '%s|' "$@" "$ODD" "\${EMPTY-unset}" > seen; (: >&3) 2>/dev/null && exit 1; exit 42`;
      const { cwd, exit } = await start(t, backend, ["sh", "-c", script, "sh", "", "a b", "$x;é\n"], env);
      assert.deepEqual(await exit, { code: 42 });
      assert.equal(readFileSync(join(cwd, "seen"), "utf8"), "|a b|$x;é\n|a=b\n é||");
    });

    test("a command that does not exist is told apart from one that fails, and meets no shell", async (t) => {
      assert.deepEqual(await (await start(t, backend, ["exit 0; no-such-program"])).exit, { error: "ENOENT" });
      assert.deepEqual(await (await start(t, backend, ["/dev/null/program"])).exit, { error: "ENOTDIR" });
    });
  });

  // It stands apart from those, since it holds this process's clock until the shell has heard each signal.
  test(`a tree tracked by ${backend} is sent one SIGTERM, then one SIGINT, then SIGKILL`, {
    skip: SKIP[backend],
  }, async (t) => {
    const script = `trap 'echo TERM >> got' TERM; trap 'echo INT >> got' INT; mkfifo f; exec 3<>f; : > got; echo $$ > root
      for i in 1 2 3 4 5 6; do read line <&3; done`;
    const { tree, cwd, exit } = await start(t, backend, script);
    await written(t, cwd, "root");
    const got = () => readFileSync(join(cwd, "got"), "utf8");
    let now = Math.ceil(performance.now());
    const clock = t.mock.method(performance, "now", () => now);
    const ending = endTree(tree, { grace: 2000 });
    for (const [heard, step] of [
      ["TERM\n", 1200],
      ["TERM\nINT\n", 800],
    ]) {
      await until(`it has heard ${heard}`, () => got() === heard);
      now += step - 1;
      await sleep(100);
      assert.deepEqual([got(), tree.members().length], [heard, 1]);
      now += 1;
    }
    assert.equal((await ending).gone, true);
    clock.mock.restore();
    assert.deepEqual(await exit, { signal: 9 });
    assert.equal(got(), "TERM\nINT\n");
  });
}

test("lineage keeps an orphan that it saw once, and one that stayed in the session", LINUX, async (t) => {
  const script = `mkfifo go; setsid sleep 120 & echo $! > server; read line < go; (sleep 120 & echo $! > orphan)`;
  const { tree, cwd, exit } = await start(t, "lineage", script);
  const [server] = await written(t, cwd, "server");
  tree.members();
  writeFileSync(join(cwd, "go"), "\n");
  const [orphan] = await written(t, cwd, "orphan");
  await exit;
  await endTree(tree, { grace: 0 });
  assert.deepEqual(alive([server, orphan]), []);
});

test("a cgroup is removed afterwards, and what was left in it runs on", { skip: SKIP.cgroup }, async (t) => {
  const { tree, cwd } = await start(t, "cgroup", "echo $$ > root; exec sleep 120");
  const processes = await written(t, cwd, "root");
  const { cgroup } = tree.handle;
  tree.freeze();
  tree.release();
  assert.equal(existsSync(cgroup), false);
  assert.equal(alive(processes).length, 1);
});

test("a handle that names a cgroup which killcord did not make gives no hold on it", (t) => {
  assert.equal(new Tree({ cgroup: scratch(t), known: [] }).backend, "lineage");
});

test("a process that took the number of a member is not signalled", POSIX, async (t) => {
  const stranger = spawn("sleep", ["120"], { stdio: "ignore", detached: true });
  t.after(() => stranger.kill("SIGKILL"));
  const entry = thisSystem.find(stranger.pid);
  const earlier = { pid: entry.pid, started: entry.started - 1 };
  await endTree(new Tree({ known: [earlier], subreaper: earlier }, thisSystem, { leader: earlier }), { grace: 0 });
  assert.deepEqual(alive([entry]), [entry.pid]);
});

test("a daemon whose session took the number of a member's old one is not a member", (t) => {
  const entry = (pid, started, parent, session) => ({ pid: 5e6 + pid, started, parent, session, group: session });
  const [reaper, leader] = [entry(1, 1, 1, 7), entry(2, 2, 5e6 + 1, 5e6 + 2)];
  const [stayer, orphan] = [entry(3, 3, leader.pid, leader.pid), entry(4, 9, 1, leader.pid)];
  let now = 0;
  t.mock.method(performance, "now", () => now);
  const takesOrphan = ({ after, subreaper, stayers = [] }) => {
    let listed = [reaper, leader, ...stayers];
    const tree = new Tree({ known: [leader], subreaper }, { list: () => listed });
    tree.members();
    now += after;
    listed = [reaper, orphan, ...stayers];
    return tree.members().includes(orphan);
  };
  assert.equal(takesOrphan({ after: 1000 }), true);
  assert.equal(takesOrphan({ after: 3_600_000, stayers: [stayer] }), true);
  assert.equal(takesOrphan({ after: 3_600_000 }), false);
  assert.equal(takesOrphan({ after: 1000, subreaper: reaper }), false);
});

test("a process that cannot be looked at is not taken for dead", LINUX, () => {
  const program = `import { openSync } from "node:fs";
    import { thisSystem } from "${import.meta.resolve("../../support/internals.js")}";
    try { for (let n = 0; n < 2000; n++) openSync("/dev/null"); } catch {}
    try { thisSystem.find(process.pid); } catch (error) { process.exit(error.code === "EMFILE" ? 42 : 1); }`;
  const limited = ['ulimit -n 1024; exec "$@"', "sh", process.execPath, "--input-type=module", "-e", program];
  assert.equal(spawnSync("sh", ["-c", ...limited]).status, 42);
});

test("pid 1, this process and its ancestors are never members", () => {
  const tree = new Tree({ known: [1, process.pid, process.ppid].flatMap((pid) => thisSystem.find(pid) ?? []) });
  assert.deepEqual(tree.members(), []);
  assert.equal(tree.containsSelf, true);
});

test("adopting the head of a pipeline leaves the rest of the pipeline out", LINUX, async (t) => {
  const cwd = scratch(t);
  const script = `set -m; sh -c 'echo $$ > head; exec sleep 120' | sh -c 'echo $$ > tail; exec sleep 120' & wait`;
  spawn("bash", ["-c", script], { cwd, stdio: "ignore" });
  const [head, tail] = await written(t, cwd, "head", "tail");
  assert.equal(tail.group, head.pid);
  await endTree(adopt(head, "lineage"), { grace: 0 });
  assert.deepEqual(alive([head, tail]), [tail.pid]);
});

test("a process that no signal reaches is named as a survivor", POSIX, async (t) => {
  const { root } = await start(t, "lineage", ["sleep", "120"]);
  const powerless = { ...thisSystem, suspends: false, signal() {} };
  const { survivors, gone } = await endTree(new Tree({ known: [root] }, powerless), { grace: 0, verifyFor: 20 });
  assert.equal(gone, false);
  assert.deepEqual(
    survivors.map(({ pid, name }) => [pid, name]),
    [[root.pid, "sleep"]],
  );
});

test("an unprivileged user's escapees die too", {
  skip: SKIP.subreaper || (process.getuid() !== 0 && "needs root"),
}, (t) => {
  const cwd = scratch(t);
  chmodSync(cwd, 0o777);
  const program = `
    import { existsSync } from "node:fs";
    import { endTree, launch } from "${import.meta.resolve("../../support/internals.js")}";
    process.setgid(65534);
    process.setuid(65534);
    const command = ["sh", "-c", ${JSON.stringify(`${ESCAPEES} until [ -s daemon ]; do sleep 0.01; done`)}];
    const { tree, exit } = await launch({ command, cwd: ".", env: process.env, stdio: ["ignore", "ignore", 2], detached: true });
    await exit;
    console.log(tree.backend, (await endTree(tree, { grace: 0 })).gone);`;
  const { stdout, stderr } = spawnSync(process.execPath, ["--input-type=module", "-e", program], {
    cwd,
    encoding: "utf8",
  });
  assert.equal(stdout, "subreaper true\n", stderr);
  for (const name of ["plain", "server", "daemon"]) {
    assert.equal(thisSystem.find(Number(readFileSync(join(cwd, name), "utf8"))), undefined);
  }
});

test("a name with brackets and spaces cannot pass for other fields, nor live threads for a zombie", () => {
  const stat = (state, threads) => `7 (a) Z 1 (b) ${state} 3 7 2 0 -1 0 0 0 0 0 0 0 0 0 20 0 ${threads} 0 555 0 0 0`;
  const { pid, name, parent, group, session, started } = parseStat(stat("S", 1));
  assert.deepEqual([pid, name, parent, group, session, started], [7, "a) Z 1 (b", 3, 7, 2, 555]);
  assert.equal(parseStat(stat("Z", 1)), undefined);
  assert.equal(parseStat(stat("Z", 2)).pid, 7);
});
