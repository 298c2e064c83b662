// What became of the model's tool calls in the graph's latest step, for the history if the run ends there.
import { contentOf, readMessage } from "../../formats/langchain/messages.js";
import { asText } from "../as-text.js";
import type { Config, ToolUse } from "./internals/interceptor.js";
import { controlFlowOf } from "./internals/task-config.js";
import type { StartedCall } from "./task.js";

/** `paused` says whether it raised an interrupt. A task's own memo does not say. */
export type SeenCall = Omit<StartedCall, "key"> & { paused?: boolean };

type Body = (config: Config) => Promise<unknown>;

interface Step {
  readonly number: unknown;
  readonly calls: Map<string, SeenCall>;
  /** How many of its nodes began, and have neither returned nor raised an interrupt. */
  nodes: number;
  usesTools: boolean;
}

const newStep = (number?: unknown): Step => ({ number, calls: new Map(), nodes: 0, usesTools: false });

export class StepCalls {
  /** When the run began, as a checkpoint gives its time. */
  readonly since = new Date().toISOString();
  #step = newStep();

  get list(): SeenCall[] {
    return [...this.#step.calls.values()];
  }

  /** No call began but those in `list`. A node that ran and used no tool may have made a call with its own code. */
  get complete(): boolean {
    return this.#step.nodes === 0 || this.#step.usesTools;
  }

  /** The body of one of the root graph's nodes, watched. */
  node(config: Config, go: () => Promise<unknown>): () => Promise<unknown> {
    const number = config.metadata?.langgraph_step;
    if (number !== this.#step.number) this.#step = newStep(number);
    const step = this.#step;
    return async () => {
      step.nodes++;
      try {
        const update = await go();
        step.nodes--;
        return update;
      } catch (error) {
        if (controlFlowOf(error)) step.nodes--;
        throw error;
      }
    };
  }

  /** `perform` puts the call to the gate, and runs the body that it is given if the call is admitted. */
  async tool({ id, paired }: ToolUse, go: Body, perform: (body: Body) => Promise<unknown>): Promise<unknown> {
    if (id === undefined) return perform(go);
    const { calls } = Object.assign(this.#step, { usesTools: true });
    try {
      const result = await perform((config) => {
        calls.set(id, { id, paired, state: "cut", paused: false });
        return go(config);
      });
      const output: unknown = paired && Array.isArray(result) ? result[0] : result;
      const failed = typeof output === "object" && readMessage(output)?.results[0]?.failed;
      calls.set(id, { id, paired: false, state: failed ? "threw" : "done", result: asText(contentOf(output, false)) });
      return result;
    } catch (error) {
      const begun = calls.get(id);

      if (begun) begun.paused = controlFlowOf(error) === "pause";
      throw error;
    }
  }
}
