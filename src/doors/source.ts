import { InputError, messageOf } from "../errors.js";
import { RunExporters } from "../exporters/run-exporters.js";
import { type Gate, openGate, type RunStart } from "../gate/gate.js";
import type { Run } from "../gate/run.js";
import { checkLabels, checkOptions, checkThread } from "../killcord/check-options.js";
import type { OpenOptions } from "../killcord/options.js";
import type { Killcord } from "../killcord.js";
import { listPredicates, type Predicates } from "../policy/checks/predicates.js";
import { loadPolicy } from "../policy/load.js";
import type { Labels } from "../policy/subject.js";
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

export const SOURCE_OPTIONS = ["policy", "labels", "predicates", "redact", "ledger", "cord"] as const;
const ANNOUNCE_AFTER = 1000;

/** An app may guard a new agent for each request, and there is no call with which to close one. */
const unused = new FinalizationRegistry<Gate>((gate) => void gate.close().catch(() => {}));

function policyOf(given: string | object | undefined): object {
  try {
    return loadPolicy(given);
  } catch (error) {
    if (given !== undefined || !/^There is no /.test(messageOf(error))) throw error;
    throw new InputError(`${messageOf(error)}\nA bundle with no file beside it can pass an object as { policy }.`);
  }
}

/** Where a guard's runs come from. The policy is read at once, and the ledger is opened on first use. */
export class Source<Call> {
  readonly #caller: string;
  readonly #labels: SourceOptions<Call>["labels"];
  readonly #predicates: Predicates | undefined;
  readonly #open: () => Promise<Opened>;
  #opened: Promise<Opened> | undefined;
  #topology: Topology | undefined;

  /** `more` names the options that the door reads itself. */
  constructor(options: SourceOptions<Call>, caller: string, more: readonly string[] = []) {
    checkOptions<Record<string, unknown>>(caller, options as never, [...SOURCE_OPTIONS, ...more]);
    const { cord, ledger, labels, predicates, redact } = options;
    if (cord && [options.policy, ledger, redact].some((option) => option !== undefined)) {
      throw new InputError(
        `${caller}: the cord option already has its own policy, ledger and redactor. Give those to Killcord.open() instead.`,
      );
    }
    this.#caller = caller;
    listPredicates(predicates);
    checkRedactor(redact);
    this.#predicates = predicates;
    this.#labels = labels;
    if (cord) this.#open = () => this.#openThrough(cord);
    else {
      const policy = policyOf(options.policy);
      this.#open = async () => ({ gate: await this.#ownGate({ policy, ledger, predicates, redact }) });
    }
  }

  async #ownGate({ policy, ledger, predicates, redact }: OpenOptions): Promise<Gate> {
    const gate = await openGate({ policy, ledger, predicates, redact, observer: new RunExporters() });
    unused.register(this, gate);
    return gate;
  }

  async #openThrough(cord: Killcord): Promise<Opened> {
    const { guardingOf, openingByOtherCopy } = await import("../killcord.js");
    const other = openingByOtherCopy(cord);
    if (!other) return guardingOf(cord);
    if (other.options.ledger === "memory") {
      throw new InputError(
        `${this.#caller}: this cord's ledger is in the memory of another copy of killcord. Open it in the module that guards.`,
      );
    }
    return { gate: await this.#ownGate(other.options), labels: other.options.labels, deliver: other.deliver };
  }

  open(): Promise<Opened> {
    this.#opened ??= this.#open().catch((error) => {
      this.#opened = undefined;
      throw error;
    });
    return this.#opened;
  }

  /**
   * Names its door and its graph, if any. A server is told soon, so that an idle agent shows as connected and a
   * command that only loads the graph does not. A local ledger is not opened for this before the first run.
   */
  announce(door: string, topology?: Topology): void {
    this.#topology = topology;
    if (!process.env.KILLCORD_URL) return;
    const announce = async () => (await this.open()).gate.announce({ door, topology });
    setTimeout(() => announce().catch(() => {}), ANNOUNCE_AFTER).unref();
  }

  async startRun(call: Call, start: Omit<RunStart, "thread"> & { readonly thread?: unknown }): Promise<Run> {
    const own = checkLabels(this.#caller, typeof this.#labels === "function" ? this.#labels(call) : this.#labels);
    const thread = checkThread(this.#caller, start.thread);
    const { gate, labels: shared } = await this.open();
    const topology = this.#topology;
    void gate.announce({ agent: start.agent, door: start.door, topology });
    return gate.startRun({
      topology: topology?.digest,
      defers: true,
      ...start,
      thread,
      predicates: this.#predicates,
      labels: { ...shared, ...own },
    });
  }

  /** Resolves once a cord's listeners have been told of all that has happened. */
  async deliver(): Promise<void> {
    await (await this.open()).deliver?.();
  }
}
