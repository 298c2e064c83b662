import { EventEmitter } from "node:events";
import { PassThrough } from "node:stream";
import type { AgentProcess } from "../adapter/index.js";

/** In characters. */
const KEPT_ERRORS = 2000;

/** The SDK wants its process at once, and killcord must first open a run and a gateway. This stands in meanwhile. */
export class CliProcess extends EventEmitter {
  readonly stdin = new PassThrough();
  readonly stdout = new PassThrough();
  killed = false;
  exitCode: number | null = null;
  signalCode: NodeJS.Signals | null = null;
  /** The end of what it wrote to stderr. The SDK only quotes that of a process of its own. */
  errors = "";

  constructor(
    private readonly started: Promise<AgentProcess>,
    stderr: ((text: string) => void) | undefined,
  ) {
    super();
    const follow = async (agent: AgentProcess): Promise<void> => {
      // A write after its exit fails, and the exit says why.
      this.stdin.pipe(agent.stdin).on("error", () => {});
      agent.stdout.pipe(this.stdout);
      agent.stderr.setEncoding("utf8").on("data", (text: string) => {
        this.errors = (this.errors + text).slice(-KEPT_ERRORS);
        stderr?.(text);
      });
      const { code, signal } = await agent.exited;
      this.#exit(code, signal);
    };
    started.then(follow).catch(() => {
      this.stdout.end();
      this.#exit(1, null);
    });
  }

  #exit(code: number | null, signal: NodeJS.Signals | null): void {
    [this.exitCode, this.signalCode] = [code, signal];
    this.emit("exit", code, signal);
  }

  kill(signal: NodeJS.Signals = "SIGTERM"): boolean {
    this.killed = true;
    this.started.then((agent) => agent.kill(signal)).catch(() => {});
    return true;
  }
}
