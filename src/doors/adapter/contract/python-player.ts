// Plays the contract's scenes in Python. Importing a framework is slow, so one process plays them all.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { after, type TestContext } from "node:test";
import { Unavailable } from "../../../errors.js";
import { packageFile } from "../../../host/package-files.js";
import { scratch, scrubbedEnv } from "./environment.js";
import type { ModelScene, Play, Scene } from "./types.js";

/** So many characters of what Python printed are kept, to explain a crash. */
const KEPT_OUTPUT = 20_000;

function start([program = "python3", ...args]: readonly string[], env: NodeJS.ProcessEnv) {
  const child = spawn(program, args, { env });
  let output = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    output = (output + text).slice(-KEPT_OUTPUT);
  });
  // A write to a process that has crashed is reported with that process's output.
  child.stdin.on("error", () => {});
  const ended = new Promise<string>((resolve) => {
    child.on("error", ({ message }) => resolve(message)).on("close", () => resolve(output));
  });
  return { child, ended, lines: createInterface(child.stdout)[Symbol.asyncIterator]() };
}

/**
 * The `play` of an adapter in Python. `command` starts a script that calls `serve` of `killcord.adapter.contract`, and
 * `env` is added to its environment. Call this at the top of the test file: the process ends with the file's tests.
 */
export function playInPython(
  command: readonly string[],
  env: NodeJS.ProcessEnv = {},
): Play<(Scene | ModelScene) & { readonly variant?: string }> {
  const added = { KILLCORD_BIN: packageFile("dist/cli/bin.cjs"), ...env };
  let player: ReturnType<typeof start> | undefined;
  const stop = (): void => {
    player?.child.kill("SIGKILL");
    player = undefined;
  };
  after(stop);
  const home = scratch({ after: after as TestContext["after"] });

  return async (t, scene) => {
    player ??= start(command, scrubbedEnv(home, added));
    const { child, lines, ended } = player;
    const say = (message: unknown) => child.stdin.write(`${JSON.stringify(message ?? null)}\n`);
    t.signal.addEventListener("abort", stop);
    say({ ...scene, env: { ...added, ...scene.env } });
    try {
      for (let line = await lines.next(); !line.done; line = await lines.next()) {
        const { ask, given, ending } = JSON.parse(line.value);
        if (ending?.unavailable) throw new Unavailable(ending.unavailable);
        if (ending) return ending;
        say(await (scene as Scene)[ask as "next" | "perform" | "decided"](given ?? undefined));
      }
      throw new Error(`The Python process ended in the middle of a scene:\n${await ended}`);
    } catch (error) {
      if (!(error instanceof Unavailable)) stop();
      throw error;
    } finally {
      t.signal.removeEventListener("abort", stop);
    }
  };
}
