// The size of a prompt. Most prompts begin with an earlier one, whose exact size and cached share the provider has told.
import { createHash } from "node:crypto";
import { TokenCount } from "../formats/tokens.js";
import type { Usage } from "../prices/price.js";
import { BoundedMap } from "../text/bounded-map.js";

/** Providers keep a prompt for five minutes, or for an hour if asked to. These leave time for a call to get there. */
const SHORT_CACHE_MS = 270_000;
const LONG_CACHE_MS = 3_500_000;
/** Even the same prompt can count a few more tokens the next time, as in another of the provider's APIs. */
const LEAST_NEW_TOKENS = 64;

interface Prompt {
  readonly model: string;
  readonly prompt: readonly unknown[];
  readonly addedTokens?: number;
  readonly continues?: string;
  readonly storedPrompt?: string;
}

interface Reported {
  /** Its place among the run's calls. */
  readonly ordinal: number;
  readonly inputTokens: number;
  readonly outputTokens: number;
  readonly cachedTokens: number;
  readonly cachedUntil: number;
  /** It had marks that ask for the cache. */
  readonly marked: boolean;
  readonly lowered: boolean;
}

export interface PromptSize extends Pick<TokenCount, "likely" | "most" | "audio" | "cache"> {
  /** Counts of one kind tend to be wrong in the same way. */
  readonly kind: "new" | "continued" | "referring";
  /** It continues the call just before it, so nothing has run beside it. */
  readonly sequential: boolean;
  /** The call that it continues had its limit on the output lowered. */
  readonly followsLowered: boolean;
  /** It names input that the provider holds, and that no earlier call has shown the length of. */
  unseen(): boolean;
  /** How many of its tokens the provider's cache should hold now. */
  cached(): number;
  /** `id` is the reply's, by which a later call may continue it. */
  remember(usage: Usage, call: { usedTools: boolean; lowered: boolean; id: string | undefined }): void;
}

const hashOf = (start: string, texts: readonly unknown[]): string =>
  createHash("sha1").update(start).update(texts.join("\0")).digest("base64");

export class PromptSizes {
  /** By the hash of a prompt, or the id of a history that the provider holds. */
  readonly #reported = new BoundedMap<string, Reported>(10_000);
  /** Models whose cache has once failed to hold what it should. It is not counted on again. */
  readonly #missed = new BoundedMap<string, true>(1000);
  /** The hashes of the sets of references that a call has been billed for. */
  readonly #seen = new BoundedMap<string, true>(1000);
  #calls = 0;

  /** The size of a history that the provider holds, if this run has seen it. */
  heldTokens(id: string): number | undefined {
    const held = this.#reported.get(id);
    return held && held.inputTokens + held.outputTokens;
  }

  measure({ model, prompt, addedTokens = 0, continues, storedPrompt }: Prompt): PromptSize {
    const [ordinal, began] = [++this.#calls, Date.now()];
    const parts = prompt.map((part) => new TokenCount(part));
    let hash = model;
    const hashes = (continues ? [] : parts).map(({ texts }) => {
      hash = hashOf(hash, texts);
      return hash;
    });
    const known = hashes.findLastIndex((prefix) => this.#reported.has(prefix));
    const earlier = this.#reported.get(continues ?? hashes[known] ?? "");
    const fresh = parts.slice(known + 1);
    const total = (count: "likely" | "most", least = 0) => {
      const sum = fresh.reduce((tokens, part) => tokens + part[count], 0);
      const added = Math.max(sum, least);
      if (!earlier) return added + addedTokens;
      return earlier.inputTokens + (continues ? earlier.outputTokens : 0) + added;
    };
    const held = [earlier ? [] : [storedPrompt, continues], fresh.flatMap((part) => part.references)].flat();
    const references = held.some(Boolean) ? hashOf(model, held) : undefined;
    const cache = parts.some((part) => part.cache === "long") ? "long" : parts.find((part) => part.cache)?.cache;
    const marked = cache !== undefined;
    const cached = () =>
      earlier?.marked === marked && Date.now() < earlier.cachedUntil && !this.#missed.has(model)
        ? earlier.cachedTokens
        : 0;
    const expected = cached();
    const [likely, most] = [total("likely"), total("most", LEAST_NEW_TOKENS)];
    const whole = hashes.at(-1);
    return {
      likely,
      most,
      unseen: () => references !== undefined && !this.#seen.has(references),
      cache,
      audio: parts.some((part) => part.audio),
      kind: references ? "referring" : earlier ? "continued" : "new",
      sequential: earlier?.ordinal === ordinal - 1 && fresh.length > 0,
      followsLowered: earlier?.lowered === true,
      cached,
      remember: (
        { inputTokens, outputTokens, cacheReadTokens = 0, cacheWriteTokens = 0 },
        { usedTools, lowered, id },
      ) => {
        // The first lowering may change the prompt.
        if (cacheReadTokens < expected / 2 && lowered === earlier?.lowered) this.#missed.set(model, true);
        if (references && !usedTools) this.#seen.set(references, true);
        // Each use of a provider's own tool reads the prompt again, so then the counts are not the prompt's.
        const cachedTokens = usedTools ? expected : cacheReadTokens + cacheWriteTokens;
        const cachedUntil = began + (cache === "long" ? LONG_CACHE_MS : SHORT_CACHE_MS);
        const reported = { ordinal, inputTokens, outputTokens, cachedTokens, cachedUntil, marked, lowered };
        if (id) this.#reported.set(id, reported);
        else if (continues && !earlier) this.#reported.set(continues, { ...reported, outputTokens: 0 });
        if (whole && !usedTools) this.#reported.set(whole, reported);
      },
    };
  }
}
