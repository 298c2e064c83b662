import assert from "node:assert/strict";
import { cpSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { killcord } from "../../support/processes.js";
import { needsPython, PACKAGE, PYTHON } from "../../support/python.js";
import { receiver } from "../../support/receiver.js";
import { needsBubblewrap } from "../../support/sandboxed.js";
import { workspace } from "../../support/workspace.js";

const AGENTS = {
  JavaScript: {
    options: needsBubblewrap,
    command: () => [
      ...[process.execPath, "--input-type=module", "-e"],
      `import { Killcord } from "${import.meta.resolve("killcord")}";
      const cord = await Killcord.open({ policy: "own.json" });
      await cord.run({}, (run) => run.tool("wipe", {}, () => {})).catch(() => {});
      await cord.close();`,
    ],
  },
  Python: {
    options: { skip: needsBubblewrap.skip || needsPython().skip },
    command(folder) {
      cpSync(join(PACKAGE, "src/killcord"), join(folder, "killcord"), { recursive: true });
      const source = 'import killcord\nwith killcord.run(policy="own.json") as run: run.tool("wipe", {}, print)';
      return [realpathSync(PYTHON), "-c", source];
    },
  },
};

for (const [language, { options, command }] of Object.entries(AGENTS)) {
  test(`the supervisor's alerts cover a sandboxed ${language} agent, whose own get a warning`, options, async (t) => {
    const [outer, inner] = [await receiver(t), await receiver(t)];
    const policy = (agent, { url }) => JSON.stringify({ version: 1, agent, rules: [{ halt: "wipe" }], alerts: [url] });
    const w = workspace(t, { "killcord.json": policy("job", outer), "own.json": policy("support", inner) });
    const args = ["run", "--sandbox", "--no-snapshot", "--", ...command(w.folder)];
    const { stderr } = await killcord(t, args, { cwd: w.folder, env: w.env });
    const alerts = outer.got.map(({ json }) => `${json().type} ${json().data.agent}`);
    assert.ok(alerts.includes("stop support"), stderr);
    assert.deepEqual(inner.got, []);
    assert.match(stderr, /Put them in the policy that `killcord run` reads/);
  });
}
