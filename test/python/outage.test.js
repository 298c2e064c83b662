// A Python agent whose server goes away and comes back.
import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { describe, it } from "node:test";
import { needsPython, startPython } from "../support/python.js";
import { testServer } from "../support/server.js";
import { until } from "../support/until.js";
import { policyOf, workplace } from "../support/workplace.js";

/** `pay` appends to a file. `cue` tells the test where the agent stands, and waits to be let go on. */
const AGENT = `
import asyncio, killcord

def write(order):
    with open("paid", "a") as paid:
        paid.write(order)
    return order

def pay(order, body=write):
    try:
        return run.tool("pay", {"order": order, "cents": 400}, lambda: body(order))
    except killcord.Denied as denial:
        return denial.cause

def cue():
    print("cue", flush=True)
    input()
`;

const BUDGET = { id: "cents", tools: "pay", sum: "args.cents", limit: 1000, then: "deny" };

async function agent(t, source, { policy, env, installed, through = async (url) => url } = {}) {
  const place = workplace(t);
  place.write("killcord.json", policyOf({ effects: ["pay"], budgets: [BUDGET], ...policy }));
  const server = await testServer(t);
  const own = { ...(await server.envOf("agent:support")), KILLCORD_URL: await through(server.url) };
  const { child, output, done } = startPython(t, ["-c", AGENT + source], {
    env: { ...own, KILLCORD_LEDGER_WAIT: "", ...(!installed && { PATH: "", KILLCORD_BIN: "" }), ...env },
    cwd: place.folder,
  });
  const file = join(place.folder, "paid");
  const says = (stream, text) =>
    until(`it says ${text}`, () => output[stream].includes(text) || child.exitCode !== null);
  return {
    server,
    paid: () => (existsSync(file) ? readFileSync(file, "utf8") : ""),
    said: async () => (await done).stdout.replace("cue\n", "").trim() || (await done).stderr,
    async stopServerAtCue() {
      await says("stdout", "cue");
      await server.stop();
      child.stdin.write("\n");
    },
    waits: () => says("stderr", "Waiting up to"),
  };
}

/** A proxy that hangs up in place of passing on the first admission. */
const losingAnAnswer = (t) => async (url) => {
  let lost = false;
  const proxy = createServer((outer) => {
    const inner = connect(new URL(url).port, "127.0.0.1");
    const hangUp = () => [inner, outer].map((socket) => socket.destroy());
    for (const socket of [inner, outer]) socket.on("error", hangUp).on("close", hangUp);
    outer.pipe(inner).on("data", (data) => {
      if (lost || !data.includes('"kind":"allow"')) return outer.write(data);
      lost = true;
      hangUp();
    });
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close());
  return `http://127.0.0.1:${proxy.address().port}`;
};

describe("a Python agent whose server is away", needsPython(), () => {
  for (const installed of [false, true])
    it(`waits, and carries on with its budget, its effects and the user's words, ${installed ? "with" : "without"} Node`, async (t) => {
      const source = `
with killcord.run() as run:
    run.hear("Pay A.")
    pay("A", lambda order: cue() or write(order))
    run.hear("Pay B and C.")
    print(pay("B"), pay("A"), pay("C"))`;
      const policy = { rules: [{ allow: "pay", when: "from_user(args.order)" }] };
      const { server, paid, said, stopServerAtCue, waits } = await agent(t, source, { policy, installed });
      await stopServerAtCue();
      await waits();
      assert.equal(paid(), "A");
      await server.restart();
      assert.deepEqual([await said(), paid()], ["B A budget", "AB"]);
      assert.deepEqual(
        (await server.ledger.runs({})).map(({ state }) => state),
        ["completed"],
      );
    });

  it("obeys a stop that was set meanwhile, and leaves its event loop free while it waits", async (t) => {
    const source = `
async def main():
    async with killcord.run() as run:
        cue()
        paying = asyncio.create_task(run.atool("pay", {"cents": 1}, lambda: write("A")))
        await asyncio.wait([paying], timeout=0.05)
        print(paying.done(), end=" ")
        await paying
try:
    asyncio.run(main())
except killcord.Halted as halted:
    print(halted.cause)`;
    const { server, paid, said, stopServerAtCue, waits } = await agent(t, source);
    await stopServerAtCue();
    await waits();
    await server.ledger.latch({ target: "all", level: "stop", by: "ada" });
    await server.restart();
    assert.deepEqual([await said(), paid()], ["False operator", ""]);
  });

  it("waits to start a run, and to report an effect before it ends one", async (t) => {
    for (const source of [
      '\ncue()\nwith killcord.run() as run:\n    print(pay("A"))',
      '\nwith killcord.run() as run:\n    print(pay("A", lambda order: cue() or write(order)))',
    ]) {
      const { server, said, stopServerAtCue, waits } = await agent(t, source);
      await stopServerAtCue();
      await waits();
      await server.restart();
      assert.equal(await said(), "A");
      assert.equal((await server.ledger.effects({}))[0].state, "done");
    }
  });

  it("runs and is charged once for an action whose admission was lost on its way", async (t) => {
    const source = '\nwith killcord.run() as run:\n    print(pay("A"), pay("B"), pay("C"))';
    const { paid, said } = await agent(t, source, { through: losingAnAnswer(t) });
    assert.deepEqual([await said(), paid()], ["A B budget", "AB"]);
  });

  it("is refused once KILLCORD_LEDGER_WAIT has passed", async (t) => {
    const source = '\nwith killcord.run() as run:\n    cue()\n    print(pay("A"))';
    const { paid, said, stopServerAtCue } = await agent(t, source, { env: { KILLCORD_LEDGER_WAIT: "100ms" } });
    await stopServerAtCue();
    assert.deepEqual([await said(), paid()], ["unavailable", ""]);
  });
});
