import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, openSync, readFileSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { thisSystem } from "../support/internals.js";
import { HANG_MS } from "../support/processes.js";
import { until } from "../support/until.js";
import { alive, allGone, written } from "./escapees.js";
import { ground, KILLCORD, NODE, WAITS } from "./ground.js";

const skip = (process.platform !== "linux" || !existsSync("/usr/bin/script")) && "needs script(1) of util-linux";

/** An interactive shell on a real pseudo-terminal. */
function terminal(t, { env, cwd }) {
  const shell = "exec bash --norc --noediting -i";
  const script = spawn("script", ["-qfec", shell, "/dev/null"], {
    cwd,
    env: { ...env, TERM: "xterm", PS1: "ready> " },
    timeout: HANG_MS,
  });
  t.after(() => script.kill("SIGKILL"));
  let screen = "";
  script.stdout.setEncoding("utf8").on("data", (text) => {
    screen += text;
  });
  return {
    type: (text) => script.stdin.write(text),
    async shows(pattern) {
      const match = await until(`the terminal shows ${pattern}`, () => pattern.exec(screen)).catch((error) => {
        throw new Error(`${error.message}, but it shows:\n${screen}`);
      });
      screen = screen.slice(match.index + match[0].length);
      return match;
    },
    hangUp: () => script.kill("SIGKILL") && once(script, "exit"),
    async close() {
      script.stdin.write("exit\n");
      await once(script, "exit");
    },
  };
}

const AGENT = `
const fs = require("node:fs");
let presses = 0;
process.on("SIGINT", () => console.log("interrupt", ++presses));
process.stdout.on("resize", () => console.log("columns", process.stdout.columns));
process.stdin.on("data", (line) => {
  if (String(line) === "suspend\\n") process.kill(process.pid, "SIGTSTP");
  else if (String(line) === "quit\\n") process.exit(10 + presses);
  else console.log("heard", String(line).trim());
});
fs.writeFileSync("root", process.pid + "\\n");
fs.writeFileSync("/dev/tty", "on " + fs.readlinkSync("/proc/self/fd/0") + " " + [0, 1, 2].map(require("node:tty").isatty) + "\\n");
setTimeout(() => process.exit(), 100000);
`;

