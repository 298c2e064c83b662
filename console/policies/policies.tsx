import { Fragment } from "react";
import { Link } from "wouter";
import { useDrafts } from "../api/drafts.js";
import { useLedger } from "../api/queries.js";
import { Badge } from "../parts/badge.js";
import { Empty } from "../parts/empty.js";
import { Loaded } from "../parts/error-note.js";
import { Item, Split } from "../parts/split.js";
import { Ago } from "../parts/time.js";
import { toPolicy, useRoute } from "../shell/route.js";
import { PolicyPage } from "./policy.js";
import type { Draft } from "./saved-draft.js";

function Drafts() {
  const [drafts] = useDrafts<Draft>("policy");
  if (drafts.size === 0) return null;
  return (
    <>
      <h2 className="group">Your drafts</h2>
      <ul>
        {[...drafts].map(([address, { name, base, at = 0 }]) => (
          <Item key={address} href={address} current={false}>
            <strong className="clip">{name || "New policy"}</strong>
            <span>
              <Badge>draft</Badge>
            </span>
            <span className="muted clip">{base > 0 ? `from version ${base}` : "not published yet"}</span>
            <span className="muted">
              <Ago at={at} />
            </span>
          </Item>
        ))}
      </ul>
    </>
  );
}

export function Policies() {
  const { id } = useRoute();
  const catalogue = useLedger("policies", {}, { every: 10_000 });
  const policy = catalogue.data?.find(({ name }) => name === id);
  const list = (
    <>
      <div className="filters">
        <Link href="/publish" className="button primary">
          New policy
        </Link>
      </div>
      <Drafts />
      <Loaded query={catalogue}>
        {(policies) => (
          <>
            {policies.length === 0 && <p className="loading">No policy is published.</p>}
            {[...new Set(policies.map(({ group }) => group))].sort().map((group) => (
              <Fragment key={group ?? ""}>
                <h2 className="group">{group ?? "In no group"}</h2>
                <ul>
                  {policies
                    .filter((each) => each.group === group)
                    .map(({ name, version, mandatory, by, at }) => (
                      <Item key={name} href={toPolicy(name)} current={name === id}>
                        <strong className="clip">{name}</strong>
                        <span>{mandatory && <Badge look={["plain", "lock"]}>mandatory</Badge>}</span>
                        <span className="muted clip">
                          version {version}, by {by}
                        </span>
                        <span className="muted">
                          <Ago at={at} />
                        </span>
                      </Item>
                    ))}
                </ul>
              </Fragment>
            ))}
          </>
        )}
      </Loaded>
    </>
  );
  return (
    <Split list={list} open={id} back={["/policies", "Policies"]}>
      {policy ? (
        <PolicyPage policy={policy} />
      ) : id !== undefined ? (
        catalogue.data && <Empty title={`There is no policy ${id}`} />
      ) : (
        <Empty title={catalogue.data?.length === 0 ? "Publish your first policy" : "Choose a policy"}>
          <p>
            A published policy applies wherever you assign it, from the next action on. The agent's own policy file
            applies too.
          </p>
        </Empty>
      )}
    </Split>
  );
}
