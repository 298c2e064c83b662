// The published policies in front of all agents, one agent or one node, in the order in which they are asked.
import { Link } from "wouter";
import type { Assignment, AssignmentPoint, Placement, PublishedPolicy } from "../../src/ledger/published.js";
import { inheritedAt, isAbove, samePoint } from "../../src/ledger/rules/published/inheritance.js";
import { ANY_DEPTH, lastName } from "../../src/policy/published/node-path.js";
import { failedWith, ledger } from "../api/client.js";
import { useDrafts } from "../api/drafts.js";
import { queries, useAct, useLedger } from "../api/queries.js";
import { useHasRole } from "../api/session.js";
import { Badge } from "../parts/badge.js";
import { ActionButton } from "../parts/buttons.js";
import { ErrorNote, Loaded } from "../parts/error-note.js";
import { Options } from "../parts/field.js";
import { Icon } from "../parts/icon.js";
import { toPolicy } from "../shell/route.js";

type Draft = Pick<Assignment, "revision" | "policies" | "without">;

const NOTHING: Draft = { revision: 0, policies: [], without: [] };

const sourceOf = ({ agent, node }: AssignmentPoint): string =>
  agent === undefined ? "from all agents" : node === undefined ? `from all of ${agent}` : `from node ${node}`;

/** Whether the exemptions of the node `other` reach `point`. Those of `*:NAME` stop at a subgraph. */
function exempts(other: AssignmentPoint, point: AssignmentPoint): boolean {
  if (other.node === undefined || point.node === undefined || !isAbove(other, point)) return false;
  return !other.node.startsWith(ANY_DEPTH) || other.node === ANY_DEPTH + lastName(point.node);
}

function Placed({ placement: { policy, version, scopes, names }, from }: { placement: Placement; from?: string }) {
  const notes = [from, version && `pinned to version ${version}`, scopes?.join(", "), names?.join(", ")].filter(
    Boolean,
  );
  return (
    <div className="grow">
      <Link href={toPolicy(policy)}>{policy}</Link>
      {notes.length > 0 && <small>{notes.join(" · ")}</small>}
    </div>
  );
}

function Editor({
  point,
  assignments,
  catalogue,
}: {
  point: AssignmentPoint;
  assignments: Assignment[];
  catalogue: PublishedPolicy[];
}) {
  const may = useHasRole("operator");
  // It keeps the revision that it began from, so that the server refuses it if someone else has been quicker.
  const [drafts, save] = useDrafts<Draft>("assignment");
  const id = JSON.stringify([point.agent, point.node]);
  const draft = drafts.get(id);
  const setDraft = (draft: Draft | undefined) => save(id, draft);
  const { revision, policies, without } = draft ?? assignments.find((each) => samePoint(each, point)) ?? NOTHING;
  const apply = useAct(async () => {
    await ledger("assign", { ...point, policies, without, base: revision });
    await queries.refetchQueries({ queryKey: ["assignments"] });
    setDraft(undefined);
  });
  const change = (changes: Partial<Draft>) => {
    apply.reset();
    setDraft({ revision, policies, without, ...changes });
  };

  const mandatory = catalogue.filter(
    (each) => each.mandatory === "all" || (point.agent !== undefined && each.mandatory === `agent:${point.agent}`),
  );
  const free = ({ policy }: Placement) => !mandatory.some(({ name }) => name === policy);
  const inherited = inheritedAt(point, assignments).filter(({ placement }) => free(placement));
  const leftOutAt = (policy: string, from: AssignmentPoint) =>
    assignments.find((each) => each.without.includes(policy) && isAbove(from, each) && exempts(each, point))?.node;
  const own = policies.filter(free);
  const addable = catalogue.filter(
    ({ name }) => free({ policy: name }) && !policies.some(({ policy }) => policy === name),
  );

  function swap(one: Placement, other: Placement | undefined): void {
    if (other) change({ policies: policies.map((each) => (each === one ? other : each === other ? one : each)) });
  }

  return (
    <div className="stack">
      <ol className="rows" aria-label="Policies, in order">
        {mandatory.map(({ name }) => (
          <li key={name}>
            <Placed placement={{ policy: name }} />
            <Badge look={["plain", "lock"]}>mandatory</Badge>
          </li>
        ))}
        {inherited.map(({ placement, placement: { policy }, from }) => {
          const above = leftOutAt(policy, from);
          return (
            <li key={`${sourceOf(from)} ${policy}`}>
              <Placed placement={placement} from={sourceOf(from) + (above ? `, left out at ${above}` : "")} />
              {(above === undefined || without.includes(policy)) && (
                <label className="check">
                  <input
                    type="checkbox"
                    aria-label={`${policy} applies here`}
                    disabled={!may}
                    checked={!without.includes(policy)}
                    onChange={({ target }) =>
                      change({
                        without: target.checked ? without.filter((name) => name !== policy) : [...without, policy],
                      })
                    }
                  />
                  applies here
                </label>
              )}
            </li>
          );
        })}
        {own.map((placement, index) => (
          <li key={placement.policy}>
            <Placed placement={placement} />
            <ActionButton
              className="quiet"
              aria-label={`Move ${placement.policy} up`}
              disabled={index === 0}
              onClick={() => swap(placement, own[index - 1])}
            >
              <Icon name="up" />
            </ActionButton>
            <ActionButton
              className="quiet"
              aria-label={`Move ${placement.policy} down`}
              disabled={index === own.length - 1}
              onClick={() => swap(placement, own[index + 1])}
            >
              <Icon name="down" />
            </ActionButton>
            <ActionButton
              className="quiet"
              aria-label={`Remove ${placement.policy}`}
              onClick={() => change({ policies: policies.filter((each) => each !== placement) })}
            >
              <Icon name="cross" />
            </ActionButton>
          </li>
        ))}
        {mandatory.length + inherited.length + own.length === 0 && (
          <li className="muted">No published policy is assigned here.</li>
        )}
      </ol>
      {addable.length > 0 && (
        <select
          aria-label="Assign a policy"
          value=""
          disabled={!may}
          onChange={({ target }) => change({ policies: [...policies, { policy: target.value }] })}
        >
          <Options of={[["", "Assign a policy…"], ...addable.map(({ name }) => name)]} />
        </select>
      )}
      <ErrorNote error={apply.error} />
      <div className="row">
        <ActionButton className="primary" disabled={!draft || apply.isPending} onClick={() => apply.mutate()}>
          Apply
        </ActionButton>
        {draft && (
          <button
            type="button"
            onClick={() => {
              apply.reset();
              setDraft(undefined);
            }}
          >
            {failedWith(apply.error, 409) ? "Discard mine and show theirs" : "Discard"}
          </button>
        )}
        <span role="status" className="muted">
          {draft
            ? "These changes are not applied yet."
            : apply.isSuccess && "The changes are applied. They take effect at the next action."}
        </span>
      </div>
      <small>
        The agent's own policy file applies too, and the strictest decision wins. The order decides only which rule is
        checked and reported first. <Link href="/publish">Write a policy</Link>
      </small>
    </div>
  );
}

export function AssignmentEditor({ point }: { point: AssignmentPoint }) {
  const assignments = useLedger("assignments", { agent: point.agent }, { every: 10_000 });
  const catalogue = useLedger("policies", {}, { every: 10_000 });
  return (
    <Loaded query={assignments}>
      {(assignments) => (
        <Loaded query={catalogue}>{(catalogue) => <Editor {...{ point, assignments, catalogue }} />}</Loaded>
      )}
    </Loaded>
  );
}
