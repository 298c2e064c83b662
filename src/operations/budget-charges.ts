// What a run and the runs below it have charged to one budget, over time.
import type { LedgerRecord, Total } from "../ledger/entities.js";
import type { Ledger } from "../ledger/ledger.js";
import { budgetTokens } from "../prices/price.js";
import { pagesBack, thinned } from "./run-records.js";

export interface ChargePoint {
  readonly at: number;
  /** The sum until then, in the unit of the budget's measure. */
  readonly amount: number;
}

type OutcomeRecord = LedgerRecord & { kind: "outcome" };

/** A model call was charged what it used. If that is not known, what it reserved stays, unless it failed first. */
function settled(reserved: number, measure: Total["measure"], outcome: OutcomeRecord | undefined): number {
  if (outcome?.status === "not-run") return 0;
  if (!outcome || (measure !== "usd" && measure !== "tokens")) return reserved;
  if (outcome.usage) return measure === "usd" ? (outcome.usd ?? reserved) : budgetTokens(outcome.usage);
  return outcome.status === "error" ? 0 : reserved;
}

export async function chargesTo(ledger: Ledger, run: string, { budget, measure }: Total): Promise<ChargePoint[]> {
  const charges: ChargePoint[] = [];
  // The records are read newest first: an outcome before its action, and a gateway's call before the one it took over.
  const outcomes = new Map<string, OutcomeRecord>();
  const taken = new Set<string>();
  for await (const page of pagesBack(ledger, run)) {
    for (const record of page.toReversed()) {
      if (record.kind === "outcome") outcomes.set(`${record.action} ${record.run}`, record);
      if (record.kind !== "action") continue;
      const { at, amounts, takes, on, decision, observed, rule } = record;
      const key = `${record.seq} ${record.run}`;
      const [reserved, outcome] = [amounts?.[budget], outcomes.get(key)];
      outcomes.delete(key);
      if (measure === "steps") {
        // A denied action is a step too, unless this budget had none left.
        const counts = observed || (decision !== "review" && decision !== "halt" && rule !== budget);
        if (counts && !on && !takes) charges.push({ at, amount: 1 });
      } else if (reserved !== undefined && !taken.delete(key)) {
        if (takes) taken.add(`${takes.action} ${takes.run}`);
        charges.push({ at, amount: settled(reserved, measure, outcome) });
      }
    }
  }
  let sum = 0;
  return thinned(
    charges
      .sort((a, b) => a.at - b.at)
      .map(({ at, amount }) => {
        sum += amount;
        return { at, amount: sum };
      }),
  );
}
