import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { findProgram } from "../support/internals.js";
import { until } from "../support/until.js";
import { alive, allGone, written } from "./escapees.js";
import { ground, KILLCORD, NODE } from "./ground.js";

const needs = (...programs) => ({
  skip:
    (process.platform !== "linux" || (!process.env.TEST_REQUIRE_ALL && !programs.every((name) => findProgram(name)))) &&
    `needs Linux and ${programs.join(", ")}`,
  concurrency: 3,
});

const TMUX = "tmux -f /dev/null -S socket";
const pane = (name) => `'echo $$ > ${name}; trap "" HUP; exec sleep 120'`;
const awaits = (name) => `for i in $(seq 1200); do [ -e ${name} ] && break; sleep 0.05; done`;

/** An agent starts a tmux server with a session of its own, and then runs `script`. */
async function agentWithTmux(t, means, flags, script) {
  const place = ground(t, { KILLCORD_TREE: means, SHELL: "/bin/sh" });
  const start = `${TMUX} new -d -s agent ${pane("first")}; ${TMUX} display -p '#{pid}' > server`;
  const run = place.run(flags, `${start}; ${script}`);
  const [server, first] = await written(t, place.cwd, "server", "first");
  const user = async (words) => (await promisify(execFile)("sh", ["-c", `${TMUX} ${words}`], place)).stdout;
  const hooks = async () => (await user("show-hooks -g")).includes("killcord");
  const noticed = () => until("the supervisor has noticed the server", hooks);
  return {
    ...place,
    run,
    server,
    first,
    user,
    hooks,
    noticed,
    touch: (name) => writeFileSync(join(place.cwd, name), ""),
  };
}

describe("a tmux server that an agent started", needs("tmux"), () => {
  for (const means of ["cgroup", "subreaper", "lineage"]) {
    test(`is spared with the user's session, and the agent's panes die wherever they are (${means})`, async (t) => {
      const later = `env -i PATH="$PATH" ${TMUX} new -d ${pane("second")}; ${TMUX} new-window -d -t mine ${pane("third")}`;
      const place = await agentWithTmux(t, means, [], `${awaits("go")}; ${later}; echo $$ > root; exec sleep 120`);
      await place.noticed();
      await place.user(`new -d -s mine '(sleep 120 & echo $! > job); echo $$ > mine; exec sleep 120'`);
      place.touch("go");
      const [mine, job, ...agents] = await written(t, place.cwd, "mine", "job", "second", "third", "root");

      const { code, stdout } = await place.cli("kill", "all", "--grace", "0");
      assert.equal(code, 0);
      assert.deepEqual(alive([place.first, ...agents]), []);
      assert.equal(alive([place.server, mine, job]).length, 3);
      assert.match(stdout, new RegExp(`Spared.*tmux: server \\(${place.server.pid}\\)`));
      assert.doesNotMatch(stdout, /none is left/);
      assert.equal((await place.run.done).code, 3);
      await place.user("new-window -t mine true");
      assert.equal(await place.hooks(), false);
    });
  }

  test("is no leftover to end once the user has a session in it", async (t) => {
    const place = await agentWithTmux(t, "subreaper", ["--timeout", "1h"], awaits("go"));
    await place.noticed();
    await place.user(`new -d -s mine ${pane("mine")}`);
    const [mine] = await written(t, place.cwd, "mine");
    place.touch("go");
    const { code, stderr } = await place.run.done;
    assert.equal(code, 0);
    assert.deepEqual(alive([place.server, mine, place.first]), [place.server.pid, mine.pid]);
    assert.match(stderr, /Ended 1 process that the command left behind/);
    assert.match(stderr, /Spared.*tmux: server/);
  });

  test("is spared by a kill typed in a session that the user opened after the run", async (t) => {
    const place = await agentWithTmux(t, "cgroup", [], "true");
    await place.run.done;
    const typed = `echo $$ > mine; ${awaits("go")}; ${KILLCORD} kill all; echo $? > code; exec sleep 120`;
    writeFileSync(join(place.cwd, "typed"), typed);
    await place.user("new -d -s mine 'exec sh typed'");
    await place.user(`split-window -t mine ${pane("other")}`);
    const [mine, other] = await written(t, place.cwd, "mine", "other");
    place.touch("go");
    await until("the kill has returned", () => place.sizeOf("code") > 0 || alive([mine]).length === 0);
    assert.deepEqual(alive([place.server, mine, other, place.first]), [place.server.pid, mine.pid, other.pid]);
  });

  test("dies if only the agent has opened panes, even while the user watches", async (t) => {
    const place = await agentWithTmux(
      t,
      "cgroup",
      [],
      `${awaits("go")}; ${TMUX} split-window ${pane("second")}; echo $$ > root; sleep 120`,
    );
    await place.noticed();
    const watching = place.user("-C attach -t agent").catch(() => {});
    await until("the user is attached", () => place.user("list-clients"));
    place.touch("go");
    const [second] = await written(t, place.cwd, "second", "root");
    const { stdout } = await place.cli("kill", "all", "--grace", "0");
    assert.deepEqual(alive([place.server, place.first, second]), []);
    assert.doesNotMatch(stdout, /Spared/);
    await watching;
  });

  for (const means of ["cgroup", "subreaper"]) {
    test(`does not wake the agent's pane during a pause (${means})`, async (t) => {
      const works = `${TMUX} new -d 'for i in $(seq 6000); do echo >> work; sleep 0.01; done'; sleep 120`;
      const place = await agentWithTmux(t, means, [], works);
      await until("it works", () => place.sizeOf("work") > 0);
      await place.noticed();
      await place.user(`new -d -s mine ${pane("mine")}`);
      await written(t, place.cwd, "mine");
      await place.cli("pause", "all");
      await until("it is paused", () => place.run.output.stderr.includes("Paused"));
      const done = place.sizeOf("work");
      await sleep(200);
      assert.equal(place.sizeOf("work"), done);
      await place.cli("kill", "all", "--grace", "0");
      assert.match(await place.user("list-sessions"), /^mine: /m);
    });
  }
});

