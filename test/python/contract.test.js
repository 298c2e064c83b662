// The doors' contract, on each Python framework. Importing one is slow, so a single process plays every run.
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, describe } from "node:test";
import { Unavailable } from "killcord";
import { testModelContract } from "killcord/adapter/contract";
import { holdsTheContract } from "../doors/contract.js";
import { scratch, scrubbedEnv } from "../support/environment.js";
import { needsPython, PACKAGE, pythonEnv, startPython } from "../support/python.js";

const DOORS = {
  plain: [],
  langgraph: ["langchain"],
  "langgraph-async": ["langchain"],
  crewai: ["crewai"],
  autogen: ["autogen-agentchat"],
};

const cleanups = [];
after(() => cleanups.reverse().map((cleanup) => cleanup()));
const file = { after: (cleanup) => cleanups.push(cleanup) };
let player;

function startPlayer() {
  const home = scratch(file);
  const started = startPython(file, [join(PACKAGE, "tests/contract_player.py")], { env: scrubbedEnv(home), cwd: home });
  return { ...started, lines: createInterface(started.child.stdout)[Symbol.asyncIterator]() };
}

async function play(door, scene) {
  player ??= startPlayer();
  const { child, lines, done } = player;
  const say = (message) => child.stdin.write(`${JSON.stringify(message ?? null)}\n`);
  const { policy, tools, maxTokens, stream } = scene;
  say({ door, policy, tools, maxTokens, stream, env: pythonEnv(scene.env) });
  try {
    for (let line = await lines.next(); !line.done; line = await lines.next()) {
      const { ask, given, ending } = JSON.parse(line.value);
      if (ending) return ending;
      say(await scene[ask](given ?? undefined));
    }
    throw new Error((await done).stderr);
  } catch (error) {
    child.kill("SIGKILL");
    player = undefined;
    throw error;
  }
}

const CLIENTS = { langgraph: ["langchain", "langchain-openai"], crewai: ["crewai"], autogen: ["autogen-ext"] };

for (const [door, packages] of Object.entries(CLIENTS)) {
  describe(`Python's ${door} on a provider`, needsPython(...packages), () => {
    testModelContract(`Python's ${door}`, (_t, scene) => play(`${door} on a provider`, scene));
  });
}

for (const [door, packages] of Object.entries(DOORS)) {
  describe(`Python's ${door}`, needsPython(...packages), () => {
    holdsTheContract(`Python's ${door}`, async (_t, scene) => {
      const { halted, unavailable } = await play(door, scene);
      if (unavailable) throw new Unavailable(unavailable);
      return { halted };
    });
  });
}
