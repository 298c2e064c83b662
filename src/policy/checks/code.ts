// Runs a `code:` rule in QuickJS on a worker thread. QuickJS's own limits miss cases, so the worker can be ended.
import { MessageChannel, type MessagePort, receiveMessageOnPort } from "node:worker_threads";
import { formatDuration } from "../../text/duration.js";
import { CheckFailed } from "../cel/values.js";
import type { CodeCheck } from "../format/checks.js";
import type { Job, JobResult } from "./code-worker.js";
import { script, wasm } from "./code-worker-bundle.js";
import { plainJson } from "./plain-json.js";
import type { Checked } from "./predicates.js";

const LONGEST_INPUT = 4_000_000;
const MAX_WAITING = 1000;
const LONGEST_START = 30_000;
/** How long past its limit a job has to stop by itself. */
const GRACE = 250;

// Next.js takes the first argument of an imported `Worker` for a file to bundle.
const { Worker: Thread } = process.getBuiltinModule("node:worker_threads");

class Isolate {
  readonly #worker: InstanceType<typeof Thread>;
  readonly #port: MessagePort;
  #listener: ((report: JobResult) => void) | undefined;

  constructor() {
    const { port1, port2 } = new MessageChannel();
    this.#port = port1;
    this.#worker = new Thread(script, {
      eval: true,
      workerData: { port: port2, wasm },
      transferList: [port2],
      env: {},
      execArgv: [],
      resourceLimits: { maxOldGenerationSizeMb: 128, stackSizeMb: 8 },
    });
    const crashed = () => this.#listener?.({ fault: "its isolate crashed", unusable: true });
    this.#worker.on("error", crashed).on("exit", crashed).unref();
    this.#port.on("message", (report: JobResult) => this.#listener?.(report)).unref();
  }

  nextResult(ms: number, lateness: string): Promise<JobResult> {
    return new Promise((resolve) => {
      const timer = setTimeout(() => {
        // If this thread was busy, the answer may have been waiting all along.
        const waiting = receiveMessageOnPort(this.#port)?.message as JobResult | undefined;
        this.#listener?.(waiting ?? { fault: lateness, unusable: true });
      }, ms);
      this.#listener = (report) => {
        clearTimeout(timer);
        this.#listener = undefined;
        resolve(report);
      };
    });
  }

  run(job: Job): Promise<JobResult> {
    this.#port.postMessage(job);
    return this.nextResult(job.timeout + GRACE, job.lateness);
  }

  async end(): Promise<void> {
    this.#port.close();
    await this.#worker.terminate();
  }
}

let isolate: Isolate | undefined;
let queue: Promise<unknown> = Promise.resolve();
let waiting = 0;

async function take(job: Job): Promise<boolean> {
  const warm = isolate;
  const current = warm ?? new Isolate();
  const start = warm ? undefined : await current.nextResult(LONGEST_START, "its isolate did not start");
  const { value, fault, unusable } = start?.fault ? start : await current.run(job);
  isolate = unusable ? undefined : current;
  if (unusable) await current.end();
  if (value === undefined) throw new CheckFailed(fault);
  return value;
}

/** Throws `CheckFailed`. Jobs take turns on one worker, and each gets a new JavaScript world. */
export async function runCode(
  { source, timeout }: CodeCheck & { readonly timeout: number },
  action: Checked,
  signal: AbortSignal,
): Promise<boolean> {
  if (waiting >= MAX_WAITING) throw new CheckFailed(`${MAX_WAITING} calls already wait for the isolate`);
  const input = plainJson({ ...action, args: action.args ?? {} }, LONGEST_INPUT);
  const lateness = `its code ran for over ${formatDuration(timeout)}`;
  waiting++;
  const done = queue.then(() => {
    waiting--;
    signal.throwIfAborted();
    return take({ source, input, timeout, lateness });
  });
  queue = done.catch(() => {});
  return done;
}
