// What a model call may use before it is made, and what it is charged for afterwards. Every door meters through this.
import { LEAST_OUTPUT } from "../formats/format.js";
import { together } from "../formats/reply-usage.js";
import { tokensIn } from "../formats/tokens.js";
import type { Action, Estimate, Outcome, Ticket } from "../gate/action.js";
import { USUAL_OUTPUT, usageOn } from "../gate/reservation.js";
import type { Usage } from "../prices/price.js";
import { BoundedMap } from "../text/bounded-map.js";
import { type PromptSize, PromptSizes } from "./prompt-sizes.js";
import { toolUseOf, usesAllowedBy } from "./tool-fees.js";

/** LangChain's and the AI SDK's names for providers, where the price table has its own. */
const PROVIDERS = new Map<unknown, string>([
  ["openai", "openai"],
  ["anthropic", "anthropic"],
  ["azure", "azure"],
  ["groq", "groq"],
  ["google", "google"],
  ["google_genai", "google"],
  ["google_vertexai", "google"],
  ["amazon-bedrock", "aws"],
  ["amazon_bedrock", "aws"],
]);

/** The price table's name for a provider. Without one, the price follows from the model's name. */
export const providerOf = (name: string | undefined): string | undefined => PROVIDERS.get(name);

export const HIGHEST_CEILING = 128_000;
/** The most that a model can write when it is given no cap. */
const CEILINGS: readonly (readonly [RegExp, number])[] = [
  [/(^|[:/])gpt-(3\.5|4(-|$)|4o-2024-05)/, 4096],
  [/(^|[:/])(gpt-4o|chatgpt-|gpt-5[.\d]*-chat)/, 16_384],
  [/(^|[:/])gpt-4\.1/, 32_768],
  [/(^|[:/])o\d/, 100_000],
  [/gemini-(1|2\.0)|meta\.llama/, 8192],
  [/gemini-/, 65_536],
  [/amazon\.nova-(micro|lite|pro)/, 10_000],
  [/claude-3-(haiku|sonnet|opus)/, 4096],
  [/claude-3[.-]5/, 8192],
  [/(^|[:/])gpt-([5-9]|\d\d(?!-turbo))|claude-/, HIGHEST_CEILING],
];
/** Every model with a higher ceiling takes this limit. */
const MODEST_LIMIT = 32_000;
/** Nearly every model takes this one. */
const COMMON_LIMIT = 8192;

export const ceilingOf = (model: string): number | undefined => CEILINGS.find(([family]) => family.test(model))?.[1];

/** Reserved for a call that does not limit the uses of a provider's own tools. */
const MOST_TOOL_USES = 20;
/** OpenAI bills a container once for this long. */
const CONTAINER_MS = 20 * 60_000;
/** After so many dropped calls in a row, they are taken to have been billed in full. */
const MOST_DROPS = 3;
const DEARER_TIER = /priority|fast/i;

export interface PlannedCall {
  readonly model: string;
  readonly provider: string | undefined;
  /** All that the model will read, with the tools first and then a part for each message. */
  readonly prompt: readonly unknown[];
  /** What the provider adds to it. */
  readonly addedTokens?: number;
  /** The id of a history that the provider holds and will bill as input. */
  readonly continues?: string;
  /** The id of a prompt that the provider holds. */
  readonly storedPrompt?: string;
  /** The request's limit on each completion. */
  readonly maxTokens: number | undefined;
  /** The most that the model can write without one. With this, a call that has no limit is given its share as one. */
  readonly ceiling?: number;
  /** How far the door can lower the limit. Absent if it cannot. */
  readonly leastTokens?: number;
  readonly completions?: number;
  /** What the request asks for. */
  readonly service?: Pick<Usage, "tier" | "regional">;
  /** The provider's own tools that the request offers. */
  readonly hosted?: readonly Action[];
  /** The request's limit on their uses. */
  readonly maxToolUses?: number;
  /** The door can lower that limit. */
  readonly limitsToolUses?: boolean;
}

/** What a call whose usage never came, or came in part, is known to have done. */
export interface Unreported {
  readonly partial?: Usage;
  /** The tokens of output that were seen, and those that the model may have written unseen. */
  readonly written: number;
  readonly toolUses?: number;
  /** It was dropped, and the provider may have gone on writing. */
  readonly ranOn?: boolean;
}

