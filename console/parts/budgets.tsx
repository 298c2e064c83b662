import type { Total } from "../../src/ledger/entities.js";
import { formatAmount, topUpAmount } from "../../src/text/amount.js";
import { formatDuration } from "../../src/text/duration.js";
import { ledger } from "../api/client.js";
import { ConfirmButton } from "./buttons.js";
import { expectUnit } from "./duration.js";
import { Field } from "./field.js";
import { Reason } from "./reason.js";

const NEARLY = 0.8;

export function Meter({ total }: { total: Total }) {
  const { budget, group, measure, spent, limit, exhausted, inexact } = total;
  const share = limit > 0 ? Math.min(1, spent / limit) : 1;
  return (
    <div className="meter" data-near={exhausted || share >= NEARLY}>
      <span className="clip">
        {budget}
        {group && ` · ${group}`}
      </span>
      <span className="figure">
        {exhausted && <strong>limit reached · </strong>}
        {inexact && "about "}
        {formatAmount(measure, spent)} <span className="muted">of {formatAmount(measure, limit)}</span>
      </span>
      <span className="track">
        <span style={{ width: `${share * 100}%` }} />
      </span>
    </div>
  );
}

function TopUp({ total: { id, budget, measure } }: { total: Total }) {
  const example = measure === "usd" ? "$5" : measure === "time" ? "30m" : "1,000";
  return (
    <ConfirmButton
      label="Top up…"
      className="small"
      question={`Raise the limit of ${budget}?`}
      verb="Top up"
      act={async ({ amount: typed = "", reason }) => {
        if (measure === "time") expectUnit(typed);
        return ledger("topup", { total: id, amount: topUpAmount({ measure, budget }, typed), reason });
      }}
    >
      <Field label="By how much" hint={`Such as ${example}. Only this total is raised.`}>
        <input name="amount" required autoComplete="off" />
      </Field>
      <Reason />
    </ConfirmButton>
  );
}

function spanOf({ window }: Total): string {
  if (window === undefined) return "";
  return typeof window === "number"
    ? `, in the last ${formatDuration(window)}`
    : window === "day"
      ? ", today"
      : ", this month";
}

export function Budgets({ totals }: { totals: readonly Total[] }) {
  if (totals.length === 0) return null;
  return (
    <section className="stack tight">
      <h3>Budgets</h3>
      <ul className="rows">
        {totals.map((total) => (
          <li key={total.id}>
            <div className="grow">
              <Meter total={total} />
              <small>
                {total.measure} of {total.target}
                {spanOf(total)}
                {total.when && (
                  <>
                    , counted only when <code>{total.when}</code>
                  </>
                )}
              </small>
            </div>
            <TopUp total={total} />
          </li>
        ))}
      </ul>
    </section>
  );
}
