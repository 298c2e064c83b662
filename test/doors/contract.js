// The contract of `killcord/adapter/contract`, and more tests for the doors that open a ledger in a way of their own.
// A door joins with a file in `adapters/`, which exports the `play` that docs/guides/write-an-adapter.md describes.
import assert from "node:assert/strict";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { testToolContract } from "killcord/adapter/contract";
import { pay, setStage } from "../../dist/doors/adapter/contract/stage.js";
import { openDatabase } from "../support/internals.js";
import { testServer } from "../support/server.js";

/** One door for each way in which a ledger is opened. The others share the code of one of these. */
const OPEN_THEIR_LEDGER = /^(api|langgraph|gateway|mcp|claude-code|Python's plain)$/;

const READ_A_HISTORY = /^(langgraph|gateway|ai-sdk|openai-agents)/;

function skippedFor(door) {
  if (READ_A_HISTORY.test(door)) return undefined;
  // A hook's session is one run, and each prompt is a person's.
  if (/^(claude-code|codex|gemini)$/.test(door)) return /from a history|retried with the same input/;
  // The MCP proxy hears no user.
  return door === "mcp" ? /from a history|in each new turn/ : /from a history/;
}

async function moveToServer(t, env) {
  const server = await testServer(t);
  const settings = { KILLCORD_URL: server.url, KILLCORD_KEY: await server.keyOf("agent:contract") };
  for (const each of [env, process.env]) Object.assign(each, settings);
  t.after(() => Object.keys(settings).map((name) => Reflect.deleteProperty(process.env, name)));
  return server;
}

export function holdsTheContract(door, play) {
  testToolContract(door, play, { skip: skippedFor(door) });
  if (!OPEN_THEIR_LEDGER.test(door)) return;

  describe(`the ledger of the door for ${door}`, () => {
    it("moves to a server by its environment alone, and is stopped from there", async (t) => {
      const { run, ran, env, ledger } = await setStage(t, play);
      const server = await moveToServer(t, env);
      const { halted } = await run(async function* () {
        yield { name: "wipe", args: {} };
        yield pay(100);
        await server.ok("operator", "POST", "ledger/latch", { target: "all", level: "stop" });
        yield pay(200);
      });
      assert.deepEqual([ran, halted, await ledger.runs({})], [[pay(100)], true, []]);
      assert.equal((await server.ledger.records({ name: "wipe", refused: true })).length, 1);
    });

    it("waits for a server that restarts, runs nothing meanwhile, and carries on", async (t) => {
      const { run, ran, env } = await setStage(t, play);
      const server = await moveToServer(t, env);
      t.mock.method(process, "emitWarning", () => {});
      let meanwhile;
      const { halted } = await run(async function* () {
        yield pay(100);
        await server.stop();
        meanwhile = sleep(3000).then(() => [ran.length, server.restart()]);
        yield pay(200);
      });
      assert.deepEqual([ran, halted, (await meanwhile)[0]], [[pay(100), pay(200)], false, 1]);
    });

    it("obeys a stop that was set while another process held the ledger's lock", async (t) => {
      const { run, ran, env, operator } = await setStage(t, play);
      t.mock.method(process, "emitWarning", () => {});
      const { halted } = await run(async function* () {
        yield pay(100);
        const database = openDatabase(join(env.KILLCORD_HOME, "ledger.db"));
        database.exec("PRAGMA busy_timeout = 30000; BEGIN IMMEDIATE");
        await operator.stop("all").finally(() => database.close());
        yield pay(200);
      });
      assert.deepEqual([ran, halted], [[pay(100)], true]);
    });

    it("never goes on against a ledger that was deleted", async (t) => {
      const { run, ran, env, operator } = await setStage(t, play);
      const { halted } = await run(async function* () {
        yield pay(100);
        rmSync(env.KILLCORD_HOME, { recursive: true });
        await operator.stop("all");
        yield pay(200);
      });
      assert.deepEqual([ran, halted], [[pay(100)], true]);
    });
  });
}

/** The other files of `adapters/` are left to the slow tests. */
const QUICK = /^(langgraph|gateway|ai-sdk-7-generate|openai-agents)\.js$/;

/** Runs the contract on the files of `adapters/` that belong to the quick tests, or on the others. */
export async function testDoors({ quick }) {
  const adapters = new URL("adapters/", import.meta.url);
  // scripts/peer-versions.js sets TEST_DOOR.
  const files = readdirSync(adapters).filter((file) => file.match(process.env.TEST_DOOR));
  for (const file of files.filter((file) => QUICK.test(file) === quick).sort()) {
    const { default: play } = await import(new URL(file, adapters));
    holdsTheContract(file.replace(/\.js$/, ""), play);
  }
}
