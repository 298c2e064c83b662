// A policy's text, as it is read for publishing.
import type * as Yaml from "yaml";
import { InputError } from "../../errors.js";
import type { LoopSettings } from "../../loops/settings.js";
import type { Price } from "../../prices/price.js";
import { digest } from "../../text/fingerprint.js";
import { CompiledPolicy } from "../compiled.js";
import type { Document } from "../format/document.js";
import { readText } from "../format/yaml.js";
import { lazily } from "../library.js";
import type { BudgetTerms, ChildLimits } from "../policy.js";

const yaml = lazily<typeof Yaml>("yaml");

export const LONGEST_TEXT = 128 * 1024;

/** The part of a published policy that the ledger enforces. A setting that the text leaves out is left out. */
export interface PublishedTerms {
  readonly observe: boolean;
  readonly budgets: readonly BudgetTerms[];
  readonly children: ChildLimits;
  readonly loops?: LoopSettings;
  readonly reviewExpires?: number;
  readonly prices: Readonly<Record<string, Price>>;
  readonly readsUser: boolean;
}

export interface Draft {
  readonly document: Document;
  /** Stands for its meaning: comments and layout do not change it. */
  readonly digest: string;
  readonly terms: PublishedTerms;
  /** The agent that the text names, if it names one. */
  readonly agent?: string;
}

/** Throws `InputError`, with each mistake's line. `name` is what messages call the text. */
export function readDraft(text: string, name: string): Draft {
  if (text.length > LONGEST_TEXT) {
    throw new InputError(`${name}:1: A published policy can have ${LONGEST_TEXT} characters. Split it in two.`);
  }
  const garbled = text.split("\n").findIndex((line) => /[\0\p{Cs}]/u.test(line));
  if (garbled >= 0) throw new InputError(`${name}:${garbled + 1}: This line is not valid Unicode text.`);
  const document = readText(text, name, "agent");
  const written: Record<string, unknown> =
    yaml().parse(text.replace(/[\u00a0\u202f]/g, " "), { merge: true, maxAliasCount: 1000, logLevel: "error" }) ?? {};
  const terms: PublishedTerms = {
    observe: document.mode === "observe",
    budgets: document.budgets.map((budget) => budget.terms),
    children: document.children,
    loops: ("loops" in written && document.loops) || undefined,
    reviewExpires: "reviews" in written ? document.reviewExpires : undefined,
    prices: document.prices,
    readsUser: new CompiledPolicy(document).readsUser,
  };
  return {
    document,
    digest: digest(JSON.stringify([document.digest, terms])).slice(0, 16),
    terms,
    agent: "agent" in written ? document.agent : undefined,
  };
}
