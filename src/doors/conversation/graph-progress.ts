// What one run of a graph means for loop detection and for `from_user`, whichever process the graph is in.
import type { Prompt } from "../../formats/langchain/messages.js";
import type { Run } from "../../gate/run.js";
import type { Step } from "../../loops/step.js";
import { answeredTurn, type GraphWords } from "./graph-words.js";
import { ListProgress } from "./list-progress.js";
import { isFirstReply, NodeSteps, type Reply } from "./node-steps.js";

/** One run of one node. */
export interface NodeRun {
  readonly name: string;
  readonly state: unknown;
  /** Empty where nothing is fanned out, and for the first of several. */
  readonly position: string;
  /** The node that started its subgraph. */
  readonly parent: { reply?: Reply } | undefined;
  /** The graph's `steps` when the node began. */
  readonly before: number;
  reply?: Reply;
}

export class GraphProgress {
  /** How many tool calls and retrievals have begun. */
  calls = 0;
  #nodeSteps = 0;
  readonly #steps = new NodeSteps();
  readonly #lists = new ListProgress();
  readonly #recorded = new Set<string>();

  constructor(
    private readonly run: Run,
    private readonly words: GraphWords,
  ) {}

  /** How many steps loop detection has been given. */
  get steps(): number {
    return this.calls + this.#nodeSteps;
  }

  /** Whether a rule asks what the user said. */
  get readsUser(): boolean {
    return this.run.policy.readsUser && !this.run.subagent;
  }

  /** `opening` is whether no node ran before the one that asks the model. */
  async recordPrompts(prompts: readonly Prompt[], opening: boolean): Promise<void> {
    const beforeAnyTool = this.calls === 0 && opening;
    const texts = prompts
      .flatMap((it) => this.words.inPrompt(it, beforeAnyTool))
      .filter((text) => !this.#recorded.has(text));
    for (const text of texts) this.#recorded.add(text);
    if (texts.length > 0) await this.run.hear(texts, { fresh: false });
  }

  /** What loop detection should see of a node that has returned. A state that is not known `whole` is not compared. */
  async stepOf(node: NodeRun, update: unknown, answered: readonly unknown[], whole = true): Promise<Step | undefined> {
    const { name, state, parent } = node;
    const said = answeredTurn(answered, update);
    if (said) await this.run.hear(said, { fresh: true, fromNode: true });
    if (!said?.length && this.readsUser) this.words.wrote(state, update);
    // A sub-agent may well give one answer to many questions. What the node that asked does with it is the step.
    const answers = parent !== undefined && isFirstReply(state, update);
    if (answers) parent.reply = node.reply;
    if (this.steps !== node.before && node.position === "" && whole && this.#lists.movedOn(name, state))
      return { kind: "state", actor: name, state: undefined, nextItem: true };
    if (this.steps !== node.before || node.position !== "" || answers) return undefined;
    const step = this.#steps.of(name, state, update, node.reply);
    if (!step || (step.kind === "state" && !whole)) return undefined;
    this.#nodeSteps++;
    return step;
  }
}
