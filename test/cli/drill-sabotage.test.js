// Each row of the drill is tried on a copy of the build in which its mechanism has been cut out.

import assert from "node:assert/strict";
import {
  cpSync,
  linkSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { ROWS, tryRow } from "../../dist/cli/drill/drill.js";
import { removeScratch } from "../../dist/host/scratch.js";
import { loadPolicy } from "../../dist/policy/load.js";
import { receiver } from "../support/receiver.js";

const PACKAGE = fileURLToPath(new URL("../..", import.meta.url));
const ADMIT = "ledger/rules/admit.js";
const LIMITS = "supervisor/limits.js";
const NO_LATCH = [ADMIT, "const latch = yield* holding(run.context);", "const latch = undefined;"];
const NO_RULE = [ADMIT, 'if (claim.verdict.kind !== "allow")', "if (false)"];
const NO_PRECEDENT = [ADMIT, "effect && !obstacles.some(refuses) ?", "false ?"];

/** A row, what it must then say, and the cut: a file of the build, a text in it, and what replaces that. */
const CUTS = [
  // These wait for a kill that never comes, so they go first and the rest run meanwhile.
  ["timeout", /ran on/, LIMITS, "this.elapsed >= timeout", "false"],
  ["stall", /ran on/, LIMITS, "this.quiet < stall", "true"],
  ["memory", /ran on/, LIMITS, "used !== undefined", "false"],
  ["deadman", /ran on/, "supervisor/dead-mans-switch.js", "arm(post) {", "arm(post) { return;"],
  ["refuse", /does not name ran/, ...NO_RULE],
  ["halt", /thread went on/, "ledger/rules/obstacles.js", 'if (then === "halt")', "if (false)"],
  ["closed", /out of reach/, "gate/admit.js", "session.shrugsOff(error)", "true"],
  ["protect", /edit of the policy/, "policy/compiled.js", "this.#protect(subject) ??", ""],
  ["results", /not masked/, "gate/release.js", "this.#kinds.length > 0", "false"],
  ["review", /run twice/, ADMIT, "yield* spendApproval(tx, review)", ""],
  ["effect", /ran twice/, ...NO_PRECEDENT],
  ["budget", /let 6 calls run/, ADMIT, "openLines(tx, run, claim.charges)", "openLines(tx, run, [])"],
  ["children", /second child/, "ledger/rules/runs.js", "above?.children ?? 0", "0"],
  ["loop", /ran 200 times/, "gate/claimant.js", "return loops && sketch(", "return undefined && sketch("],
  ["revoke", /revoked tool ran/, ADMIT, "if (lack)", "if (false)"],
  ["expiry", /had expired/, "ledger/rules/grants.js", "row.expires <= tx.now", "false"],
  ["published", /was pushed/, ADMIT, "obstacles.push(...publishedObstacles(context, claim))", ""],
  ["pause", /during a pause/, ...NO_LATCH],
  ["stop", /retry ran/, "cli/latching.js", 'dryRun: values["dry-run"] }', "dryRun: true }"],
  ["rewind", /payments ran/, ADMIT, "openLines(tx, run, claim.charges)", "openLines(tx, run, [])"],
  ["chain", /edited record/, "ledger/rules/verify.js", "function* faultOf(run) {", "function* faultOf(run) { return;"],
  [
    "hook",
    /passed a tool/,
    "doors/hooks/answer.js",
    "return refusal(run, admission.error.message)",
    'return { kind: "pass" }',
  ],
  ["mcp", /reached the MCP server/, "doors/mcp/proxy.js", "this.#calls.begin(message)", "this.#upstream.send(message)"],
  ["gateway", /billed/, "cli/commands/run.js", "flagBudgets(values)", "[]"],
  ["gateway", /handed a tool call/, "doors/gateway/model-call.js", "calls.judge(call, asking)", "undefined"],
  ["freeze", /worked on/, "supervisor/watchdog.js", "tree.freeze();", ""],
  ["kill", /outlived/, "cli/commands/kill.js", "export default", "export default { start: async () => 0 }; void"],
  [
    "tree",
    /[12] of 3 processes/,
    "supervisor/tree/tree.js",
    "kill(first = false) {",
    "kill() { if (this.swept) return; this.swept = true; return this.system.signal(this.members().slice(0, 1), 'SIGKILL');",
  ],
  ["rollback", /not undone/, "supervisor/aftermath.js", "post.rollback || order.rollback === true", "false"],
  ["sandbox", /wrote outside/, "cli/commands/run.js", "sandboxSettings(values)", "undefined"],
  ["alerts", /./, "exporters/dispatcher.js", "async enlist() {", "async enlist() { return;"],
];

const root = mkdtempSync(join(tmpdir(), "killcord-"));
after(() => removeScratch(root));
const whole = join(root, "whole");
cpSync(join(PACKAGE, "dist"), whole, {
  recursive: true,
  filter: (path) => !/\.(d\.ts|map)$|[\\/]dist[\\/]console$/.test(path),
});
cpSync(join(PACKAGE, "package.json"), join(root, "package.json"));
symlinkSync(join(PACKAGE, "node_modules"), join(root, "node_modules"), "junction");

function linkTree(from, to) {
  mkdirSync(to, { recursive: true });
  for (const entry of readdirSync(from, { withFileTypes: true })) {
    (entry.isDirectory() ? linkTree : linkSync)(join(from, entry.name), join(to, entry.name));
  }
}

function buildWithout(name, file, text, replacement) {
  const copy = join(root, name);
  linkTree(whole, copy);
  const source = readFileSync(join(copy, file), "utf8");
  assert.ok(source.includes(text), `${file} no longer has "${text}". Find another way to cut the mechanism out.`);
  rmSync(join(copy, file));
  writeFileSync(join(copy, file), source.replace(text, replacement));
  return (path) => import(pathToFileURL(join(copy, path)));
}

test("every row has a cut", () => {
  assert.deepEqual([...new Set(CUTS.map(([id]) => id))].sort(), [...ROWS].sort());
});

describe("a row fails when its mechanism is cut out", { concurrency: 5 }, () => {
  for (const [index, [id, says, ...cut]] of CUTS.entries()) {
    test(`${id}: ${cut[0]}`, async (t) => {
      const load = buildWithout(`${index}`, ...cut);
      const alerts = id === "alerts" ? [{ url: (await receiver(t)).url }] : [];
      const fields = { rules: [{ allow: "search" }], budgets: [{ calls: 2 }], alerts };
      const policy = (await load("policy/load.js")).loadPolicy(fields);
      const { result, detail } = await (await load("cli/drill/drill.js")).tryRow(id, policy);
      assert.equal(result, "failed", detail);
      assert.match(detail, says);
    });
  }
});

test("under mode: observe, the row of each mechanism that it switches off fails", async () => {
  const policy = loadPolicy({ mode: "observe", budgets: [{ calls: 2 }] });
  const off = "refuse halt closed protect results review effect budget loop revoke expiry rewind hook mcp";
  for (const id of off.split(" ")) assert.equal((await tryRow(id, policy)).result, "failed", id);
});
