import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { catalogue, defineCommand, formatTable as table } from "../support/heavy-internals.js";
import { workplace } from "../support/workplace.js";

test("every command is in the catalogue", () => {
  const files = readdirSync(new URL("../../dist/cli/commands", import.meta.url)).filter((name) => name.endsWith(".js"));
  const names = catalogue().map(({ name }) => name);
  assert.deepEqual(names.map((name) => `${name}.js`).sort(), files.sort());
});

test("help and the version exit 0, and a slip exits 2 with a suggestion", async (t) => {
  const { cli, ok } = workplace(t);
  const { version } = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8"));
  assert.equal(await ok("--version"), `${version}\n`);
  assert.match(await ok(), /^ {2}stop +Refuse/m);
  assert.match(await ok("help", "stop"), /Usage: killcord stop TARGET[\s\S]*--dry-run +List/);
  const stderr = 'killcord: There is no command "sotp". Did you mean "killcord stop"?\n';
  assert.deepEqual(await cli("sotp", "all"), { code: 2, signal: null, stdout: "", stderr });
  assert.equal((await cli("../main")).code, 2);
});

test("a command gets its flags, its positionals and what follows the dashes", async () => {
  const options = { usd: { type: "string" }, grace: { type: "string", default: "5s" } };
  let got;
  const run = async (invocation) => {
    got = structuredClone(invocation);
    return 7;
  };
  assert.equal(
    await defineCommand({ usage: "run -- CMD", options, run }).start("run", ["--usd=1", "a", "--", "b", "-h"]),
    7,
  );
  assert.deepEqual(got, { values: { usd: "1", grace: "5s" }, positionals: ["a"], rest: ["b", "-h"] });
  await defineCommand({ usage: "stop TARGET", arity: [1, 1], run }).start("stop", ["--", "-odd"]);
  assert.deepEqual(got.positionals, ["-odd"]);
});

test("a command with a wrong flag or argument does not run", async () => {
  const options = { reason: { type: "string" }, "dry-run": { type: "boolean" } };
  const command = defineCommand({ usage: "stop TARGET", options, arity: [1, 1], run: assert.fail });
  const wrong = [
    [["x", "--dryrun"], /Did you mean --dry-run\?/],
    [["x", "--constructor"], /no option --constructor/],
    [["x", "--reason"], /--reason needs a value/],
    [["x", "--reason", "--dry-run"], /--reason needs a value/],
    [["x", "--dry-run=false"], /takes no value/],
    [["x", "--reason=a", "--reason=b"], /given twice/],
    [["x", "--reason", "looks", "wrong"], /no use for "wrong"/],
    [[], /Usage: killcord stop TARGET/],
  ];
  for (const [args, message] of wrong)
    await assert.rejects(command.start("stop", args), { name: "InputError", message });
});

test("a table aligns wide characters, and leaves out a column with nothing in it", () => {
  const rows = [
    ["客服", undefined, 1],
    ["a", "", 22],
  ];
  assert.equal(table(rows, ["A", "B", "C"]), "A     C\n客服  1\na     22");
});
