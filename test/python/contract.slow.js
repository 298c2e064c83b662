// The doors' contract, on each Python framework.
import { join } from "node:path";
import { describe } from "node:test";
import { playInPython, testModelContract } from "killcord/adapter/contract";
import { holdsTheContract } from "../doors/contract.js";
import { needsPython, PACKAGE, PYTHON, pythonEnv } from "../support/python.js";

const DOORS = {
  plain: [],
  langgraph: ["langchain"],
  "langgraph-async": ["langchain"],
  crewai: ["crewai"],
  autogen: ["autogen-agentchat"],
};
const CLIENTS = { langgraph: ["langchain", "langchain-openai"], crewai: ["crewai"], autogen: ["autogen-ext"] };

const play = playInPython([PYTHON, join(PACKAGE, "tests/contract_player.py")], pythonEnv());

for (const [door, packages] of Object.entries(CLIENTS)) {
  describe(`Python's ${door} on a provider`, needsPython(...packages), () => {
    testModelContract(`Python's ${door}`, (t, scene) => play(t, { ...scene, variant: `${door} on a provider` }));
  });
}

for (const [door, packages] of Object.entries(DOORS)) {
  describe(`Python's ${door}`, needsPython(...packages), () => {
    holdsTheContract(`Python's ${door}`, (t, scene) => play(t, { ...scene, variant: door }));
  });
}
