import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { needsBubblewrap, sandboxed, witness } from "../../support/sandboxed.js";
import { picture, workspace } from "../../support/workspace.js";

/** A shell line that prints, for each of `requests` to `http.get`, the answer or the failure. */
function asking(w, requests) {
  w.write({
    "ask.cjs": `(async () => { for (const options of ${JSON.stringify(requests)}) console.log(await new Promise((done) => {
      const proxy = options.viaProxy && { port: new URL(process.env.HTTP_PROXY).port, path: options.viaProxy };
      require("http").get({ host: "127.0.0.1", agent: false, ...options, ...proxy }, async (answer) =>
        done(answer.statusCode === 200 ? String(await answer.toArray()) : answer.resume().statusCode),
      ).on("error", () => done("unreachable"));
    })); })()`,
  });
  return `"${process.execPath}" ask.cjs`;
}

const linesOf = ({ stdout }) => stdout.trimEnd().split("\n");

test(
  "a shell can write in the workspace, a --writable folder and a private /tmp, and nowhere else",
  needsBubblewrap,
  async (t) => {
    const w = workspace(t, { "../home/.bashrc": "mine", "../beside/file": "mine", "../cache/old": "" });
    // The scratch folders are under /tmp, which is replaced. This one is on the ordinary file system.
    const elsewhere = fs.mkdtempSync(fileURLToPath(new URL("../../../dist/sandbox-test-", import.meta.url)));
    t.after(() => fs.rmSync(elsewhere, { recursive: true, force: true }));
    fs.mkdirSync(w.env.KILLCORD_HOME);
    Object.assign(w.env, { XDG_STATE_HOME: w.at("../state"), XDG_CACHE_HOME: w.at("../caches") });
    const outside = () => [w.env.HOME, w.at("../beside"), elsewhere].map((folder) => picture(folder));
    const before = outside();
    const temp = `${w.root}.temp`;
    const { stdout } = await sandboxed(
      w,
      `echo in > inside; echo in > ../cache/new; echo temp > ${temp} && cat ${temp}; cat ~/.bashrc
     echo x > ~/.bashrc; rm ~/.bashrc; echo x > ../beside/file; echo x > "${elsewhere}/new"
     ln -s ~/.bashrc soft; echo x > soft; ln ~/.bashrc hard; echo x > hard; grep CapEff /proc/self/status >caps`,
      { writable: ["../cache"] },
    );
    assert.deepEqual([stdout, w.read("inside"), w.read("../cache/new")], ["temp\nmine", "in\n", "in\n"]);
    assert.deepEqual([outside(), fs.existsSync(temp)], [before, false]);
    assert.match(w.read("caps"), /CapEff:\s+0+\n/);
  },
);

test(
  "killcord's folder can be neither seen nor changed, even from a workspace that holds it",
  needsBubblewrap,
  async (t) => {
    for (const home of ["../home/killcord", "state/killcord"]) {
      const w = workspace(t, { [`${home}/ledger.db`]: "the ledger" });
      w.env.KILLCORD_HOME = w.at(home);
      const before = picture(w.at(home));
      const { stdout } = await sandboxed(
        w,
        `cd "$KILLCORD_HOME" && echo there; ls -A; cat ledger.db; echo x > ledger.db && echo wrote; cd "${w.folder}"; mv state moved`,
      );
      assert.deepEqual([stdout, picture(w.at(home))], ["there\n", before]);
    }
  },
);

test(
  "the policy, the agents' hook settings and git's hooks and config stay as they are",
  needsBubblewrap,
  async (t) => {
    const kept = [
      "conf/policy.yaml",
      "killcord.yaml",
      ".claude/settings.json",
      ".git/config",
      "../home/.claude/settings.json",
    ];
    const w = workspace(t, Object.fromEntries(kept.map((path) => [path, "# mine\n"])));
    w.git("init", "-q");
    const before = kept.map(w.read);
    const { warnings } = await sandboxed(
      w,
      `for file in ${kept.join(" ")}; do echo x >> $file; rm -f $file; mv $file $file.old; mv $(dirname $file) $(dirname $file).old; done
     echo x > .claude/settings.local.json; echo x > .git/hooks/pre-commit; echo session > ~/.claude/session
     git add conf && git -c user.name=A -c user.email=a@example.com commit -qm "By the agent"
     mkdir .cursor`,
      { policyFile: w.at("conf/policy.yaml"), writable: [w.at("../home/.claude")] },
    );
    assert.deepEqual(kept.map(w.read), before);
    assert.deepEqual(
      [".claude/settings.local.json", ".git/hooks/pre-commit", "conf.old", ".git.old", ".claude.old"].filter(w.has),
      [],
    );
    assert.deepEqual([w.git("log", "--format=%s"), w.read("../home/.claude/session")], ["By the agent", "session\n"]);
    assert.equal(warnings.length, 1);
    assert.match(warnings[0], /\.cursor appeared/);
  },
);

