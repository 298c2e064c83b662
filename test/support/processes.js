import { spawn } from "node:child_process";
import { fileURLToPath } from "node:url";

/** The program that npm installs as `killcord`. */
export const CLI = fileURLToPath(new URL("../../dist/cli/bin.cjs", import.meta.url));

/** When a child counts as hung. It measures nothing: a busy, slow machine takes minutes over the whole drill. */
export const HANG_MS = 450_000;

/**
 * Starts `node ...args`, and kills it when the test `t` ends. `output` fills as it runs, and `done` resolves with
 * `{ code, signal, stdout, stderr }`. `env` is the child's whole environment: see `scrubbedEnv`.
 */
export function startNode(t, args, { env, cwd, input, detached, timeout = HANG_MS } = {}) {
  const child = spawn(process.execPath, args, { env, cwd, detached, timeout, killSignal: "SIGKILL" });
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"]) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      output[stream] += text;
    });
  }
  child.stdin.on("error", () => {});
  if (input !== undefined) child.stdin.end(input);
  t.after(() => child.kill("SIGKILL"));
  const done = new Promise((resolve, reject) => {
    child.on("error", reject).on("close", (code, signal) => resolve({ code, signal, ...output }));
  });
  return { child, output, done };
}

/** Runs the command line to its end. */
export function killcord(t, args, options) {
  return startNode(t, [CLI, ...args], { input: "", ...options }).done;
}
