import { useMemo } from "react";
import type { RunEntry } from "../../src/ledger/entities.js";
import type { ChargePoint } from "../../src/operations/budget-charges.js";
import { lazyComponent } from "../parts/error-boundary.js";

const Chart = lazyComponent(() => import("../parts/chart.js"));

interface CurveProps {
  readonly run: RunEntry;
  readonly points: readonly ChargePoint[];
  readonly caption: string;
  readonly limit?: number;
  format(amount: number): string;
}

/** A running sum, from the start of a run to its end. */
export function Curve({ run: { started, ended, active }, points, caption, limit, format }: CurveProps) {
  const { times, values } = useMemo(() => {
    const sums = new Map([[started, 0]]);
    for (const { at, amount } of points) sums.set(Math.max(at, started), amount);
    const last = points.at(-1) ?? { at: started, amount: 0 };
    sums.set(Math.max(ended ?? active, last.at), last.amount);
    return { times: [...sums.keys()], values: [...sums.values()] };
  }, [started, ended, active, points]);
  return (
    <figure className="card">
      <figcaption>{caption}</figcaption>
      <Chart {...{ times, values, format, limit }} label={caption} shape="steps" tone="accent" />
    </figure>
  );
}