test(
  "with the network off, only killcord's own port is reached: no other, and no socket on disk",
  needsBubblewrap,
  async (t) => {
    const w = workspace(t);
    const socketPath = join(w.env.HOME, "daemon.sock");
    const [gateway, other, daemon] = await Promise.all([witness(t), witness(t), witness(t, { path: socketPath })]);
    const script = asking(w, [{ port: gateway.port }, { port: other.port }, { socketPath }]);
    assert.deepEqual(linesOf(await sandboxed(w, script, { ports: [gateway.port] })), [
      "GET /",
      "unreachable",
      "unreachable",
    ]);
    assert.deepEqual([other.connections, daemon.connections], [0, 0]);
  },
);

test(
  "with a list of hosts, those are reached and a loopback server that is not listed is not",
  needsBubblewrap,
  async (t) => {
    const w = workspace(t);
    const [local, far, unlisted] = await Promise.all([
      witness(t),
      witness(t, { host: "127.0.0.2", port: 0 }),
      witness(t),
    ]);
    const script = asking(w, [
      { port: local.port },
      { viaProxy: `http://127.0.0.2:${far.port}/far` },
      { port: unlisted.port },
      { viaProxy: `http://127.0.0.1:${unlisted.port}/` },
    ]);
    const ran = await sandboxed(w, script, { network: [`127.0.0.1:${local.port},127.0.0.2:${far.port}`] });
    assert.deepEqual(linesOf(ran), ["GET /", "GET /far", "unreachable", "403"]);
    assert.equal(unlisted.connections, 0);
    assert.match(ran.warnings[0], new RegExp(`refused connections to 127.0.0.1:${unlisted.port}`));
  },
);

test("with the network open, a server is reached without being listed", needsBubblewrap, async (t) => {
  const [w, server] = [workspace(t), await witness(t)];
  assert.deepEqual(linesOf(await sandboxed(w, asking(w, [{ port: server.port }]), { network: ["open"] })), ["GET /"]);
});

test("the command's exit code comes back, and it sees no process outside", needsBubblewrap, async (t) => {
  const w = workspace(t);
  w.env.NODE_OPTIONS = "--require ./meant-for-the-agent.js";
  const ran = await sandboxed(w, `echo "$NODE_OPTIONS"; cat /proc/1/comm; kill -TERM $$; echo ignored`);
  assert.deepEqual([ran.code, linesOf(ran)], [143, [w.env.NODE_OPTIONS, "bwrap"]]);
  const missing = await sandboxed(w, "", { command: ["no-such-program"] });
  assert.deepEqual(
    [missing.code, missing.stderr],
    [127, 'killcord: "no-such-program" was not found in the sandbox.\n'],
  );
});

test("the call that types into a terminal is refused inside", needsBubblewrap, async (t) => {
  // Made on /dev/null, where the kernel's own answer is that it is no terminal.
  const probe = `perl -e 'open(F, "</dev/null"); for (0x5412, 0x5413) { ioctl(F, $_, $c = "x"); print $! + 0, " " }'`;
  const outside = spawnSync("sh", ["-c", probe], { encoding: "utf8" }).stdout;
  if (outside === "") return t.skip("needs perl");
  assert.deepEqual([outside, (await sandboxed(workspace(t), probe)).stdout], ["25 25 ", "1 25 "]);
});

test("a sandbox that would hold nothing, or names a path that is not there, is refused", needsBubblewrap, async (t) => {
  const w = workspace(t);
  await assert.rejects(sandboxed(w, "true", { writable: ["/"] }), /protects nothing/);
  await assert.rejects(sandboxed(w, "true", { writable: ["missing"] }), /does not exist/);
  await assert.rejects(sandboxed(w, "true", { writable: [w.env.KILLCORD_HOME] }), /killcord's own folder/);
});
