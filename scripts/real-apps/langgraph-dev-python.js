// A graph under the Python `langgraph dev`, from the built wheel, with a killcord server and the npm package beside it.
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { root, runOrExit } from "../root.js";

// `langgraph dev` calls `make` on its event loop, where it allows no blocking call.
const GRAPH = `import asyncio, os, uuid
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from killcord.langgraph import guard

class Model(BaseChatModel):
    model: str = "gpt-4o"
    _llm_type = "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **_):
        last = messages[-1]
        calls = [{"name": "refund", "args": {"cents": int(last.text)}, "id": uuid.uuid4().hex}] if last.type == "human" else []
        return ChatResult(generations=[ChatGeneration(message=AIMessage("" if calls else last.text, tool_calls=calls))])

def note(cents):
    with open(os.environ["EFFECTS"], "a") as effects:
        print(cents, file=effects)

async def refund(cents: int) -> str:
    "Refunds."
    await asyncio.to_thread(note, cents)
    await asyncio.sleep(600 if cents == 499 else 0)
    return f"Refunded {cents}."

agent = create_agent(Model(), [refund])

async def make(config):
    return guard(agent)
`;

export const api = "langgraph";

export function installPythonApp(folder) {
  writeFileSync(join(folder, "graph.py"), GRAPH);
  const settings = { dependencies: ["."], graphs: { agent: "./graph.py:make" } };
  writeFileSync(join(folder, "langgraph.json"), JSON.stringify(settings));
  rmSync(join(folder, ".langgraph_api"), { recursive: true, force: true });
  if (!existsSync(join(folder, "venv"))) runOrExit("python3", ["-m", "venv", "venv"], folder);
  const pip = (...args) => runOrExit(join(folder, "venv/bin/python"), ["-m", "pip", "--quiet", ...args], folder);
  pip("wheel", "--no-deps", "--wheel-dir", "wheel", join(root, "python"));
  pip("install", "--force-reinstall", "--no-index", "--find-links", "wheel", "killcord");
  pip("install", "langgraph-cli[inmem]", "langchain");
}

export function install(folder, tarball) {
  installPythonApp(folder);
  writeFileSync(join(folder, "package.json"), "{}");
  for (const name of ["node_modules/killcord", "package-lock.json"])
    rmSync(join(folder, name), { recursive: true, force: true });
  runOrExit("npm", ["install", "--ignore-scripts", "--prefer-offline", "--loglevel=error", tarball], folder);
}

export const command = (folder, port) => [
  ...[join(folder, "venv/bin/langgraph"), "dev"],
  ...["--no-browser", "--no-reload", "--host", "127.0.0.1", "--port", String(port)],
];
