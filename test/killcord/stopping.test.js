import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Halted } from "killcord";
import { until } from "../support/until.js";
import { memoryCord, policyOf, tryTool, workplace } from "../support/workplace.js";

const never = () => new Promise(() => {});

test("a stop from another process aborts a CommonJS app's calls, and leaves the cut-off effect unknown", async (t) => {
  const place = workplace(t);
  place.write("killcord.json", policyOf({ effects: ["send_email"] }));
  const app = place.script(
    "app.cjs",
    `const { Killcord, Halted } = require("killcord");
     const alive = setTimeout(() => {}, 60000);
     const hang = (what, signal) => new Promise(() => {
       signal.addEventListener("abort", () => console.log(what, "aborted"));
       console.log(what, "started");
     });
     Killcord.open().then(async (cord) => {
       cord.on("stop", (event) => console.log("heard:", event.reason));
       await cord.run({ thread: "t1" }, async (run) => {
         await Promise.allSettled([
           run.tool("send_email", {}, (signal) => hang("tool", signal)),
           run.model("m", { inputTokens: 1, outputTokens: 1 }, ({ signal }) => hang("model", signal)),
         ]);
         await run.tool("search", {}, () => console.log("ESCAPED"));
       }).catch((error) => console.log("halted:", error instanceof Halted));
       clearTimeout(alive);
     });`,
  );
  await until("both calls are in flight", () => app.output.stdout.match(/started/g)?.length === 2);
  const said = await place.ok("stop", "t1", "--reason", "looks wrong");
  assert.ok(said.includes(place.env.KILLCORD_HOME));
  assert.match(said, /reached 1 live run\./);
  const { code, stdout } = await app.done;
  assert.equal(code, 0);
  const lines = stdout.trim().split("\n").slice(2);
  assert.equal(lines.at(-1), "halted: true");
  assert.deepEqual(lines.sort(), ["halted: true", "heard: looks wrong", "model aborted", "tool aborted"]);

  const [effect] = await place.ok("effects", "--unknown", "--json");
  assert.equal(effect.tool, "send_email");
  await place.ok("reset", "thread:t1", "--yes");
  const cord = await place.open({ effects: ["send_email"] });
  assert.equal((await tryTool(cord, { thread: "t1" }, "send_email")).cause, "effect");
  await place.ok("resolve", effect.id.slice(0, 6), "--not-run");
  assert.equal(await tryTool(cord, { thread: "t1" }, "send_email"), "ran");
});

test("a run under a stop never starts its function", async (t) => {
  const cord = await memoryCord(t);
  await cord.stop("thread:t1");
  await assert.rejects(cord.run({ thread: "t1" }, assert.fail), { name: "Halted", target: "thread:t1" });
});

test("an SDK's own abort error does not hide the stop", async (t) => {
  const cord = await memoryCord(t);
  const stopped = cord.run({ thread: "t1" }, async (run) => {
    await cord.stop("t1");
    await until("the signal aborts", () => run.signal.aborted);
    throw new Error("Request was aborted.");
  });
  await assert.rejects(stopped, Halted);
});

test("a function that catches the stop keeps its result, gets no action, and is recorded as halted", async (t) => {
  const cord = await memoryCord(t);
  const answer = await cord.run({ thread: "t1" }, async (run) => {
    await cord.stop(run.id);
    for (const _ of [1, 2]) await assert.rejects(run.tool("search", {}, assert.fail), Halted);
    return "sorry";
  });
  assert.equal(answer, "sorry");
  assert.equal((await cord.status()).recent[0].state, "halted");
});

test("a pause holds the next action until a reset", async (t) => {
  const cord = await memoryCord(t);
  const order = [];
  await cord.run({ thread: "t1" }, async (run) => {
    await cord.pause("t1");
    const call = run.tool("search", {}, () => order.push("call"));
    await sleep(50);
    order.push("reset");
    await cord.reset("t1");
    await call;
  });
  assert.deepEqual(order, ["reset", "call"]);
});

test("a model call that is cut off keeps its reservation", async (t) => {
  const cord = await memoryCord(t, { budgets: [{ tokens: 1000 }] });
  const job = cord.run({ thread: "t1" }, (run) =>
    run.model("m", { inputTokens: 100, outputTokens: 200 }, async (call) => {
      call.used({ inputTokens: 100, outputTokens: 1 });
      await cord.stop("t1");
      return never();
    }),
  );
  await assert.rejects(job, Halted);
  assert.equal((await cord.status()).budgets[0].spent, 300);
});

test("a script with no policy can stop an agent and cannot run one, and it ends by itself", async (t) => {
  const place = workplace(t);
  const script = place.script(
    "operate.mjs",
    `import { Killcord } from "killcord";
     const cord = await Killcord.open();
     cord.on("stop", ({ target }) => console.log(target));
     await cord.stop("agent:support");
     await cord.run(() => console.log("RAN")).catch(({ message }) => console.log(message));`,
  );
  const { code, stdout } = await script.done;
  assert.equal(code, 0);
  assert.match(stdout, /^agent:support\n.*no policy.*killcord init/);
  assert.ok((await tryTool(await place.open(), {}, "search")) instanceof Halted);
});
