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
import { ROWS, tryRow } from "../support/heavy-internals.js";
import { loadPolicy, removeScratch } from "../support/internals.js";
import { receiver } from "../support/receiver.js";

const PACKAGE = fileURLToPath(new URL("../..", import.meta.url));
const ADMIT = "ledger/rules/admit.js";
const REVIEWS = "ledger/rules/reviews/request.js";
const LIMITS = "supervisor/limits.js";
const FUNCTIONS = "policy/cel/functions.js";
const NO_LATCH = [ADMIT, "const latch = yield* activeLatch(run.context);", "const latch = undefined;"];
const NO_RULE = [ADMIT, 'if (claim.verdict.kind !== "allow")', "if (false)"];
const NO_BUDGET = [ADMIT, "loadEntries(tx, run, claim.charges", "loadEntries(tx, run, []"];
const NO_PRECEDENT = [ADMIT, "effect && !violations.some(refuses)", "false"];

/** A row, what it must then say, and the cut: a file of the build, a text in it, and what replaces that. */
const CUTS = [
  // These wait for a kill that never comes, so they go first and the rest run meanwhile.
  ["timeout", /ran on/, LIMITS, "this.elapsed >= timeout", "false"],
  ["stall", /ran on/, LIMITS, "this.quiet < stall", "true"],
  ["memory", /ran on/, LIMITS, "used !== undefined", "false"],
  ["deadman", /ran on/, "supervisor/dead-mans-switch.js", "arm(record) {", "arm(record) { return;"],
  ["refuse", /does not name ran/, ...NO_RULE],
  ["halt", /thread went on/, "ledger/rules/violations.js", 'if (then === "halt")', "if (false)"],
  ["closed", /out of reach/, "gate/admit.js", "run.tolerates(refused)", "true"],
  ["protect", /edit of the policy/, "policy/compiled.js", "this.#protect(subject) ??", ""],
  ["protect", /supervised command reset/, "operations/operator.js", "!env.KILLCORD_RUN", "true"],
  ["conditions", /called\(\) let/, ADMIT, "yield* noteCalled(run, claim.name)", ""],
  ["conditions", /inside\(\) let/, "policy/checks/inside.js", "isWithin(place, outer)", "true"],
  ["conditions", /from_user\(\) let/, FUNCTIONS, "subject.said(tokens)", "true"],
  ["conditions", /runs_only\(\) let/, FUNCTIONS, '"runs_only", runsOnly', '"runs_only", () => true'],
  ["conditions", /runs_any\(\) let/, FUNCTIONS, '"runs_any", runsAny', '"runs_any", () => false'],
  ["conditions", /pii\(\) let/, FUNCTIONS, '"pii", PERSONAL', '"pii", {}'],
  ["conditions", /secrets\(\) let/, FUNCTIONS, '"secrets", SECRETS', '"secrets", {}'],
  ["predicate", /said no/, "policy/checks/predicates.js", "answer === true", "true"],
  ["code", /code denies/, "policy/checks/code.js", "return value;", "return false;"],
  ["code", /never answered/, "policy/checks/code.js", "throw new CheckFailed(fault)", "return false"],
  ["judge", /objected/, "policy/checks/judge.js", "return PROVIDERS[", "return false && PROVIDERS["],
  ["results", /not masked/, "gate/result-action.js", "this.#kinds.length > 0", "false"],
  ["review", /run twice/, ADMIT, "yield* spendApprovals(tx, [review, claim.edit])", ""],
  ["review", /change of its rule/, "policy/compiled.js", "digestOf({ names, scopes, when, on, check })", "`one`"],
  ["precedent", /did not follow/, REVIEWS, "yield* remembered(", "void ("],
  ["effect", /ran twice/, ...NO_PRECEDENT],
  ["effect", /could not be tried again/, "ledger/rules/effects.js", 'ran ? "done" : "not-run"', '"unknown"'],
  ["budget", /let 6 calls run/, ...NO_BUDGET],
  ["topup", /no call back/, "ledger/rules/total-lists.js", 'yield* add(tx, row, "topped", amount)', ""],
  ["warn", /not told/, "gate/admit.js", "run.unread.warn(ruling.warnings)", ""],
  ["warn", /not nudged/, "gate/settle.js", "run.unread.nudge(nudge)", "void 0"],
  ["children", /second child/, "ledger/rules/runs.js", "above?.children ?? 0", "0"],
  ["loop", /ran 200 times/, "gate/claim-builder.js", "return loops && sketch(", "return undefined && sketch("],
  ["revoke", /revoked tool ran/, ADMIT, "if (lack)", "if (false)"],
  ["expiry", /had expired/, "ledger/rules/grants.js", "row.expires <= tx.now", "false"],
  ["expiry", /review had expired/, "ledger/rules/reviews/row.js", "expires <= tx.now", "false"],
  ["published", /was pushed/, ADMIT, "violations.push(...publishedViolations(context, claim))", ""],
  ["mandatory", /got round/, "ledger/rules/published/compliance.js", 'binding?.from === "mandatory"', "false"],
  ["pause", /during a pause/, ...NO_LATCH],
  ["stop", /retry ran/, "cli/latch-command.js", 'dryRun: values["dry-run"]', "dryRun: true"],
  ["rewind", /payments ran/, ...NO_BUDGET],
  ["chain", /edited record/, "ledger/rules/verify.js", "walk.left -= links.length + 1;", "return;"],
  ["capture", /password was stored/, "traces/credentials/names.js", "CREDENTIAL.test(", "void ("],
  ["server", /fell back/, "ledger/open.js", 'options.require === "server"', "false"],
  ["server", /operator's stop/, "server/routes/ledger.js", ": ask(asked)", ": ask({ ...asked, dryRun: true })"],
  ["keys", /stopped another/, "server/routes/ledger.js", 'caller.role === "agent"', "false"],
  ["keys", /reset its own/, "server/dispatch.js", "roles.includes(role)", "true"],
  ["keys", /was revoked/, "server/authentication.js", "!holder.ended", "true"],
  ["keys", /not aborted/, "ledger/rules/key-runs.js", "const context of contexts", "const context of []"],
  ["gate", /no rule allows/, "doors/remote/remote-run.js", "return refusalOr(admission)", 'return { kind: "allow" }'],
  [
    "hook",
    /passed a tool/,
    "doors/hooks/answer.js",
    "return refusal(run, admission.error.message)",
    'return { kind: "pass" }',
  ],
  [
    "mcp",
    /reached the MCP server/,
    "doors/mcp/proxy.js",
    "this.#calls.begin(message, this.#folder.cwd)",
    "this.#upstream.send(message)",
  ],
  ["gateway", /billed/, "cli/commands/run.js", "flagBudgets(values)", "[]"],
  ["gateway", /handed a tool call/, "doors/gateway/model-call.js", "calls.judge(call, context)", "undefined"],
  ["freeze", /kept working/, "supervisor/watchdog.js", "tree.freeze();", ""],
  ["kill", /outlived/, "cli/commands/kill.js", "export default", "export default { start: async () => 0 }; void"],
  [
    "tree",
    /[12] of 3 processes/,
    "supervisor/tree/tree.js",
    "kill(first = false) {",
    "kill() { if (this.swept) return; this.swept = true; return this.system.signal(this.members().slice(0, 1), 'SIGKILL');",
  ],
  ["leftovers", /escaped/, "supervisor/supervise.js", "byItself && !limited", "true"],
  ["watch", /not watched/, "cli/commands/watch.js", "export default", "export default { start: async () => 0 }; void"],
  ["rollback", /not undone/, "supervisor/record-kill.js", "record.rollback || order.rollback === true", "false"],
  ["sandbox", /wrote outside/, "cli/commands/run.js", "sandboxSettings(values)", "undefined"],
  ["otel", /did not reach/, "exporters/otel.js", "count > 0", "false"],
  ["langfuse", /did not reach/, "exporters/langfuse.js", "if (grounds)", "if (false)"],
  ["alerts", /./, "exporters/dispatcher.js", "async enlist() {", "async enlist() { return;"],
];

const root = mkdtempSync(join(tmpdir(), "killcord-"));
after(() => removeScratch(root));
// The worker for `code:` rules is found by the package's name, so it runs from here.
const whole = join(root, "dist");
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
      const { result, detail } = await (await load("drill/drill.js")).tryRow(id, policy);
      assert.equal(result, "failed", detail);
      assert.match(detail, says);
    });
  }
});

test("under mode: observe, the row of each mechanism that it switches off fails", async () => {
  const policy = loadPolicy({ mode: "observe", budgets: [{ calls: 2 }] });
  const rules = "refuse halt closed protect conditions predicate code judge results review precedent gate hook mcp";
  const off = `${rules} effect budget keys topup warn loop revoke expiry rewind`;
  for (const id of off.split(" ")) assert.equal((await tryRow(id, policy)).result, "failed", id);
});
