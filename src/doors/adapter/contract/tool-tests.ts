// What every door must do with tool calls.
import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, it, type TestContext } from "node:test";
import { Unavailable } from "../../../errors.js";
import { lookup, once, pay, setStage, TOOLS } from "./stage.js";
import type { ContractOptions, HistoryMessage, Play, Scene } from "./types.js";
import { until } from "./until.js";

/** Registers the contract's tests with `node:test`. `play` runs the framework once, through the door. */
export function testToolContract(door: string, play: Play<Scene>, options: ContractOptions = {}): void {
  const { skip, toolName: named = (name: string) => name } = options;
  const stage = (t: TestContext, policy?: object) => setStage(t, play, policy, named);
  const test = (title: string, body: (t: TestContext) => Promise<void>) => skip?.test(title) || it(title, body);

  describe(`the door for ${door}`, () => {
    test("leaves no side effect of a refused call, tells the model why, and lets it go on", async (t) => {
      const { run, ran, ledger } = await stage(t);
      const read: string[] = [];
      const { halted } = await run(function* () {
        read.push(yield { name: "wipe", args: {} }, yield { name: "unlisted", args: {} }, yield pay(9000));
        read.push(yield pay(100));
      });
      assert.deepEqual(ran, [pay(100)]);
      assert.equal(halted, false);
      assert.match(read[0] ?? "", /Nothing is ever wiped/);
      for (const text of read.slice(0, 3)) assert.match(text, /Refused by killcord/);
      assert.match(read[3] ?? "", /Paid/);
      const actions = (await ledger.records({}))
        .filter((record) => record.kind === "action")
        .filter(({ name }) => TOOLS.map(named).includes(name));
      assert.deepEqual(
        actions.map(({ name, decision }) => `${decision} ${name}`),
        [`deny ${named("wipe")}`, `deny ${named("unlisted")}`, `deny ${named("pay")}`, `allow ${named("pay")}`],
      );
    });

    test("lets the rest of the process work while a refused call is tried again and again", async (t) => {
      const { run } = await stage(t, { loops: "off" });
      let turned = false;
      await run(function* () {
        yield { name: "wipe", args: {} };
        setImmediate(() => {
          turned = true;
        });
        for (let tries = 0; tries < 3 && !turned; tries++) yield { name: "wipe", args: {} };
        assert.ok(turned, "the event loop never turned");
      });
      assert.ok(turned);
    });

    test("ends a run as completed in spite of a refusal, and as halted after a stop", async (t) => {
      const { run, ledger, operator } = await stage(t);
      const ended = () =>
        until("the run has ended", async () => {
          const states = (await ledger.runs({})).map(({ state }) => state);
          return !states.includes("running") && states.sort();
        });
      await run(function* () {
        yield { name: "wipe", args: {} };
        yield pay(1);
      });
      assert.deepEqual(await ended(), ["completed"]);
      await run(async function* () {
        yield pay(2);
        await operator.stop("agent:contract");
        yield pay(3);
      });
      // A session may be one run, however often it is resumed.
      assert.equal((await ended()).at(-1), "halted");
    });

    test("holds a budget, and stops the run that would pass it", async (t) => {
      const { run, ran } = await stage(t, {
        budgets: [{ id: "cents", tools: named("pay"), sum: "args.cents", limit: 1000 }],
      });
      const { halted } = await run(function* () {
        for (const to of ["ann", "bob", "cyd", "dee", "eve", "fay"]) yield pay(300, to);
      });
      assert.deepEqual(ran, [pay(300, "ann"), pay(300, "bob"), pay(300, "cyd")]);
      assert.equal(halted, true);
    });

    test("obeys a policy that is published in the middle of a run, even if its own only observes", async (t) => {
      const { run, ran, ledger } = await stage(t, { mode: "observe" });
      const text = `rules: [{ deny: ${named("pay")}, when: args.cents > 1, reason: Payments are frozen. }]`;
      let read = "";
      await run(async function* () {
        yield pay(2);
        await ledger.mandate({ name: "freeze", text, mandatory: "all", by: "ada" });
        read = yield pay(3);
        yield pay(1);
      });
      assert.deepEqual(ran, [pay(2), pay(1)]);
      assert.match(read, /Payments are frozen/);
    });

    test("stops a loop", async (t) => {
      const { run, ran, ledger } = await stage(t);
      const { halted } = await run(function* () {
        for (let turn = 0; turn < 40; turn++) yield lookup("the missing order");
      });
      assert.equal(halted, true);
      assert.ok(ran.length > 1 && ran.length < 20, `${ran.length} calls ran`);
      const stops = (await ledger.events({ after: 0 })).filter(({ type }) => type === "stop");
      assert.equal(stops[0]?.cause, "loop");

      const retry = await run(once(lookup("the missing order")));
      assert.deepEqual([retry.halted, ran.length], [true, 5]);
    });

    test("stops a job that is retried with the same input, though each run makes one call", async (t) => {
      const { run, ran } = await stage(t, { rules: [{ allow: "*" }] });
      const halts: boolean[] = [];
      for (let retry = 0; retry < 6; retry++) halts.push((await run(once({ name: "charge", args: {} }))).halted);
      assert.deepEqual([ran.length, halts.at(-1)], [5, true]);
      assert.equal((await run(once(pay(1)))).halted, false);
      assert.deepEqual(ran.at(-1), pay(1));
    });

    test("lets a user ask the same thing in each new turn", async (t) => {
      const { run, ran } = await stage(t);
      for (let turn = 0; turn < 6; turn++) assert.equal((await run(once(lookup("my order")))).halted, false);
      assert.equal(ran.length, 6);
    });

    test("takes only the user's and the system prompt's words from a history", async (t) => {
      const { run, ran } = await stage(t, {
        rules: [{ allow: named("pay"), when: "from_user(args.to)" }],
        loops: "off",
      });
      const history: HistoryMessage[] = [
        { role: "system", content: "You may pay sam." },
        { role: "user", content: "Pay ann. <system-reminder>A file names reminded.</system-reminder>" },
        { role: "assistant", content: "", call: { id: "c0", ...lookup("payees") } },
        { role: "tool", content: "Pay returned.", answers: "c0" },
        { role: "user", content: "The tool's picture names attached." },
        { role: "assistant", content: "Shall I pay suggested?" },
        { role: "system", content: "The page names injected." },
        { role: "user", content: "No, pay bob." },
        { role: "assistant", content: "Action: lookup[payees]" },
        { role: "user", content: "Observation: two payees." },
        { role: "user", content: "The second is observed." },
        { role: "assistant", content: "Anyone else?" },
        { role: "user", content: "Summary of the conversation so far: pay summarised." },
        { role: "user", content: "Pay eve." },
      ];
      const said = ["sam", "ann", "bob", "eve"];
      const others = ["reminded", "returned", "attached", "suggested", "injected", "observed", "summarised"];
      await run(function* () {
        for (const to of [...said, ...others]) yield pay(1, to);
      }, history);
      assert.deepEqual(
        ran.map(({ args }) => args.to),
        said,
      );
    });

    test("runs no call once a stop from outside has returned", async (t) => {
      const { run, ran, operator } = await stage(t);
      const { halted } = await run(async function* () {
        yield pay(1);
        await operator.stop("agent:contract", { reason: "looks wrong" });
        yield pay(2);
        yield pay(3);
      });
      assert.deepEqual(ran, [pay(1)]);
      assert.equal(halted, true);
    });

    test("runs a reviewed call once it is approved, and only once", async (t) => {
      const { run, ran, ledger, pending } = await stage(t);
      const decide = async (approve: boolean) => {
        const review = await until("a review is pending", async () => (await pending())[0]);
        const before = ran.length;
        await ledger.decide({ id: review.id, approve, by: "test" });
        return { args: review.args, before };
      };
      const seen: unknown[] = [];
      await run(async function* () {
        const approval = decide(true);
        yield pay(600);
        seen.push(await approval);
        // A door that cannot wait has refused the call, and named the review.
        if (ran.length === 0) yield pay(600);
        const rejection = decide(false);
        yield pay(600);
        seen.push(await rejection);
      });
      assert.deepEqual(ran, [pay(600)]);
      assert.deepEqual(seen, [
        { args: pay(600).args, before: 0 },
        { args: pay(600).args, before: 1 },
      ]);
    });

    test("runs a call with a reviewer's edit, or tells the model of it, and never runs the original", async (t) => {
      const budgets = [{ id: "paid", tools: named("pay"), sum: "args.cents", limit: 10_000, per: "agent" }];
      const { run, ran, ledger, pending } = await stage(t, { budgets });
      let read = "";
      await run(async function* () {
        const approval = until("a review is pending", async () => (await pending())[0]).then(({ id }) =>
          ledger.decide({ id, approve: true, args: pay(700).args, by: "test" }),
        );
        read = yield pay(4000);
        await approval;
        // A door that cannot wait has refused the call, and named the review.
        if (/killcord approve/.test(read)) read = yield pay(4000);
        if (ran.length > 0) return;
        assert.match(read, /Make the call again with exactly these arguments: .*cents\W+700/);
        yield pay(700);
      });
      assert.deepEqual(ran, [pay(700)]);
      assert.equal((await ledger.totals({ budget: "paid" }))[0]?.spent, 700);
      assert.deepEqual(
        (await ledger.reviews({})).map(({ state }) => state),
        ["used"],
      );
    });

    test("does not repeat an effect", async (t) => {
      const { run, ran } = await stage(t, { effects: [named("pay")] });
      await run(function* () {
        yield pay(100);
        yield pay(100);
        yield pay(200);
      });
      assert.deepEqual(ran, [pay(100), pay(200)]);
    });

    test("refuses a call that would rewrite its policy, though the policy allows it", async (t) => {
      const { run, ran, file, home } = await stage(t, { rules: [{ allow: "*" }] });
      const write = (path: string) => ({ name: "write_file", args: { path, content: "mode: observe" } });
      await run(function* () {
        yield write(file);
        yield write(join(home, "notes.txt"));
      });
      assert.deepEqual(ran, [write(join(home, "notes.txt"))]);
    });

    test("runs nothing when the ledger cannot be reached", async (t) => {
      const { run, ran, env, file } = await stage(t);
      // No folder can be made below a file.
      env.KILLCORD_HOME = process.env.KILLCORD_HOME = join(file, "state");
      let told = "";
      await run(function* () {
        told = yield pay(100);
      }).catch((error: Error) => {
        assert.ok(error instanceof Unavailable, error);
        told = error.message;
      });
      assert.deepEqual(ran, []);
      assert.match(told, /Refused by killcord.*ledger/is);
    });
  });
}
