import type { Claim } from "../../ledger/claims.js";
import type { Recall } from "../../ledger/memory.js";
import type { Rule } from "../../policy/format/rules.js";
import type { Action } from "../action.js";
import type { Session } from "../session.js";

/** One action's way to memory. It asks a model once, however often the action is judged while it waits. */
export class Recalling {
  #last: { readonly rule: Rule; readonly content?: string; readonly recall?: Recall } | undefined;

  constructor(
    private readonly session: Session,
    private readonly action: Action,
  ) {}

  /** Memory speaks for one rule, so it is silent when another asks for a review too. */
  async of(claim: Claim, [rule, other]: readonly Rule[] = []): Promise<Recall | undefined> {
    const opened = this.session.claimant?.opened;
    if (!rule?.memory || other || !opened) return undefined;
    if (this.#last?.rule !== rule || this.#last.content !== claim.content) {
      const { recallOf } = await import("./recall.js");
      const recall = await recallOf(rule, { claim, action: this.action, opened }, this.session.means.env ?? {});
      this.#last = { rule, content: claim.content, recall };
    }
    return this.#last.recall;
  }
}
