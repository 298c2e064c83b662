import { useMemo } from "react";
import { Link } from "wouter";
import { navigate } from "wouter/use-browser-location";
import type { Review } from "../../src/ledger/entities.js";
import { useAgentNames } from "../api/agents.js";
import { useGet } from "../api/queries.js";
import type { Page } from "../api/shapes.js";
import { Empty } from "../parts/empty.js";
import { Loaded } from "../parts/error-note.js";
import { Choice } from "../parts/field.js";
import { useKeys } from "../parts/keys.js";
import { useShowMore } from "../parts/more.js";
import { Item, Split } from "../parts/split.js";
import { Ago, Left } from "../parts/time.js";
import { Name } from "../parts/value.js";
import { toReview, useRoute } from "../shell/route.js";
import { distinguishingArguments, labelsText } from "./arguments.js";
import { ReviewBadge, ReviewPage } from "./review.js";

const LISTED_STATES = ["expired", "void"];

export function Reviews() {
  const { id, query, changed, set } = useRoute();
  const [limit, more] = useShowMore();
  const all = query.show === "all";
  const state = all ? undefined : (LISTED_STATES.find((it) => it === query.show) ?? "pending");
  const filter = { state, target: query.agent && `agent:${query.agent}`, limit };
  const page = useGet<Page<Review>>("reviews", filter, { keep: true });
  const reviews = page.data?.items ?? [];
  const summaries = useMemo(() => distinguishingArguments(page.data?.items ?? []), [page.data]);
  const agents = useAgentNames();

  function move(by: number): void {
    const here = reviews.findIndex((review) => review.id === id);
    const next = reviews[here < 0 ? 0 : here + by];
    if (next) navigate(changed({}, toReview(next.id)));
  }
  useKeys({ j: () => move(1), k: () => move(-1) });

  const list = (
    <>
      <div className="filters">
        <Choice
          label="Which reviews"
          value={query.show}
          of={[
            ["", "Waiting"],
            ["expired", "Expired"],
            ["void", "Void"],
            ["all", "All reviews"],
          ]}
          set={(show) => set({ show })}
        />
        <Choice label="Agent" value={query.agent} of={[["", "Any agent"], ...agents]} set={(agent) => set({ agent })} />
      </div>
      <Loaded query={page}>
        {({ items }) => (
          <>
            {items.length === 0 && (
              <p className="loading">{state === "pending" ? "No review is waiting." : "There are no such reviews."}</p>
            )}
            <ul>
              {items.map((review) => (
                <Item key={review.id} href={changed({}, toReview(review.id))} current={review.id === id}>
                  <strong className="clip">
                    <Name of={review.name} />
                  </strong>
                  {review.state === "pending" ? <Left until={review.expires} /> : <ReviewBadge review={review} />}
                  <span className="muted clip">
                    {review.agent} · <Name of={labelsText(review.labels) || review.reason} />
                  </span>
                  <span className="muted">
                    <Ago at={review.at} />
                  </span>
                  {summaries.get(review.id) && (
                    <span className="arguments">
                      <Name of={summaries.get(review.id) ?? ""} />
                    </span>
                  )}
                </Item>
              ))}
            </ul>
            {more(items.length)}
          </>
        )}
      </Loaded>
    </>
  );

  return (
    <Split list={list} open={id} back={[changed({}, "/reviews"), "Reviews"]}>
      {id !== undefined ? (
        <ReviewPage id={id} next={reviews.find((each) => each.id !== id && each.state === "pending")} />
      ) : reviews.length > 0 ? (
        <Empty title="Choose a review">
          <p>
            <kbd>J</kbd> and <kbd>K</kbd> move through the list.
          </p>
        </Empty>
      ) : (
        <Empty title="No action needs approval">
          <p>
            An action comes here when a <code>review</code> rule matches it.{" "}
            <Link href="/publish?template=review">Write such a rule</Link>
          </p>
        </Empty>
      )}
    </Split>
  );
}