/** The most by which a model's calls have passed their estimates. Later estimates are raised by it. */
class Excess {
  /** Input, by the kind of prompt. A file's length says nothing of a prompt that has no file. */
  readonly input = new Map<string, number>();
  inputPerToolUse = 0;
  /** These are 0 for a provider that keeps to the limits in a request. */
  output = 0;
  toolUses = 0;
  /** In millionths of a dollar, by which a stated cost was above the listed price. */
  cost = 0;
  /** The output that the calls dropped since the last reply may have been billed for, beyond their charges. */
  readonly dropped: { readonly tokens: number; readonly charged: number }[] = [];
  /** How many times in a row that was. Calls that ran together count once. */
  dropsInARow = 0;
  /** The same output for earlier dropped calls, each taken to be as long as the reply that followed. */
  uncharged = 0;
  /** As last served, which an account's settings may decide. */
  service: Pick<Usage, "tier" | "regional"> = {};

  /** A call that was made after so many `drops` has a reply of this length. A retry shows how long the others were. */
  answered(outputTokens: number, drops: number): void {
    if (drops < this.dropsInARow) return;
    for (const { tokens, charged } of this.dropped.splice(0))
      this.uncharged += Math.min(tokens, Math.max(0, outputTokens - charged));
    this.dropsInARow = 0;
  }
}

interface Plan {
  readonly call: PlannedCall;
  readonly size: PromptSize;
  /** How many calls had been dropped, one after another, when this one was made. */
  readonly dropped: number;
}

/** A provider's own tools, such as one that runs code, can have the model read many times its prompt. */
const kindOf = ({ hosted = [] }: PlannedCall, { kind }: PromptSize): string =>
  hosted.length > 0 ? `${kind} with tools` : kind;

export type Charge = Pick<Outcome, "usage" | "estimated">;

/** Meters the model calls of one run. */
export class Meter {
  readonly prompts = new PromptSizes();
  readonly #excess = new BoundedMap<string, Excess>(1000);
  readonly #planned = new WeakMap<Estimate, Plan>();
  /** When each container was last charged for. */
  readonly #containers = new BoundedMap<string, number>(1000);
  #longestReply = 0;

