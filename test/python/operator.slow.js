// Python kills a supervised command, and rolls back its files.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { it } from "node:test";
import { CLI, startNode } from "../support/processes.js";
import { needsPython, PYTHON, pythonEnv, startPython } from "../support/python.js";
import { testServer } from "../support/server.js";
import { policyOf, workplace } from "../support/workplace.js";

const AGENT = `
import time
open("notes.txt", "w").write("spoiled")
print("Working.", flush=True)
time.sleep(400)
`;

const KILL = `
import killcord
operator = killcord.Operator()
[run] = operator.status()["runs"]
assert operator.kill("last", dry_run=True)["dryRun"] and not operator.status()["latches"]
report = operator.kill("agent:support", grace="0s", reason="It looks wrong.")
assert [it["run"] for it in report[WHO]] == [run["id"]] and not report["unconfirmed"], report
`;

const ROLLBACK = `
assert operator.rollback("last", dry_run=True)["restored"] == ["notes.txt"] and open("notes.txt").read() == "spoiled"
assert operator.rollback(run["id"], paths="notes.txt")["complete"]
`;

const NO_ROLLBACK = `
try:
    operator.rollback(run["id"])
except ValueError as error:
    print(error)
`;

function project(t) {
  const place = workplace(t);
  place.write("killcord.json", policyOf());
  place.write("notes.txt", "mine");
  const supervise = (source, env) =>
    startNode(t, [CLI, "run", "--", PYTHON, "-c", source], { env: pythonEnv(env), cwd: place.folder, input: "" });
  return { ...place, supervise, notes: () => readFileSync(join(place.folder, "notes.txt"), "utf8") };
}

for (const where of ["the local ledger", "a server", "a server, without Node"]) {
  it(
    `Python kills a supervised command on ${where}, and rolls back if it has the snapshots`,
    needsPython(),
    async (t) => {
      const place = project(t);
      const server = where === "the local ledger" ? undefined : await testServer(t);
      const envOf = async (holder) =>
        server ? { ...place.env, KILLCORD_URL: server.url, KILLCORD_KEY: await server.keyOf(holder) } : place.env;
      const supervised = place.supervise(AGENT, await envOf("agent:support"));
      await once(supervised.child.stdout, "data");

      const bare = where.endsWith("without Node");
      const source = KILL.replace("WHO", bare ? '"remote"' : '"trees"') + (bare ? NO_ROLLBACK : "");
      const env = { ...(await envOf("operator")), ...(bare && { PATH: "", KILLCORD_BIN: "" }) };
      const python = startPython(t, ["-c", source + (bare ? "" : ROLLBACK)], { env, cwd: place.folder });
      const { code, stdout, stderr } = await python.done;
      assert.equal(code, 0, stderr);
      assert.match((await supervised.done).stderr, /It looks wrong/);
      assert.deepEqual(
        [place.notes(), stdout.includes("needs the killcord command")],
        [bare ? "spoiled" : "mine", bare],
      );
    },
  );
}

it("a supervised Python agent can kill itself, and cannot roll back", needsPython(), async (t) => {
  const place = project(t);
  const source = `
import os, time, killcord
operator, run = killcord.Operator(), {"id": os.environ["KILLCORD_RUN"]}
${NO_ROLLBACK}
operator.kill(run["id"], reason="It looks wrong.")
time.sleep(400)`;
  const { stdout, stderr } = await place.supervise(source, place.env).done;
  assert.match(stdout, /refused inside a supervised run/);
  assert.match(stderr, /It looks wrong/);
});

it("a kill of its own agent spares the Python process that asks", needsPython(), async (t) => {
  const place = project(t);
  const source = `
import killcord
with killcord.run():
    pass
print(killcord.Operator().kill("agent:support")["trees"])`;
  const { stdout, stderr } = await startPython(t, ["-c", source], { env: place.env, cwd: place.folder }).done;
  assert.equal(stdout, "[]\n", stderr);
});

const BETWEEN_PROJECTS = `
import os, sys, killcord
first, second, neither = sys.argv[1:]
operator = killcord.Operator()
runs = {run["details"]["cwd"]: run["id"] for run in operator.status()["runs"]}
notes = lambda: [open(os.path.join(folder, "notes.txt")).read() for folder in (first, second)]

def refused(command, **options):
    os.chdir(neither)
    try:
        command("last", **options)
    except ValueError as error:
        assert "No run has worked in this folder" in str(error), error
    else:
        raise AssertionError(f"{command.__name__} went ahead")

refused(operator.kill, rollback=True, grace="0s")
assert not operator.status()["latches"] and notes() == ["spoiled", "spoiled"]
for folder in (first, second):
    os.chdir(folder)
    assert {it["run"] for it in operator.log("last")} == {runs[folder]}
    assert [it["run"] for it in operator.kill("last", grace="0s")["trees"]] == [runs[folder]]
refused(operator.rollback)
assert notes() == ["spoiled", "spoiled"]
os.chdir(first)
assert operator.rollback("last")["complete"] and notes() == ["mine", "spoiled"]
`;

it("last follows Python's own folder, and never rolls back another project", needsPython(), async (t) => {
  const [first, second, neither] = [project(t), project(t), project(t)];
  for (const place of [first, second]) await once(place.supervise(AGENT, first.env).child.stdout, "data");
  const folders = [first, second, neither].map(({ folder }) => realpathSync(folder));
  const python = startPython(t, ["-c", BETWEEN_PROJECTS, ...folders], { env: first.env, cwd: second.folder });
  const { code, stderr } = await python.done;
  assert.equal(code, 0, stderr);
});
