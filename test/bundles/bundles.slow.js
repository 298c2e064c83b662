// The packed package in one-file bundles, run as a serverless function is: in an empty folder, with no home.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import * as esbuild from "esbuild";
import { Killcord } from "killcord";
import * as rolldown from "rolldown";
import { scratch, scrubbedEnv } from "../support/environment.js";
import { startNode } from "../support/processes.js";
import { receiver } from "../support/receiver.js";
import { testServer } from "../support/server.js";
import { until } from "../support/until.js";
import { refusesHoldsAndStops } from "./checks.js";

const root = fileURLToPath(new URL("../..", import.meta.url));
const DOORS = ["langgraph", "ai-sdk", "openai-agents"];
const skip = process.platform !== "linux" && "it reads /proc";

const BUNDLERS = {
  esbuild: (entry, outfile, format, minify) =>
    esbuild.build({ entryPoints: [entry], outfile, bundle: true, platform: "node", format, minify, logLevel: "error" }),
  rolldown: (input, file, format, minify) =>
    rolldown.build({
      input,
      platform: "node",
      logLevel: "silent",
      output: { file, format, minify, codeSplitting: false },
    }),
};

/** An app with the tarball installed. Its other packages are this project's. */
function installedApp(t) {
  const folder = scratch(t);
  const modules = join(folder, "node_modules");
  mkdirSync(join(modules, "killcord"), { recursive: true });
  const pack = ["pack", "--silent", "--ignore-scripts", "--pack-destination", folder];
  const tarball = execFileSync("npm", pack, { cwd: root, encoding: "utf8" }).trim();
  execFileSync("tar", ["-xzf", join(folder, tarball), "--strip-components=1", "-C", join(modules, "killcord")]);
  for (const name of readdirSync(join(root, "node_modules")))
    symlinkSync(join(root, "node_modules", name), join(modules, name));
  for (const name of ["bundles/app", "support"])
    cpSync(join(root, "test", name), join(folder, name), { recursive: true });
  return join(folder, "bundles/app");
}

/**
 * Passes connections on to `url`. `forget` makes those that are open go silent, as a NAT gateway does, and is called
 * before each request to the function. `lost` has what the function began after that, and sent on one of them.
 */
async function natGateway(t, url) {
  const pairs = new Set();
  const lost = [];
  let requests = 0;
  const server = createServer((near) => {
    const far = connect(new URL(url).port, "127.0.0.1");
    for (const socket of [near, far]) t.after(() => socket.on("error", () => {}).destroy());
    near
      .on("error", () => {})
      .pipe(far.on("error", () => {}))
      .pipe(near);
    pairs.add([near, far]);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close());
  function forget() {
    const freezes = requests++;
    for (const [near, far] of pairs) {
      far.unpipe().destroy();
      near
        .unpipe()
        .on("data", (bytes) => /x-freezes: (\d+)/.exec(bytes)?.[1] >= freezes && lost.push(`${bytes}`))
        .resume();
    }
    pairs.clear();
  }
  return { url: `http://127.0.0.1:${server.address().port}`, forget, lost };
}

/** Starts a bundle of app/serve.js. `send` resolves when the process has answered and is frozen. */
function startFunction(t, file, env) {
  const { child, output, done } = startNode(t, [file], { env, cwd: join(file, "..") });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  async function send(request) {
    child.stdin.write(`${JSON.stringify(request)}\n`);
    child.kill("SIGCONT");
    const { value } = await lines.next();
    if (value === undefined) assert.fail((await done).stderr.slice(-1000));
    await until("it is frozen", () => /\) T /.test(readFileSync(`/proc/${child.pid}/stat`, "utf8")));
    return JSON.parse(value);
  }
  return { send, output };
}

