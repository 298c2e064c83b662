// A call that a reviewer approved with other arguments: it becomes a call with those, or else the model is told of them.
import type { Grounds } from "../decision.js";
import { canonical } from "../text/canonical.js";
import { parseJson } from "../text/json.js";
import { withFields } from "../text/record.js";
import type { Action } from "./action.js";
import { signed } from "./notes.js";

/** An edited call may need a review of its own, in which it is edited again. */
const MOST_EDITS = 5;

export class EditedCall {
  /** The review whose edit the action now has. */
  review: string | undefined;
  #args: string | undefined;
  #editsLeft: number;

  constructor({ acceptEdit }: Action) {
    this.#editsLeft = acceptEdit ? MOST_EDITS : 0;
  }

  get acceptsEdit(): true | undefined {
    return this.#editsLeft > 0 || undefined;
  }

  /** What the model is told of a call that runs as edited. */
  get note(): string | undefined {
    return this.#args && signed(this.explain("The result is that of the edited call. Do not make up the difference."));
  }

  explain(text: string): string {
    return this.#args ? `A person approved the call with edited arguments: ${this.#args}. ${text}` : text;
  }

  /** The action with the edit. It stays as it is if its tool would refuse the edit, or make something else of it. */
  async apply(action: Action, edit: { readonly review: string; readonly args: string }): Promise<Action> {
    const editsLeft = this.#editsLeft - 1;
    this.#editsLeft = 0;
    try {
      const args = await action.acceptEdit?.(parseJson(edit.args));
      if (canonical(args) !== edit.args) return action;
      [this.review, this.#args, this.#editsLeft] = [edit.review, edit.args, editsLeft];
      return withFields(action, { args });
    } catch {
      return action;
    }
  }

  /** A refusal as the model reads it. The ledger's own reason is stored, so it holds no arguments. */
  groundsFor({ grounds, edit }: { readonly grounds: Grounds; readonly edit?: string }): Grounds {
    if (edit === undefined) return this.#args ? { ...grounds, reason: this.explain(grounds.reason) } : grounds;
    return { ...grounds, reason: `${grounds.reason} Make the call again with exactly these arguments: ${edit}` };
  }
}
