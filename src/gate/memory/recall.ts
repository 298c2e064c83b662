// Prepares an action for the ledger's memory of decisions. The examples themselves never reach the agent.

import type { Claim, OpenedRun } from "../../ledger/claims.js";
import type { MemoryQuery } from "../../ledger/memory.js";
import type { Rule } from "../../policy/format/rules.js";
import { canonical } from "../../text/canonical.js";
import { fingerprint } from "../../text/fingerprint.js";
import { parseJson, stringifyJson } from "../../text/json.js";
import type { Action } from "../action.js";
import { embed } from "./embedding.js";
import { partsOf } from "./parts.js";

const MOST_AMOUNTS = 1000;

export async function recallOf(
  { id, when, check, on, memory }: Rule,
  { claim, action, opened }: { claim: Claim; action: Action; opened: OpenedRun },
  env: NodeJS.ProcessEnv,
): Promise<MemoryQuery | undefined> {
  if (!memory || claim.content === undefined) return undefined;
  // What a reviewer sees of a result is { args, result }.
  const root = claim.on ? "" : action.args === undefined ? "state" : "args";
  const { rest, amounts, texts, pinned } = partsOf(parseJson(claim.content), root, memory);
  if (amounts.length > MOST_AMOUNTS) return undefined;
  const disguised = (value: unknown): string => fingerprint(opened.key, stringifyJson(value));
  return {
    rule: id,
    question: disguised([when?.source, check, on, memory.amounts, memory.text]),
    approve: memory.approve,
    similarity: memory.similarity,
    rest: disguised([rest, canonical(opened.labels), action.cwd || undefined]),
    amounts,
    text: disguised(texts),
    pinned: disguised(pinned),
    embedding: await embed(texts.join("\n"), env),
  };
}