describe("a daemon that listens on a socket", needs("ssh-agent", "ss"), () => {
  const SSH_AGENT = 'eval "$(ssh-agent -s -a "$PWD/socket")"; echo $SSH_AGENT_PID > daemon';
  const CLIENT = `${NODE} -e 'net.connect("socket", () => fs.writeFileSync("client", process.pid + "\\n"))'`;

  async function killedWith(t, script, { outsider }) {
    const place = ground(t);
    place.run([], `${script}; ${CLIENT}`);
    const [daemon, client] = await written(t, place.cwd, "daemon", "client");
    if (outsider) {
      const socket = connect(join(place.cwd, "socket")).on("error", () => {});
      t.after(() => socket.destroy());
      // An ssh-agent answers this request for its keys, which shows that it has accepted the connection.
      await once(
        socket.on("connect", () => socket.write(Buffer.from([0, 0, 0, 1, 11]))),
        "data",
      );
    }
    const { trees } = JSON.parse((await place.cli("kill", "all", "--json", "--grace", "0")).stdout);
    await allGone([client]);
    return { lives: alive([daemon]).length === 1, incident: trees[0].incident };
  }

  test("is spared if it is a shared service with a client outside the run", async (t) => {
    const { lives, incident } = await killedWith(t, SSH_AGENT, { outsider: true });
    assert.equal(lives, true);
    assert.deepEqual(
      incident.spared.map(({ name }) => name),
      ["ssh-agent"],
    );
    assert.ok(incident.tree.every(({ name }) => name !== "ssh-agent"));
  });

  test("dies if its only client is the agent", async (t) => {
    assert.equal((await killedWith(t, SSH_AGENT, { outsider: false })).lives, false);
  });

  test("dies if it is the agent's own program, whoever is connected", async (t) => {
    const server = `net.createServer((s) => s.on("error", () => {}).write("hi")).listen("socket"); setTimeout(process.exit, 120000)`;
    const script = `(setsid ${NODE} -e '${server}' & echo $! > daemon); ${awaits("socket")}`;
    assert.equal((await killedWith(t, script, { outsider: true })).lives, false);
  });
});
