import type { RunnableConfig } from "@langchain/core/runnables";
import { InputError } from "../../errors.js";
import { type Gate, openGate } from "../../gate/gate.js";
import type { Run } from "../../gate/run.js";
import type { Killcord } from "../../killcord.js";
import { loadPolicy } from "../../policy/load.js";
import type { Labels } from "../../policy/policy.js";
import { nearest } from "../../text/nearest.js";
import type { Config } from "./seam/interceptor.js";

export interface GuardOptions {
  /** A policy file's path, or the same as an object. The default is `./killcord.yaml`. */
  readonly policy?: string | object;
  /** What conditions see as `labels`. A function is asked at each invocation, with its config. */
  readonly labels?: Labels | ((config: RunnableConfig & { context?: Record<string, unknown> }) => Labels);
  /** `memory` is for tests: a fresh ledger for this guard alone, whatever `KILLCORD_HOME` and `KILLCORD_URL` say. */
  readonly ledger?: "memory";
  /** Use this instance's policy and ledger, so that its listeners and commands reach the graph. */
  readonly cord?: Killcord;
}

interface Opened {
  readonly gate: Gate;
  readonly labels?: Labels;
  deliver?(): Promise<void>;
}

const NAMES = ["policy", "labels", "ledger", "cord"];

/** An app may guard a new graph for each request, and there is no call with which to close one. */
const unused = new FinalizationRegistry<Gate>((gate) => void gate.close().catch(() => {}));

/** Where a guard's runs come from. The policy is read at once, and the ledger is opened on first use. */
export class Source {
  readonly #labels: GuardOptions["labels"];
  readonly #open: () => Promise<Opened>;
  #opened: Promise<Opened> | undefined;

  constructor(options: GuardOptions, caller: string) {
    check(options, caller);
    const { cord, ledger, labels } = options;
    this.#labels = labels;
    if (cord) this.#open = async () => (await import("../../killcord.js")).guardingOf(cord);
    else {
      const policy = loadPolicy(options.policy);
      this.#open = async () => {
        const gate = await openGate({ policy, ledger });
        unused.register(this, gate);
        return { gate };
      };
    }
  }

  open(): Promise<Opened> {
    this.#opened ??= this.#open().catch((error) => {
      this.#opened = undefined;
      throw error;
    });
    return this.#opened;
  }

  async start(config: Config): Promise<Run> {
    const own = typeof this.#labels === "function" ? this.#labels(config) : this.#labels;
    const thread = config.configurable?.thread_id;
    const { gate, labels: shared } = await this.open();
    const labels = { ...shared, ...own };
    return gate.startRun({ door: "langgraph", thread: thread == null ? undefined : String(thread), labels });
  }

  /** Resolves once a cord's listeners have heard of all that has happened. */
  async deliver(): Promise<void> {
    await (await this.open()).deliver?.();
  }
}

function check(options: GuardOptions, caller: string): void {
  if (typeof options !== "object" || options === null) {
    throw new InputError(`${caller} takes its options as an object, such as { policy: "killcord.yaml" }.`);
  }
  const unknown = Object.keys(options).find((name) => !NAMES.includes(name));
  if (unknown !== undefined) {
    const meant = nearest(unknown, NAMES);
    throw new InputError(
      `${caller} has no option "${unknown}". ${meant ? `Did you mean "${meant}"?` : `It has ${NAMES.join(", ")}.`}`,
    );
  }
  if (options.ledger !== undefined && options.ledger !== "memory") {
    throw new InputError(
      `${caller}: ledger can only be "memory". Choose any other with KILLCORD_HOME or KILLCORD_URL.`,
    );
  }
  if (options.cord && (options.policy !== undefined || options.ledger !== undefined)) {
    throw new InputError(`${caller}: a cord brings its own policy and ledger. Give those to Killcord.open() instead.`);
  }
}
