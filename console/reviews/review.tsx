import { Link } from "wouter";
import type { Review } from "../../src/ledger/entities.js";
import { stringifyJson } from "../../src/text/json.js";
import { at } from "../api/client.js";
import { useGet, useLedger } from "../api/queries.js";
import { Badge, type BadgeStyle } from "../parts/badge.js";
import { DefinitionList } from "../parts/definition-list.js";
import { Loaded } from "../parts/error-note.js";
import { LabelLinks } from "../parts/label-link.js";
import { Ago, Left } from "../parts/time.js";
import { Name, Value } from "../parts/value.js";
import { toAgent, toReview, toRun, useRoute } from "../shell/route.js";
import { Changes, Decision } from "./decision.js";

const STATES: Readonly<Record<Review["state"], readonly [BadgeStyle, meaning: string]>> = {
  pending: [["ask", "wait"], ""],
  approved: [["live", "done"], "Approved. The call runs once, when the agent continues."],
  used: [["plain", "done"], "Approved. killcord allowed the call once."],
  rejected: [["warn", "refused"], "Rejected. The call did not run."],
  expired: [["plain", "wait"], "This review expired. The action did not run."],
  void: [["plain", "cross"], "This review is void (cancelled), and can no longer be used."],
};

/** For a review of a result, whose call has already run. */
const RESULT_STATES: Readonly<Record<Review["state"], string>> = {
  pending: "",
  approved: "Approved. The result is released when the agent continues.",
  used: "Approved, and released.",
  rejected: "Rejected. The result is withheld.",
  expired: "This review expired. The result was not released.",
  void: "This review is void (cancelled), and can no longer be used.",
};

const LIKENESS = { same: "the same arguments", alike: "only amounts or text differ", other: "the same rule" };

export const ReviewBadge = ({ review: { state } }: { review: Review }) => (
  <Badge look={STATES[state][0]}>{state}</Badge>
);

export const Decided = ({ approved }: { approved: boolean }) => (
  <Badge look={approved ? ["live", "done"] : ["warn", "refused"]}>{approved ? "approved" : "rejected"}</Badge>
);

function LikeDecisions({ review }: { review: string }) {
  return (
    <section className="stack tight">
      <h3>Similar past decisions</h3>
      <Loaded query={useLedger("likeDecisions", { review }, { every: 15_000 })}>
        {(decisions) =>
          decisions.length === 0 ? (
            <p className="muted">Nobody has decided a similar review.</p>
          ) : (
            <ul className="rows">
              {decisions.map(({ id, approved, by, at, note, args, likeness }) => (
                <li key={id}>
                  <div className="grow stack tight">
                    <div className="row">
                      <Decided approved={approved} />
                      <Link href={toReview(id)}>
                        by {by}, <Ago at={at} />
                      </Link>
                      <span className="muted">{LIKENESS[likeness]}</span>
                    </div>
                    {note && <q>{note}</q>}
                    <Value of={stringifyJson(args)} />
                  </div>
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
    </section>
  );
}

function DecidedBy({ review: { by, via, state } }: { review: Review }) {
  if (!by) return null;
  const decided = state === "expired" || state === "void" ? "It had been decided" : "Decided";
  return (
    <>
      {decided} by <Name of={via ? `${by}, through ${via}` : by} />.
    </>
  );
}

export function ReviewPage({ id, next }: { id: string; next: Review | undefined }) {
  const { changed } = useRoute();
  return (
    <div className="page narrow">
      <Loaded query={useGet<Review>(at`reviews/${id}`)}>
        {(review) => (
          <>
            <header className="stack tight">
              <div className="row">
                <h2 className="title">
                  <Name of={review.name} />
                </h2>
                <ReviewBadge review={review} />
                {review.state === "pending" && <Left until={review.expires} />}
              </div>
              <p className="lead">{review.reason}</p>
            </header>
            <DefinitionList
              of={{
                Agent: <Link href={toAgent(review.agent)}>{review.agent}</Link>,
                Labels: Object.keys(review.labels).length > 0 && <LabelLinks of={review.labels} />,
                Rule: review.rule,
                Scope: review.scope,
                Node: review.node,
                Run: <Link href={toRun(review.run)}>{review.run}</Link>,
                Requested: <Ago at={review.at} />,
              }}
            />
            <section className="stack tight">
              <h3>{review.on ? "The call has already run. Its result needs approval" : "What the agent asked for"}</h3>
              <Value of={review.args} />
            </section>
            {review.editedArgs !== undefined && (
              <section className="stack tight">
                <h3>Approved with these arguments instead</h3>
                <Changes from={review.args} to={review.editedArgs} />
                <Value of={review.editedArgs} />
              </section>
            )}
            <Decision review={review} />
            {review.state !== "pending" && (
              <div className="note" role="status">
                <span className="grow">
                  <strong>{review.on ? RESULT_STATES[review.state] : STATES[review.state][1]}</strong>{" "}
                  {review.voidReason} <DecidedBy review={review} /> {review.note && <q>{review.note}</q>}
                  {review.precedent && (
                    <Link href={toReview(review.precedent)}>See the earlier decision that killcord reused</Link>
                  )}
                </span>
                {next && <Link href={changed({}, toReview(next.id))}>Next review</Link>}
              </div>
            )}
            <LikeDecisions review={review.id} />
          </>
        )}
      </Loaded>
    </div>
  );
}