test("a one-file bundle", { skip }, async (t) => {
  const app = installedApp(t);
  const server = await testServer(t);
  Object.assign(process.env, await server.envOf("operator"));
  const cord = await Killcord.open();
  t.after(() => cord.close());
  const alerts = await receiver(t);
  const policy = join(app, "killcord.yaml");
  writeFileSync(policy, `alerts: [{ url: "${alerts.url}", on: review }]\n`, { flag: "a" });
  const effects = join(app, "effects");
  writeFileSync(effects, "");
  // Nothing can be made below a file.
  const homeless = scrubbedEnv(join(effects, "home"), {
    POLICY: policy,
    EFFECTS: effects,
    AWS_LAMBDA_FUNCTION_NAME: "shop",
  });

  for (const [bundler, format, entry, minify] of [
    ["esbuild", "esm", "import-graph.js", true],
    ["esbuild", "cjs", "require.cjs", false],
    ["rolldown", "esm", "require.cjs", false],
    ["rolldown", "cjs", "import.js", true],
  ]) {
    await t.test(`from ${bundler}, as ${format}, of ${entry}${minify ? ", minified" : ""}`, async (t) => {
      const folder = scratch(t);
      const file = join(folder, format === "esm" ? "app.mjs" : "app.cjs");
      await BUNDLERS[bundler](join(app, entry), file, format, minify);
      assert.equal(readdirSync(folder).length, 1);
      const nat = await natGateway(t, server.url);
      const env = { ...homeless, KILLCORD_URL: nat.url, KILLCORD_KEY: await server.keyOf("agent:shop") };
      const lambda = startFunction(t, file, env);

      for (const door of entry === "import-graph.js" ? ["langgraph"] : DOORS) {
        await t.test(`${door} refuses, holds and stops, and has recorded all before each freeze`, async () => {
          async function send(thread, text) {
            nat.forget();
            const alerted = alerts.got.length;
            const reply = await lambda.send({ door, thread, text });
            assert.equal(reply.error, undefined);
            const { run, steps, gaps } = await cord.trace(`thread:${thread}`);
            assert.ok(run.ended, `the run on ${thread} is still ${run.state}`);
            assert.deepEqual(gaps, []);
            if (reply.held) assert.equal(alerts.got.length, alerted + 1);
            if (!reply.answer) return reply;
            assert.deepEqual(
              steps.filter(({ status, verdict }) => !status && verdict !== "deny"),
              [],
            );
            assert.ok(run.usd > 0);
            return reply;
          }
          await refusesHoldsAndStops({ send, cord, effects });
          assert.deepEqual(nat.lost, [], "a request went to a connection from before the freeze");
        });
      }
      assert.doesNotMatch(lambda.output.stderr, /Warning/);

      await t.test("without a server, it uses Node's own SQLite or names the fix", async (t) => {
        const alone = startFunction(t, file, { ...homeless, KILLCORD_HOME: scratch(t) });
        const { answer, error } = await alone.send({ door: "langgraph", thread: "t", text: "300" });
        if (process.getBuiltinModule("node:sqlite")) assert.equal(answer, "Refunded.");
        else assert.match(error, /Set KILLCORD_URL and KILLCORD_KEY/);
      });
    });
  }
});

test("copies of killcord and LangChain in one process", { skip }, async (t) => {
  const app = installedApp(t);
  const server = await testServer(t);
  Object.assign(process.env, await server.envOf("agent:shop"));
  const folder = scratch(t);
  await BUNDLERS.esbuild(join(app, "copy.js"), join(folder, "copy.mjs"), "esm", true);
  const [first, second] = [await import(`${folder}/copy.mjs?1`), await import(`${folder}/copy.mjs?2`)];
  writeFileSync(join(app, "core.js"), 'export { tool } from "@langchain/core/tools";');
  await BUNDLERS.esbuild(join(app, "core.js"), join(folder, "core.mjs"), "esm", true);
  const hidden = await import(`${folder}/core.mjs`);

  const cord = await first.Killcord.open({ policy: { agent: "shop", rules: [{ allow: "look" }] } });
  t.after(() => cord.close());
  const ran = [];
  const toolOf = (copy, name) => copy.tool(() => `${ran.push(name)}`, { name, schema: { type: "object" } });
  function use(tool, thread) {
    const graph = new second.StateGraph(second.MessagesAnnotation)
      .addNode("work", async () => void (await tool.invoke({})))
      .addEdge(second.START, "work");
    return second.guard(graph.compile(), { cord }).invoke({ messages: [] }, { configurable: { thread_id: thread } });
  }

  await t.test("a graph of one copy is guarded by the cord of another, and so is that one's tool", async () => {
    await use(toolOf(first, "look"));
    await assert.rejects(use(toolOf(first, "pay")), /Refused by killcord/);
    assert.deepEqual(ran.splice(0), ["look"]);
  });

  await t.test("a tool from a copy that nothing leads to does not run until it is wrapped", async () => {
    await assert.rejects(use(toolOf(hidden, "pay")), /wrap the tool with guardTools/);
    await assert.rejects(use(second.guardTools([toolOf(hidden, "pay")], { cord })[0]), /Refused by killcord/);
    await use(second.guardTools([toolOf(hidden, "look")], { cord })[0]);
    assert.deepEqual(ran.splice(0), ["look"]);
  });

  await t.test("a NotRun of one copy frees an effect of the other's", async () => {
    const policy = { agent: "shop", rules: [{ allow: "pay" }], effects: ["pay"] };
    const payer = await first.Killcord.open({ policy });
    t.after(() => payer.close());
    await payer.run(async (run) => {
      await assert.rejects(
        run.tool("pay", {}, () => Promise.reject(new second.NotRun())),
        first.NotRun,
      );
      assert.equal(await run.tool("pay", {}, () => "Paid."), "Paid.");
    });
  });

  await t.test("a stop of one copy's run reaches the other's run inside it", async () => {
    const outer = cord.run({ thread: "outer" }, async () => {
      await server.cli("operator", "stop", "thread:outer");
      await assert.rejects(use(toolOf(second, "look"), "inner"), first.Halted);
    });
    await outer.catch((error) => assert.ok(error instanceof second.Halted));
    assert.deepEqual(ran, []);
  });
});
