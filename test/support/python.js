// The Python that tests use: TEST_PYTHON, or else python/.venv's, or else the one on the PATH.

import { spawn, spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { CLI, HANG_MS } from "./processes.js";

export const PACKAGE = fileURLToPath(new URL("../../python", import.meta.url));

const own = join(PACKAGE, ".venv/bin/python");
const PROBE = `import importlib.metadata as m, json, sys
assert sys.version_info >= (3, 11)
print(json.dumps([sys.executable, [d.name.lower().replace("_", "-") for d in m.distributions()]]))`;
const probe = spawnSync(process.env.TEST_PYTHON ?? (existsSync(own) ? own : "python3"), ["-c", PROBE]);
const [found, installed = []] = probe.status === 0 ? JSON.parse(probe.stdout) : [];

export const PYTHON = found ?? "python3";

/** Options for a test that needs Python with these packages. With TEST_REQUIRE_ALL it runs, and so fails, without. */
export function needsPython(...packages) {
  const missing = found ? packages.find((name) => !installed.includes(name)) : "Python 3.11 or later";
  return { skip: missing && !process.env.TEST_REQUIRE_ALL && `${missing} is not installed: see CONTRIBUTING.md` };
}

/** `env`, with this checkout's package and command line, and with the frameworks' telemetry off. */
export function pythonEnv(env) {
  return {
    PYTHONPATH: [join(PACKAGE, "src"), join(PACKAGE, "tests")].join(delimiter),
    PYTHONUNBUFFERED: "1",
    KILLCORD_BIN: CLI,
    OTEL_SDK_DISABLED: "true",
    CREWAI_DISABLE_TELEMETRY: "true",
    CREWAI_DISABLE_VERSION_CHECK: "true",
    CREWAI_TRACING_ENABLED: "false",
    LANGSMITH_TRACING: "false",
    OPENAI_AGENTS_DISABLE_TRACING: "1",
    PYDANTIC_AI_NO_VERSION_CHECK: "1",
    ...env,
  };
}

/** As `startNode`, for Python. */
export function startPython(t, args, { env, cwd, python = PYTHON }) {
  const child = spawn(python, args, { env: pythonEnv(env), cwd, timeout: HANG_MS, killSignal: "SIGKILL" });
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"]) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      output[stream] += text;
    });
  }
  t.after(() => child.kill("SIGKILL"));
  const done = new Promise((resolve, reject) => {
    child.on("error", reject).on("close", (code, signal) => resolve({ code, signal, ...output }));
  });
  return { child, output, done };
}