describe("on a terminal", { skip, concurrency: true }, () => {
  for (const means of ["cgroup", "subreaper"]) {
    test(`an agent keeps its input, resize, Ctrl-C, Ctrl-Z and exit code (${means}, or the next best)`, async (t) => {
      const place = ground(t, { KILLCORD_TREE: means });
      writeFileSync(join(place.cwd, "agent.cjs"), AGENT);
      const tty = terminal(t, place);
      tty.type(`${KILLCORD} run --no-snapshot --stall 10m -- ${NODE} agent.cjs\n`);
      // The supervisor handles keys from its first line on, which may come before or after the agent's.
      const [, device] = await tty.shows(/^(?=.*processes tracked by).*?on (\S+) true,true,true/s);
      const [root] = await written(t, place.cwd, "root");

      execFileSync("stty", ["-F", device, "columns", "123", "rows", "40"]);
      await tty.shows(/columns 123/);
      for (const press of [1, 2]) {
        tty.type("\x03");
        await tty.shows(new RegExp(`interrupt ${press}`));
      }
      for (const suspend of ["\x1a", "suspend\n"]) {
        tty.type(suspend);
        await tty.shows(/Stopped/);
        await until("it is suspended", () => thisSystem.find(root.pid).stopped);
        tty.type("fg\n");
        await until("it is continued", () => !thisSystem.find(root.pid).stopped);
        tty.type("hello\n");
        await tty.shows(/heard hello/);
      }
      tty.type("quit\n");
      await tty.shows(/ready> /);
      tty.type("echo code $?\n");
      assert.equal((await tty.shows(/code (\d+)/))[1], "12");
      await tty.close();
    });
  }

  for (const means of ["cgroup", "subreaper"]) {
    test(`Ctrl-Z also suspends a process that ignores it, or is in another session (${means}, or the next best)`, async (t) => {
      const place = ground(t, { KILLCORD_TREE: means });
      const tty = terminal(t, place);
      const echoes = (name) => `echo $$ > ${name}; exec cat ${name}.in > ${name}.out`;
      const names = ["root", "away"];
      for (const name of names) execFileSync("mkfifo", [join(place.cwd, `${name}.in`)]);
      const pipes = names.map((name) => openSync(join(place.cwd, `${name}.in`), "r+"));
      t.after(() => pipes.forEach((pipe) => void closeSync(pipe)));
      writeFileSync(join(place.cwd, "job"), `trap "" TSTP; setsid sh -c '${echoes("away")}' & ${echoes("root")}`);
      const sendAll = () => pipes.map((pipe) => writeSync(pipe, "."));
      const sizes = () => names.map((name) => place.sizeOf(`${name}.out`)).join();
      tty.type(`${KILLCORD} run --no-snapshot --timeout 10m -- sh job\n`);
      await tty.shows(/processes tracked by/);
      sendAll();
      await until("both work", () => sizes() === "1,1");

      tty.type("\x1a");
      await tty.shows(/Stopped/);
      sendAll();
      tty.type(`${KILLCORD} status\n`);
      await tty.shows(/Live runs/);
      assert.equal(sizes(), "1,1");
      tty.type("fg\n");
      await until("both go on", () => sizes() === "2,2");
      tty.type("\x03");
      await allGone(await written(t, place.cwd, ...names));
      await tty.shows(/left behind/);
      await tty.close();
    });
  }

  test("writes to it put off a stall, and a killed agent does not leave it raw", async (t) => {
    const place = ground(t);
    const tty = terminal(t, place);
    const agent = "stty raw -echo; for i in 1 2 3 4 5 6 7 8; do echo tick $i; sleep 0.4; done; exec sleep 100";
    tty.type(`${KILLCORD} run --no-snapshot --stall 2500ms -- sh -c '${agent}'; echo code $?; stty -a\n`);
    await tty.shows(/tick 8/);
    await tty.shows(/It stalled/);
    await tty.shows(/code 3/);
    await tty.shows(/ icanon .* echo /s);
    await tty.close();
  });

  test("lineage finds an orphan that it never saw, by the group that it shares with the supervisor", async (t) => {
    const place = ground(t, { KILLCORD_TREE: "lineage" });
    const tty = terminal(t, place);
    tty.type(`${KILLCORD} run --no-snapshot --leftovers end -- sh -c '(sleep 100 & echo $! > orphan)'\n`);
    await tty.shows(/Ended 1 process/);
    assert.deepEqual(alive(await written(t, place.cwd, "orphan")), []);
    await tty.close();
  });

  test("closing it ends the command, and the supervisor exits with the command's code", async (t) => {
    const place = ground(t);
    const tty = terminal(t, place);
    writeFileSync(
      join(place.cwd, "job"),
      `trap : HUP; ${KILLCORD} run --no-snapshot -- sh -c '${WAITS}'; echo $? > code`,
    );
    tty.type("sh job\n");
    await tty.shows(/processes tracked by/);
    const processes = await written(t, place.cwd, "root");
    await tty.hangUp();
    await until("the supervisor has exited", () => place.sizeOf("code") > 0);
    assert.equal(readFileSync(join(place.cwd, "code"), "utf8"), "129\n");
    assert.deepEqual(alive(processes), []);
  });

  test("under nohup the run outlives it", async (t) => {
    const place = ground(t);
    const tty = terminal(t, place);
    const agent = "echo $$ > root; for i in $(seq 1200); do [ -e go ] && exit 42; sleep 0.05; done";
    writeFileSync(
      join(place.cwd, "job"),
      `trap : HUP; nohup ${KILLCORD} run --no-snapshot -- sh -c '${agent}'; echo $? > code`,
    );
    tty.type("echo $$ > shell; sh job &\n");
    const [shell] = await written(t, place.cwd, "shell", "root");
    await tty.hangUp();
    await allGone([shell]);
    writeFileSync(join(place.cwd, "go"), "");
    await until("the supervisor has exited", () => place.sizeOf("code") > 0);
    assert.equal(readFileSync(join(place.cwd, "code"), "utf8"), "42\n");
  });

  test("Ctrl-C that ends the command also ends the shell's loop", async (t) => {
    const place = ground(t);
    const tty = terminal(t, place);
    tty.type(`for i in 1 2; do ${KILLCORD} run --no-snapshot -- sleep 100; touch went-on; done\n`);
    await tty.shows(/processes tracked by/);
    tty.type("\x03");
    await tty.shows(/ready> /);
    tty.type(`for i in 1 2; do ${KILLCORD} run --no-snapshot -- sh -c 'kill -INT $$'; touch went-on; done\n`);
    await tty.shows(/ready> /);
    assert.equal(existsSync(join(place.cwd, "went-on")), false);
    await tty.close();
  });
});
