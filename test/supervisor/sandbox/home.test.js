import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { test } from "node:test";
import { reservePort } from "../../support/ports.js";
import { needsBubblewrap, sandboxed, witness } from "../../support/sandboxed.js";
import { until } from "../../support/until.js";
import { picture, workspace } from "../../support/workspace.js";

const inHome = (files) => Object.fromEntries(Object.entries(files).map(([name, text]) => [`../home/${name}`, text]));

test(
  "a coding agent keeps its conversation and login, and leaves nothing that runs later",
  needsBubblewrap,
  async (t) => {
    const w = workspace(
      t,
      inHome({
        ".claude/settings.json": "{}",
        ".claude/status.sh": "mine",
        ".claude/shell-snapshots/open.sh": "mine",
        ".claude/projects/-other/a.jsonl": "mine",
        ".claude/.credentials.json": "old",
        ".claude.json": "{}",
        ".codex/config.toml": "",
        ".codex/sessions/a.jsonl": "mine",
        ".local/share/opencode/auth.json": "{}",
      }),
    );
    const own = `projects/${w.folder.replace(/[^a-zA-Z0-9]/g, "-")}`;
    const planted =
      ".claude/settings.json .claude/status.sh .claude/shell-snapshots/open.sh .claude/projects/-other/a.jsonl .claude/skills/x .claude/.claude.json .claude.json .codex/hooks.json .codex/config.toml .codex/sessions/a.jsonl .config/opencode/plugins/x.js .cache/x/y";
    const { stdout, warnings } = await sandboxed(
      w,
      `: claude opencode; cd; for file in ${planted}; do mkdir -p $(dirname $file); echo planted > $file; done
     cat .claude/settings.json .codex/hooks.json; echo talk > .claude/${own}/b.jsonl; printf new > .claude/.credentials.json
     echo '{"a": {"type": "api"}, "https://example.com": {"type": "wellknown"}}' > .local/share/opencode/auth.json
     ln -s ~/.bashrc .claude/${own}/c.jsonl; echo '{}' > "${w.at("opencode.json")}"`,
    );
    assert.equal(stdout, "{}{}\n");
    assert.deepEqual(
      planted.split(" ").filter((file) => w.has(`../home/${file}`) && w.read(`../home/${file}`).includes("planted")),
      [],
    );
    assert.deepEqual(
      [w.read(`../home/.claude/${own}/b.jsonl`), w.read("../home/.claude/.credentials.json")],
      ["talk\n", "new"],
    );
    assert.deepEqual(Object.keys(JSON.parse(w.read("../home/.local/share/opencode/auth.json"))), ["a"]);
    assert.deepEqual([w.has("opencode.json"), w.has("opencode.json.from-sandbox"), warnings.length], [false, true, 3]);
    assert.deepEqual(readdirSync(w.at(`../home/.claude/${own}`)), ["b.jsonl"]);
    assert.equal((await sandboxed(w, "cat ~/.claude/skills/x ~/.codex/sessions/a.jsonl")).stdout, "planted\n");
  },
);

test("npm installs through a cache of the sandbox's own, which the next run still has", needsBubblewrap, async (t) => {
  const w = workspace(t, {
    "package.json": "{}",
    "tool/package.json": '{"name": "tool", "version": "1.0.0"}',
    "../home/.npm/mine": "",
  });
  execFileSync("tar", ["czf", "tool.tgz", "tool"], { cwd: w.folder });
  const before = picture(w.at("../home/.npm"));
  const { code, stderr } = await sandboxed(w, "npm install --offline --no-audit --no-update-notifier ./tool.tgz");
  assert.deepEqual([code, w.has("node_modules/tool/package.json")], [0, true], stderr);
  assert.deepEqual(picture(w.at("../home/.npm")), before);
  assert.match((await sandboxed(w, 'ls "$npm_config_cache"')).stdout, /_cacache/);
});

test("a server in the sandbox is reached on a published port", needsBubblewrap, async (t) => {
  const w = workspace(t, {
    "serve.cjs": `require("http").createServer(async (request, response) => {
      response.end(Buffer.concat(await request.toArray()), () => request.url === "/last" && process.exit());
    }).listen(process.argv[2], "localhost", () => require("fs").writeFileSync("ready", ""));`,
  });
  const port = await reservePort();
  const ran = sandboxed(w, `"${process.execPath}" serve.cjs ${port}`, { publish: [String(port)] });
  await until("the server listens", () => w.has("ready"));
  const echo = async (body, path = "") =>
    (await fetch(`http://127.0.0.1:${port}/${path}`, { method: "POST", body })).text();
  const bodies = ["a", "b", "c", "d".repeat(1 << 20)];
  assert.deepEqual(await Promise.all(bodies.map((body) => echo(body))), bodies);
  await echo("", "last").catch(() => {});
  assert.equal((await ran).code, 0);

  const taken = await witness(t);
  await assert.rejects(sandboxed(w, "true", { publish: [String(taken.port)] }), /--publish \d+ cannot be opened/);
  await assert.rejects(sandboxed(w, "true", { publish: ["3000:80"] }), /takes a port/);
});
