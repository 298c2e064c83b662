// The doors' contract for a Python agent with no Node on its machine, which sends its server outlines in place of content.
import { join } from "node:path";
import { describe } from "node:test";
import { playInPython, testModelContract, testToolContract } from "killcord/adapter/contract";
import { SqliteStore } from "../support/internals.js";
import { needsPython, PACKAGE, PYTHON, pythonEnv } from "../support/python.js";
import { testServer } from "../support/server.js";

const play = playInPython([PYTHON, join(PACKAGE, "tests/contract_player.py")], pythonEnv());

/** By the home of a test, which may play several runs. */
const servers = new Map();

/** The variables that lead only to a server, on the ledger that the test reads. */
async function serve(t, home) {
  const store = new SqliteStore(join(home, "ledger.db"));
  const server = await testServer(t, { store });
  t.after(() => store.close());
  return { KILLCORD_URL: server.url, KILLCORD_KEY: await server.keyOf("agent:contract"), PATH: "", KILLCORD_BIN: "" };
}

const playOn = (variant) => async (t, scene) => {
  const home = scene.env.KILLCORD_HOME;
  if (!servers.has(home)) servers.set(home, serve(t, home));
  return play(t, { ...scene, variant, env: { ...scene.env, ...(await servers.get(home)) } });
};

for (const [door, packages] of Object.entries({ plain: [], langgraph: ["langchain"] })) {
  describe(`Python's ${door} without Node`, needsPython(...packages), () => {
    testToolContract(`Python's ${door} without Node`, playOn(door), { skip: /from a history/ });
  });
}

describe("Python's langgraph on a provider without Node", needsPython("langchain", "langchain-openai"), () => {
  testModelContract("Python's langgraph without Node", playOn("langgraph on a provider"));
});
