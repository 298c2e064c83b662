// Of two people who change a policy, the server warns the second. This tells the first, on whatever page they are.
import { useContext, useState } from "react";
import { Link } from "wouter";
import type { LedgerEvent } from "../../src/ledger/entities.js";
import { useGet } from "../api/queries.js";
import { Session, useHasRole } from "../api/session.js";
import type { Page } from "../api/shapes.js";
import { toPolicy } from "../shell/route.js";

/** A change that comes later than this is ordinary work, and no collision. */
const SOON_AFTER = 3_600_000;
const ACTS_READ = 200;

/** Each policy's last change, if someone else made it soon after a change by `me`. `acts` has the newest first. */
function changesAfter(me: string | undefined, acts: readonly LedgerEvent[]): LedgerEvent[] {
  const changes = acts.filter(({ type }) => type === "publish");
  return changes.filter((change) => {
    const history = changes.filter(({ rule }) => rule === change.rule);
    const mine = history.find(({ by }) => by === me);
    return change === history[0] && mine !== undefined && mine !== change && change.at - mine.at < SOON_AFTER;
  });
}

export function LaterChanges() {
  const me = useContext(Session)?.name;
  const key = `killcord-changes-seen ${me}`;
  const [seen, setSeen] = useState(() => Number(localStorage.getItem(key)));
  const polling = { every: 30_000, enabled: useHasRole("operator") };
  const acts = useGet<Page<LedgerEvent>>("acts", { limit: ACTS_READ }, polling).data?.items ?? [];
  const changes = changesAfter(me, acts).filter(({ at }) => at > seen);
  const [newest] = changes;
  if (!newest) return null;
  const dismiss = () => {
    setSeen(newest.at);
    localStorage.setItem(key, String(newest.at));
  };
  return (
    <section className="banner ask" aria-label="Changes after yours">
      <div className="grow" role="status">
        {changes.map(({ id, by, rule = "", reason }) => (
          <p key={id}>
            <strong>
              {by} changed <Link href={toPolicy(rule)}>the policy {rule}</Link> after you did.
            </strong>{" "}
            {reason}
          </p>
        ))}
      </div>
      <button type="button" className="small" onClick={dismiss}>
        Dismiss
      </button>
    </section>
  );
}
