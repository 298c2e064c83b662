// What rules judge before it is released: tools' results on their way to the model, and answers on their way to the client.

import { AnswerTexts } from "../../formats/answer-texts.js";
import type { Emit, StreamEvent, StreamFilter, WireFormat } from "../../formats/format.js";
import { flattened, type ToolCall, type ToolResult } from "../../formats/message.js";
import type { Action } from "../../gate/action.js";
import type { Run } from "../../gate/run.js";
import { BoundedMap } from "../../text/bounded-map.js";
import { type Fields, parseFields } from "../../text/fields.js";
import { digest } from "../../text/fingerprint.js";
import { stringifyJson } from "../../text/json.js";
import { toolScope } from "../tool-scope.js";

const MOST_REMEMBERED = 10_000;
const WITHHELD = "[withheld]";
const UNKNOWN_CALL = "Refused by killcord: This result is withheld, because the call that it answers is not known.";

/** Judges the answer in a reply or its events, and changes it in place. Resolves with whether it did. */
export type AnswerFilter = (all: readonly Fields[]) => Promise<boolean>;

export class ResultFilter {
  readonly #calls = new BoundedMap<string | undefined, ToolCall>(MOST_REMEMBERED);
  /** A client sends every result again with each request. This is what took each one's place, if anything did. */
  readonly #judged = new BoundedMap<string, unknown>(MOST_REMEMBERED);
  #policy: Run["policy"] | undefined;
  /** How the client starts the names of MCP tools, if no MCP proxy judges their results. */
  mcpPrefix: string | undefined;

  constructor(private readonly run: Run) {}

  #scopeOf(name: string): Pick<Action, "scope" | "asTool"> {
    return toolScope(this.mcpPrefix !== undefined && name.startsWith(this.mcpPrefix));
  }

  #withholds(name: string): boolean {
    const { scope, asTool } = this.#scopeOf(name);
    return this.run.withholds(scope, name, asTool);
  }

  /** Notes a call that the client was given. */
  passed(call: ToolCall): void {
    this.#calls.set(call.id, this.#withholds(call.name) ? call : { ...call, args: undefined });
  }

  /** Resolves with whether a result in the request had to be changed. */
  async filterResults(format: WireFormat, body: Fields, signal: AbortSignal): Promise<boolean> {
    const { policy } = this.run;
    const seen = (scope: string) => scope === "tool" || (scope === "mcp" && this.mcpPrefix !== undefined);
    if (!policy.resultRules.some(({ scopes }) => scopes.some(seen))) return false;
    if (policy !== this.#policy) this.#judged.clear();
    this.#policy = policy;
    let changed = false;
    const calls = new Map<string | undefined, ToolCall>();
    for (const message of format.messagesIn(body)) {
      for (const call of message.calls) calls.set(call.id, call);
      for (const result of message.results) {
        // A call is not in the request when the provider holds the history.
        const call = calls.get(result.id) ?? this.#calls.get(result.id);
        const substitute = result.replace && (await this.#substituteFor(result, call, signal));
        if (substitute === undefined) continue;
        result.replace?.(substitute);
        changed = true;
      }
    }
    return changed;
  }

  async #substituteFor({ id, content }: ToolResult, call: ToolCall | undefined, signal: AbortSignal): Promise<unknown> {
    if (!call) {
      const enforced = this.run.policy.resultRules.some(({ scopes, observed }) => !observed && scopes.includes("tool"));
      return enforced ? UNKNOWN_CALL : undefined;
    }
    const { name, args } = call;
    if (!this.#withholds(name)) return undefined;
    const result = flattened(content);
    const cacheKey = digest(stringifyJson([id, name, args, result]));
    if (this.#judged.has(cacheKey)) return structuredClone(this.#judged.get(cacheKey));
    const release = await this.run.release({ ...this.#scopeOf(name), name, args }, result, { signal });
    signal.throwIfAborted();
    if (release.kind === "review") return release.reason;
    if (release.kind === "deny" && release.error.cause === "unavailable") return release.error.message;
    const substitute =
      release.kind === "deny" ? release.error.message : release.result === result ? undefined : release.result;
    this.#judged.set(cacheKey, structuredClone(substitute));
    return substitute;
  }

  /** A refused answer gives way to the refusal, as a refused call does. `before` runs ahead of any wait. */
  answerFilterFor(
    format: WireFormat,
    action: Action,
    signal: AbortSignal,
    before: () => Promise<unknown>,
  ): AnswerFilter | undefined {
    if (!this.run.withholds("model", action.name)) return undefined;
    return async (all) => {
      const answer = new AnswerTexts(all, format.textsIn);
      const { texts } = answer;
      const whole = texts.join("\n");
      if (whole.trim() === "") return false;
      await before();
      const release = await this.run.release(action, whole, { signal });
      if (release.kind === "allow" && release.result === whole) return false;
      const refusal = release.kind === "deny" ? release.error.message : WITHHELD;
      answer.replace((text) =>
        release.kind === "allow" ? String(release.mask(text)) : text === texts[0] ? refusal : WITHHELD,
      );
      return true;
    };
  }
}

/** A filter that lets nothing out until the stream has ended and `filterAnswer` has seen all of it. */
export function bufferUntilFiltered(
  filterAnswer: AnswerFilter,
  emit: Emit,
  filterTo: (emit: Emit) => StreamFilter,
): StreamFilter {
  const held: StreamEvent[] = [];
  const filter = filterTo((event) => held.push(event));
  return {
    push: (event, data) => filter.push(event, data),
    async end() {
      await filter.end();
      const events = held.splice(0);
      const all = events.map(({ data }) => parseFields(data) ?? {});
      const changed = await filterAnswer(all);
      for (const [index, event] of events.entries())
        emit(changed ? { ...event, data: stringifyJson(all[index]) } : event);
    },
  };
}
