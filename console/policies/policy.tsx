import { Link } from "wouter";
import type {
  Agents,
  AssignmentPoint,
  PolicyVersion,
  PublishedPolicy,
  PublishRequest,
} from "../../src/ledger/published.js";
import { useAgentNames } from "../api/agents.js";
import { at, ledger, withQuery } from "../api/client.js";
import { useGet, useLedger } from "../api/queries.js";
import { Badge } from "../parts/badge.js";
import { Base } from "../parts/base.js";
import { ConfirmButton } from "../parts/buttons.js";
import { Loaded } from "../parts/error-note.js";
import { Choice, Field, type Option, Options } from "../parts/field.js";
import { Reason } from "../parts/reason.js";
import { Ago } from "../parts/time.js";
import { Value } from "../parts/value.js";
import { useRoute } from "../shell/route.js";
import { Diff } from "./diff.js";

const MAX_VERSIONS = 100;

/** A mandatory policy is changed by another request, which only an admin may make. It must still be mandatory then. */
export const publish = (request: Omit<PublishRequest, "by">, mandatory: Agents | undefined) =>
  mandatory ? ledger("mandate", { ...request, mandatory, baseMandatory: mandatory }) : ledger("publish", request);

const agentsOf = (chosen: string | undefined) => (chosen as Agents) || null;

const pointName = ({ agent, node }: AssignmentPoint): string =>
  agent === undefined ? "all agents" : node === undefined ? agent : `node ${node} of ${agent}`;

function Assigned({ policy: { name, mandatory } }: { policy: PublishedPolicy }) {
  return (
    <Loaded query={useLedger("assignments", {}, { every: 10_000 })}>
      {(assignments) => {
        const points = assignments.filter(({ policies }) => policies.some(({ policy }) => policy === name));
        if (points.length === 0 && !mandatory) {
          return (
            <p className="note">
              <span>
                This policy is not assigned, so it has no effect yet. <Link href="/graph">Assign it on the graph</Link>
              </span>
            </p>
          );
        }
        return (
          <p className="row">
            {points.length > 0 && <span className="muted">Assigned to</span>}
            {points.map(({ agent, node, policies }) => {
              const pinned = policies.find(({ policy }) => policy === name)?.version;
              return (
                <Link
                  key={JSON.stringify([agent, node])}
                  href={withQuery("/graph", agent === undefined ? { for: "all" } : { agent, node })}
                >
                  {pointName({ agent, node })}
                  {pinned && `, pinned to version ${pinned}`}
                </Link>
              );
            })}
          </p>
        );
      }}
    </Loaded>
  );
}

function Version({
  policy,
  shown,
  versions,
}: {
  policy: PublishedPolicy;
  shown: PolicyVersion;
  versions: PolicyVersion[];
}) {
  const { query, set } = useRoute();
  const { name, mandatory } = policy;
  const from = query.from ?? String(shown.version - 1);
  const diff = useGet<{ diff: string }>(
    at`policies/${name}/diff`,
    { from, to: shown.version },
    { every: false, enabled: from !== "0" },
  );
  const others = versions
    .filter((each) => each !== shown)
    .map(({ version }): Option => [String(version), `from version ${version}`]);
  return (
    <>
      <section className="stack tight">
        <div className="row between">
          <h3>Version {shown.version}</h3>
          <ConfirmButton
            key={shown.version}
            hidden={shown.version === policy.version}
            {...{ className: "small", label: "Restore…", verb: "Restore", needs: mandatory && "admin" }}
            question={`Publish version ${shown.version} again?`}
            act={({ base, reason }) => publish({ name, text: shown.text, base: Number(base), reason }, mandatory)}
          >
            <Reason />
            <Base now={String(policy.version)} news={`${policy.by} has just published version ${policy.version}.`} />
          </ConfirmButton>
        </div>
        <Value of={shown.text.trimEnd()} />
      </section>
      {others.length > 0 && (
        <section className="stack tight">
          <div className="row">
            <h3>Changes</h3>
            <Choice
              label="Compare with"
              value={from}
              of={[...others, ["0", "from nothing"]]}
              set={(from) => set({ from })}
            />
          </div>
          {from !== "0" && <Loaded query={diff}>{({ diff }) => <Diff of={diff} />}</Loaded>}
        </section>
      )}
    </>
  );
}

export function PolicyPage({ policy }: { policy: PublishedPolicy }) {
  const { query, changed } = useRoute();
  const { name, group, mandatory } = policy;
  const versions = useLedger("policyVersions", { name, limit: MAX_VERSIONS }, { every: 10_000 });
  const agents = new Set([...useAgentNames().map((agent) => `agent:${agent}`), ...(mandatory ? [mandatory] : [])]);
  agents.delete("all");
  return (
    <div className="page narrow">
      <header className="row between">
        <div className="row">
          <h2 className="title">{name}</h2>
          {group && <span className="muted">in the group {group}</span>}
          {mandatory && <Badge look={["plain", "lock"]}>mandatory for {mandatory}</Badge>}
        </div>
        <div className="row">
          <ConfirmButton
            {...{ label: "Group…", verb: "Move", question: `Move ${name} to a group`, needs: mandatory && "admin" }}
            act={({ group, base }) =>
              publish({ name, group: group?.trim() || null, baseGroup: base || null }, mandatory)
            }
          >
            <Field label="Group" hint="Leave it empty for no group.">
              <input name="group" defaultValue={group} maxLength={100} />
            </Field>
            <Base
              now={group ?? ""}
              news={`${name} has just been moved ${group ? `to the group ${group}` : "out of its group"}.`}
            />
          </ConfirmButton>
          <ConfirmButton
            {...{ label: "Make mandatory…", verb: "Apply", question: `For whom is ${name} mandatory?`, needs: "admin" }}
            act={({ whom, base, reason }) =>
              ledger("mandate", { name, mandatory: agentsOf(whom), baseMandatory: agentsOf(base), reason })
            }
          >
            <Field
              label="Mandatory for"
              hint="Nobody can unassign a mandatory policy, and only an admin can change it."
            >
              <select name="whom" defaultValue={mandatory}>
                <Options of={[["", "nobody"], ["all", "all agents"], ...agents]} />
              </select>
            </Field>
            <Reason />
            <Base now={mandatory ?? ""} news={`${name} has just been made mandatory for ${mandatory ?? "nobody"}.`} />
          </ConfirmButton>
          <Link href={withQuery("/publish", { edit: name, step: 2 })} className="button primary">
            Edit
          </Link>
        </div>
      </header>
      <Assigned policy={policy} />
      <Loaded query={versions}>
        {(versions) => {
          const shown = versions.find(({ version }) => String(version) === query.version) ?? versions[0];
          return (
            <>
              {shown && <Version {...{ policy, shown, versions }} />}
              <section className="stack tight">
                <h3>{policy.version > MAX_VERSIONS ? `The last ${MAX_VERSIONS} versions` : "Versions"}</h3>
                <ul className="rows">
                  {versions.map(({ version, by, at, note }) => (
                    <li key={version} aria-current={version === shown?.version || undefined}>
                      <Link href={changed({ version, from: undefined })}>Version {version}</Link>
                      <span className="grow">{note}</span>
                      <span className="muted">
                        by {by}, <Ago at={at} />
                      </span>
                    </li>
                  ))}
                </ul>
              </section>
            </>
          );
        }}
      </Loaded>
    </div>
  );
}