  /**
   * A call with a limit on its output reserves all of it, so a budget is never passed. One whose door cannot set a limit
   * may go ahead on what is left, as long as that would have covered the longest reply so far.
   */
  estimate(call: PlannedCall): Estimate {
    const { maxTokens, ceiling, leastTokens, completions = 1, hosted = [] } = call;
    const size = this.prompts.measure(call);
    const excess = this.#excessOf(call.model);
    const most = maxTokens ?? ceiling ?? Math.max(USUAL_OUTPUT, this.#longestReply);
    const least = Math.min(most, leastTokens ?? maxTokens ?? ceiling ?? Math.max(1, this.#longestReply));
    const enough = maxTokens ?? (ceiling && Math.max(USUAL_OUTPUT, 2 * this.#longestReply));
    const use = toolUseOf(hosted, size.most);
    const thinks = (leastTokens ?? 0) > LEAST_OUTPUT;
    const asked = call.service?.tier ?? excess.service.tier;
    // The getters let a call that waits for others learn from what they turn out to use.
    const estimate: Estimate = {
      provider: call.provider,
      get inputTokens() {
        return size.most + (excess.input.get(kindOf(call, size)) ?? 0);
      },
      get cachedInputTokens() {
        // Anthropic's limit on a tool's uses and its budget for thinking stand in the prompt. A change empties the cache.
        return size.cache && (use || (thinks && !size.followsLowered)) ? 0 : size.cached();
      },
      get unseenInput() {
        return size.unseen();
      },
      outputTokens: Math.max(most * completions, excess.output),
      leastOutputTokens: Math.max(least * completions, excess.output),
      enoughOutputTokens: size.sequential || !enough ? undefined : enough * completions,
      longestOutputTokens: this.#longestReply * completions,
      get toolUses() {
        const each = use && { ...use, inputTokens: Math.max(use.inputTokens, excess.inputPerToolUse) };
        const most = Math.max(call.maxToolUses ?? usesAllowedBy(hosted) ?? MOST_TOOL_USES, excess.toolUses);
        const least = Math.min(most, Math.max(1, excess.toolUses));
        return each && { each, least, most, unlimited: !call.limitsToolUses };
      },
      get droppedOutputTokens() {
        const most = excess.dropped.reduce((sum, { tokens }) => sum + tokens, excess.uncharged);
        if (excess.dropsInARow >= MOST_DROPS) return { least: most, most };
        // A retry leaves room for the further ones that will be let through.
        const retries = excess.dropped.length > 0 ? MOST_DROPS - 1 - excess.dropsInARow : 0;
        return { least: excess.uncharged, most: most + retries * USUAL_OUTPUT };
      },
      service: {
        // A cheaper tier is not counted on, since the provider may serve the call at the ordinary one.
        tier: [asked, excess.service.tier].find((tier) => DEARER_TIER.test(tier ?? "")),
        regional: call.service?.regional || excess.service.regional,
        audioInputTokens: size.audio ? size.most : 0,
        longCacheWriteTokens: size.cache === "long" ? undefined : 0,
      },
      get surcharge() {
        return excess.cost;
      },
    };
    this.#planned.set(estimate, { call, size, dropped: excess.dropsInARow });
    return estimate;
  }

  /** For a framework that sends several prompts as one call. */
  estimateBatch(model: string, batch: Batch, tools: unknown, hosted?: readonly Action[]): Estimate {
    const { prompts, provider, maxTokens, leastTokens } = batch;
    const prompt = prompts.flatMap((messages) => [{ tools }, messages].flat());
    return this.estimate({
      model,
      provider: providerOf(provider),
      prompt,
      maxTokens,
      ceiling: leastTokens && (ceilingOf(model) ?? HIGHEST_CEILING),
      leastTokens,
      hosted,
      completions: prompts.length,
    });
  }

  /** The estimate for a retry of the same call. */
  again(estimate: Estimate | undefined): Estimate | undefined {
    const planned = estimate && this.#planned.get(estimate);
    return planned ? this.estimate(planned.call) : estimate;
  }

  /** How many completions share the output that `ticket` allows. */
  completionsOf({ action: { estimate } }: Ticket): number | undefined {
    return estimate && this.#planned.get(estimate)?.call.completions;
  }

  /** The charge for a call that has ended. A model that reports no usage pays for what it read and has `written`. */
  used(ticket: Ticket, reported: Usage | undefined, written: unknown, replyId?: string): Charge {
    const planned = ticket.action.estimate && this.#planned.get(ticket.action.estimate);
    const charged = reported
      ? { usage: this.#completed(reported, planned?.call) }
      : this.unreported(ticket, { written: tokensIn(written) });
    const each = (charged.usage?.outputTokens ?? 0) / (planned?.call.completions ?? 1);
    this.#longestReply = Math.max(this.#longestReply, Math.ceil(each) || 0);
    if (planned) this.#excessOf(planned.call.model).answered(each, planned.dropped);
    if (reported?.inputTokens && planned) this.#learn(ticket, planned, reported, replyId);
    return charged;
  }

  /** The charge for a call that failed midway, was dropped, or reported nothing: what it can have been billed. */
  unreported(ticket: Ticket, { partial, written, toolUses = 0, ranOn }: Unreported): Charge {
    const { estimate = { inputTokens: 0, outputTokens: 0 } } = ticket.action;
    const { call, size, dropped = 0 } = this.#planned.get(estimate) ?? {};
    // One time-out costs one more reply. A client that keeps dropping calls soon pays for all that they reserve.
    const further = ranOn ? Math.max(USUAL_OUTPUT, this.#longestReply) * 2 ** dropped : 0;
    const limit = call?.ceiling || ranOn ? (ticket.outputTokens ?? estimate.outputTokens) : Infinity;
    const output = Math.max(partial?.outputTokens ?? 0, Math.min(written + further * (call?.completions ?? 1), limit));
    if (ranOn && call) {
      const excess = this.#excessOf(call.model);
      if (output < limit) excess.dropped.push({ tokens: limit - output, charged: output });
      excess.dropsInARow = Math.max(excess.dropsInARow, dropped + 1);
    }
    // What other calls read beyond their prompts tells of this one only if it names a file.
    const likely = size && size.kind !== "referring" ? size.likely : estimate.inputTokens;
    const inputTokens = partial?.inputTokens ?? likely;
    const course = { output, toolUses: partial?.webSearches ? 0 : toolUses, cached: true };
    const guess = usageOn({ ...estimate, inputTokens }, course);
    const fresh = Math.max(0, inputTokens - (guess.cacheReadTokens ?? 0));
    const writes = {
      cacheWriteTokens: size?.cache && fresh,
      longCacheWriteTokens: size?.cache === "long" ? fresh : 0,
    };
    const usage = partial
      ? {
          ...partial,
          inputTokens: guess.inputTokens,
          outputTokens: output,
          webSearches: partial.webSearches || guess.webSearches,
        }
      : { ...guess, ...writes, audioInputTokens: size?.audio ? fresh : 0 };
    return { usage: this.#completed(usage, call), estimated: true };
  }

  /** The charge for a framework's call that threw or was dropped. Without a `final` usage, only a `cutOff` is billed. */
  failed(ticket: Ticket, final: Usage | undefined, cutOff: boolean, written: unknown): Charge {
    if (final) return this.used(ticket, final, written);
    return cutOff ? this.unreported(ticket, { written: tokensIn(written), ranOn: true }) : {};
  }

  #excessOf(model: string): Excess {
    return this.#excess.getOrSet(model, () => new Excess());
  }

  /** Adds what only the request tells, and takes out containers that are paid for. */
  #completed(usage: Usage, call: PlannedCall | undefined): Usage {
    const now = Date.now();
    const containers = usage.containers?.filter(({ id }) => now - (this.#containers.get(id) ?? 0) > CONTAINER_MS);
    for (const { id } of containers ?? []) if (id) this.#containers.set(id, now);
    const tier = usage.tier && usage.tier !== "auto" ? usage.tier : call?.service?.tier;
    return { ...usage, containers, tier, regional: usage.regional || call?.service?.regional };
  }

  #learn(ticket: Ticket, { call, size }: Plan, usage: Usage, id?: string): void {
    const excess = this.#excessOf(call.model);
    const uses = (usage.webSearches ?? 0) + (usage.fileSearches ?? 0) + (usage.otherModels?.length ?? 0);
    const more = usage.inputTokens - size.most;
    if (uses > 0 && ticket.action.estimate?.toolUses) {
      excess.inputPerToolUse = Math.max(excess.inputPerToolUse, Math.ceil(more / uses));
      if (!call.limitsToolUses || uses > (ticket.toolUses ?? 0)) excess.toolUses = Math.max(excess.toolUses, uses);
    } else {
      const kind = kindOf(call, size);
      excess.input.set(kind, Math.max(excess.input.get(kind) ?? 0, more));
    }
    if (usage.outputTokens > (ticket.outputTokens ?? Infinity) && (call.maxTokens ?? call.ceiling) !== undefined) {
      excess.output = Math.max(excess.output, usage.outputTokens);
    }
    if (usage.statedDollars && ticket.tariff) {
      excess.cost = Math.max(excess.cost, usage.statedDollars * 1e6 - ticket.tariff.cost(usage));
    }
    excess.service = { tier: usage.tier, regional: usage.regional };
    const usedTools = uses > 0 || (more > 0 && size.kind !== "referring" && Boolean(call.hosted?.length));
    size.remember(usage, { usedTools, lowered: loweredLimit(ticket) !== undefined, id });
  }
}

/** `charge`, plus the charges for the call's requests that its client gave up on. */
export function withDropped(dropped: readonly Usage[], charge: Charge): Charge {
  if (dropped.length === 0) return charge;
  return { usage: together([...dropped, ...(charge.usage ? [charge.usage] : [])]), estimated: true };
}

/** The limit to put on each completion of an admitted call, if the budgets have no room for the one that it has. */
export function loweredLimit({ action, outputTokens }: Ticket, completions = 1): number | undefined {
  const lowered = outputTokens !== undefined && outputTokens < (action.estimate?.outputTokens ?? 0);
  return lowered ? Math.floor(outputTokens / completions) : undefined;
}

/** `loweredLimit` for a door that cannot ask again if the model refuses a limit that the call had not `asked` for. */
export function safeLimit(ticket: Ticket, asked: number | undefined, completions = 1): number | undefined {
  const limit = loweredLimit(ticket, completions);
  return limit && Math.min(limit, asked ?? (ceilingOf(ticket.action.name) ? MODEST_LIMIT : COMMON_LIMIT));
}

interface Batch {
  readonly prompts: readonly unknown[];
  readonly provider?: string | undefined;
  readonly maxTokens?: number | undefined;
  readonly leastTokens?: number | undefined;
}
