// The worker behind code.ts. The guest is handed one string, and no function of the host's.

import { type MessagePort, workerData } from "node:worker_threads";
import variant from "@jitl/quickjs-wasmfile-release-sync";
import {
  newQuickJSWASMModuleFromVariant,
  newVariant,
  type QuickJSContext,
  type QuickJSSyncVariant,
  type QuickJSWASMModule,
} from "quickjs-emscripten-core";
import { withLargeQuoted } from "../../text/json.js";

export interface Job {
  readonly source: string;
  /** The action, as JSON. */
  readonly input: string;
  readonly timeout: number;
  /** The fault to report when the time is up. */
  readonly lateness: string;
}

export interface JobResult {
  readonly value?: boolean;
  /** It never quotes what the code threw, which may hold an argument. */
  readonly fault?: string;
  /** The worker must not be used again. */
  readonly unusable?: boolean;
}

type Memory = NonNullable<Parameters<typeof newVariant>[1]["wasmMemory"]> & { grow(pages: number): number };
declare const WebAssembly: { Memory: new (pages: { initial: number; maximum: number }) => Memory };

const MEGABYTES = 64;
const PAGES_IN_A_MEGABYTE = 16;
const STACK_BYTES = 512 * 1024;
const OUT_OF_MEMORY = `its code ran out of its ${MEGABYTES} MB of memory`;
const ERROR_NAME = /^(Type|Range|Reference|Syntax|Internal|URI)?Error$/;

const wasmMemory = new WebAssembly.Memory({
  initial: 16 * PAGES_IN_A_MEGABYTE,
  maximum: MEGABYTES * PAGES_IN_A_MEGABYTE,
});
/** Whether the guest's last request for more memory was refused. */
let memoryFull = false;
const grow = wasmMemory.grow.bind(wasmMemory);
wasmMemory.grow = (pages: number) => {
  memoryFull = true;
  const before = grow(pages);
  memoryFull = false;
  return before;
};

/** The guest's `parseJson`. Code that writes its action as JSON must not throw on the bigints. */
const withBigints = (mark: string): string => `(
  BigInt.prototype.toJSON = function () { return String(this); },
  JSON.parse(input, (_, it) => typeof it === "string" && it.startsWith("${mark}") ? BigInt(it.slice(${mark.length})) : it)
)`;

function evaluate(context: QuickJSContext, { source, input }: Job): JobResult {
  const { quoted, mark } = withLargeQuoted(input);
  context.newString(quoted).consume((text) => context.setProp(context.global, "input", text));
  const action = quoted === input ? "JSON.parse(input)" : withBigints(mark);
  const outcome = context.evalCode(`(${source}\n)(${action})`, "code");
  if (!outcome.error) {
    const answer = outcome.value.consume((it) =>
      context.typeof(it) === "boolean" ? context.dump(it) === true : undefined,
    );
    return answer === undefined ? { fault: "its code did not return true or false" } : { value: answer };
  }
  if (memoryFull) return { fault: OUT_OF_MEMORY, unusable: true };
  const name = outcome.error.consume((it) => String(context.dump(it)?.name));
  return { fault: `its code threw${ERROR_NAME.test(name) ? ` ${name}` : ""}` };
}

function run(quickjs: QuickJSWASMModule, job: Job): JobResult {
  const deadline = performance.now() + job.timeout;
  let late = false;
  memoryFull = false;
  try {
    const runtime = quickjs.newRuntime();
    runtime.setMaxStackSize(STACK_BYTES);
    runtime.setInterruptHandler(() => (late ||= performance.now() > deadline));
    const context = runtime.newContext();
    const report = evaluate(context, job);
    if (late) return { fault: job.lateness, unusable: true };
    if (report.unusable) return report;
    context.dispose();
    runtime.dispose();
    return report;
  } catch {
    return { fault: "its isolate crashed", unusable: true };
  }
}

const { port, wasm } = workerData as { port: MessagePort; wasm: string };
const wasmBinary = new Uint8Array(Buffer.from(wasm, "base64")).buffer;
const engine = newVariant(variant as unknown as QuickJSSyncVariant, { wasmMemory, wasmBinary });
void newQuickJSWASMModuleFromVariant(engine).then((quickjs) => {
  port.on("message", (job: Job) => port.postMessage(run(quickjs, job)));
  // The engine is compiled as it is first used, which must not count against a rule's time.
  port.postMessage(
    run(quickjs, { source: "() => true", input: "{}", timeout: Number.POSITIVE_INFINITY, lateness: "" }),
  );
});
