// The checkpoints of a graph that is written in Python. A Python process loads it, and reads and copies them.
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { StateSnapshot } from "@langchain/langgraph";
import { InputError } from "../../errors.js";
import { findProgram } from "../../host/find-program.js";
import { parseJson } from "../../text/json.js";
import type { Checkpoints } from "./rewind.js";

interface Line {
  readonly snapshot?: StateSnapshot;
  readonly copy?: StateSnapshot["config"];
  readonly error?: string;
}

/** The active virtual environment's, or else that of `./.venv`, or else the one on the PATH. */
function findPython(): string {
  const own = join(
    process.env.VIRTUAL_ENV || ".venv",
    process.platform === "win32" ? "Scripts/python.exe" : "bin/python",
  );
  const python = existsSync(own) ? own : (findProgram("python3") ?? findProgram("python"));
  if (!python)
    throw new InputError("--graph: there is no python3 on the PATH. Activate the app's virtual environment.");
  return python;
}

/** Close it after use. */
export function pythonGraph(path: string, name: string, thread: string): Checkpoints & { close(): void } {
  const python = findPython();
  const args = ["-m", "killcord.langgraph._checkpoints", path, name, thread];
  const child = spawn(python, args, { stdio: ["pipe", "pipe", "inherit"] });
  for (const emitter of [child, child.stdin]) emitter.on("error", () => {});
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();

  async function next(): Promise<Line> {
    const { done, value } = await lines.next();
    const fix = "Activate the virtual environment that has the app and killcord[langgraph].";
    const line: Line = done ? { error: `${python} could not load ${path}. ${fix}` } : (parseJson(value) as Line);
    if (line.error) throw new InputError(`--graph: ${line.error}`);
    return line;
  }

  return {
    checkpointer: {},
    async *getStateHistory() {
      for (let line = await next(); line.snapshot; line = await next()) yield line.snapshot;
    },
    async updateState(config) {
      child.stdin.write(`${JSON.stringify(config)}\n`);
      return (await next()).copy ?? {};
    },
    close: () => void child.stdin.end(),
  };
}
