import { InputError } from "../errors.js";
import { Exporting } from "../exporters/exporting.js";
import { type Gate, openGate, type RunStart } from "../gate/gate.js";
import type { Run } from "../gate/run.js";
import type { Killcord } from "../killcord.js";
import { listPredicates, type Predicates } from "../policy/checks/predicates.js";
import { loadPolicy } from "../policy/load.js";
import type { Labels } from "../policy/policy.js";
import { nearest } from "../text/nearest.js";
import { checkRedactor, type Redactor } from "../traces/capture.js";
import type { Topology } from "../traces/topology.js";

/** What every `guard()` takes. `Call` is what the framework was asked, as its door shows it. */
export interface SourceOptions<Call> {
  /** A policy file's path, or the same as an object. The default is `./killcord.yaml`. */
  readonly policy?: string | object;
  /** What conditions see as `labels`. A function is asked at each invocation. */
  readonly labels?: Labels | ((call: Call) => Labels);
  /** Checks in your own code, which rules name with `predicate:`. They are added to a cord's. */
  readonly predicates?: Predicates;
  /** Rewrites each text that the policy's `capture` keeps, after credentials have been taken out. */
  readonly redact?: Redactor;
  /** `memory` is for tests: a fresh ledger for this guard alone, whatever `KILLCORD_HOME` and `KILLCORD_URL` say. */
  readonly ledger?: "memory";
  /** Use this instance's policy and ledger, so that its listeners and commands reach the agent. */
  readonly cord?: Killcord;
}

interface Opened {
  readonly gate: Gate;
  readonly labels?: Labels;
  deliver?(): Promise<void>;
}

const NAMES = ["policy", "labels", "predicates", "redact", "ledger", "cord"];
const ANNOUNCE_AFTER = 1000;

/** An app may guard a new agent for each request, and there is no call with which to close one. */
const unused = new FinalizationRegistry<Gate>((gate) => void gate.close().catch(() => {}));

/** Where a guard's runs come from. The policy is read at once, and the ledger is opened on first use. */
export class Source<Call> {
  readonly #labels: SourceOptions<Call>["labels"];
  readonly #predicates: Predicates | undefined;
  readonly #open: () => Promise<Opened>;
  #opened: Promise<Opened> | undefined;
  #topology: Topology | undefined;

  /** `more` names the options that the door reads itself. */
  constructor(options: SourceOptions<Call>, caller: string, more: readonly string[] = []) {
    check(options, caller, [...NAMES, ...more]);
    const { cord, ledger, labels, predicates, redact } = options;
    listPredicates(predicates);
    checkRedactor(redact);
    this.#predicates = predicates;
    this.#labels = labels;
    if (cord) this.#open = async () => (await import("../killcord.js")).guardingOf(cord);
    else {
      const policy = loadPolicy(options.policy);
      this.#open = async () => {
        const gate = await openGate({ policy, ledger, predicates, redact, escort: new Exporting() });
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

  /**
   * Names its door and its graph, if any. A server hears of it soon, so that an idle agent shows as connected and a
   * command that only loads the graph does not. A local ledger is not opened for this before the first run.
   */
  announce(door: string, topology?: Topology): void {
    this.#topology = topology;
    if (!process.env.KILLCORD_URL) return;
    const announce = async () => (await this.open()).gate.announce({ door, topology });
    setTimeout(() => announce().catch(() => {}), ANNOUNCE_AFTER).unref();
  }

  async startRun(call: Call, start: RunStart): Promise<Run> {
    const own = typeof this.#labels === "function" ? this.#labels(call) : this.#labels;
    const { gate, labels: shared } = await this.open();
    const topology = this.#topology;
    void gate.announce({ agent: start.agent, door: start.door, topology });
    return gate.startRun({
      topology: topology?.digest,
      ...start,
      predicates: this.#predicates,
      labels: { ...shared, ...own },
    });
  }

  /** Resolves once a cord's listeners have heard of all that has happened. */
  async deliver(): Promise<void> {
    await (await this.open()).deliver?.();
  }
}

function check(options: SourceOptions<never>, caller: string, names: readonly string[]): void {
  if (typeof options !== "object" || options === null) {
    throw new InputError(`${caller} takes its options as an object, such as { policy: "killcord.yaml" }.`);
  }
  const unknown = Object.keys(options).find((name) => !names.includes(name));
  if (unknown !== undefined) {
    const meant = nearest(unknown, names);
    throw new InputError(
      `${caller} has no option "${unknown}". ${meant ? `Did you mean "${meant}"?` : `It has ${names.join(", ")}.`}`,
    );
  }
  if (options.ledger !== undefined && options.ledger !== "memory") {
    throw new InputError(
      `${caller}: ledger can only be "memory". Choose any other with KILLCORD_HOME or KILLCORD_URL.`,
    );
  }
  if (options.cord && (options.policy !== undefined || options.ledger !== undefined || options.redact !== undefined)) {
    throw new InputError(
      `${caller}: a cord brings its own policy, ledger and redactor. Give those to Killcord.open() instead.`,
    );
  }
}
