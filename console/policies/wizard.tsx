import { useEffect, useState } from "react";
import { Link } from "wouter";
import { navigate } from "wouter/use-browser-location";
import type { PublishedPolicy } from "../../src/ledger/published.js";
import type { DraftCheck } from "../../src/operations/policies/check.js";
import { now, readLedger, send, withQuery } from "../api/client.js";
import { useDrafts } from "../api/drafts.js";
import { queries, useAct, useLedger, usePolled } from "../api/queries.js";
import { ActionButton, ConfirmButton } from "../parts/buttons.js";
import { Empty } from "../parts/empty.js";
import { ErrorNote, Loaded } from "../parts/error-note.js";
import { Field } from "../parts/field.js";
import { Ago } from "../parts/time.js";
import { toPolicy, useRoute } from "../shell/route.js";
import { Diff } from "./diff.js";
import { firstText } from "./draft.js";
import { DraftEditor } from "./draft-editor.js";
import { HistoryTest, SampleTest } from "./draft-tests.js";
import { publish } from "./policy.js";
import type { Draft } from "./saved-draft.js";
import { TEMPLATES, type Template } from "./templates.js";

const STEPS = ["Choose a template", "Write", "Try and publish"];
const PAUSE_IN_TYPING = 250;

function Steps({ at }: { at: number }) {
  return (
    <ol className="wizard">
      {STEPS.map((title, index) => (
        <li key={title} aria-current={index + 1 === at ? "step" : undefined}>
          <span className="count">{index + 1}</span>
          {title}
        </li>
      ))}
    </ol>
  );
}

/** The server's check of a draft. It is `fresh` once it is about the text as it now stands. */
function useCheck({ text, name }: Draft) {
  const [asked, ask] = useState({ text, name });
  useEffect(() => {
    const timer = setTimeout(() => ask({ text, name }), PAUSE_IN_TYPING);
    return () => clearTimeout(timer);
  }, [text, name]);
  const { data, error, isPlaceholderData } = usePolled(
    ["check", asked],
    () =>
      send<DraftCheck & { latest: number; diff: string }>("POST", "drafts/check", {
        text: asked.text,
        name: asked.name.trim() || undefined,
      }),
    { every: 10_000, keep: true },
  );
  return { check: data, error, fresh: asked.text === text && asked.name === name && !isPlaceholderData };
}

/** `address` is the wizard's own, under which its draft is kept. */
function DraftWizard({ first, template, address }: { first: Draft; template?: Template; address: string }) {
  const { query, changed } = useRoute();
  const [drafts, save] = useDrafts<Draft>("policy");
  const draft = drafts.get(address) ?? first;
  // The form is read from the text only when it opens.
  const [discards, setDiscards] = useState(0);
  const { name, text, group, note, base, baseGroup } = draft;
  const { check, error, fresh } = useCheck(draft);
  const catalogue = useLedger("policies", {}, { every: 10_000 }).data;
  const latest: PublishedPolicy | undefined = catalogue?.find((policy) => policy.name === name.trim());
  // The latest version may be this very draft, if the answer to its publication was lost.
  const published = fresh && check?.diff === "";
  const overtaken = fresh && check !== undefined && latest !== undefined && check.latest !== base && !published;
  // A group that this edit has left alone may have been changed by someone else.
  const moves = group.trim() !== baseGroup;
  const movedTo = latest?.group ?? "";
  const moveOvertaken = moves && latest !== undefined && movedTo !== baseGroup && movedTo !== group.trim();
  const sound = fresh && check?.errors.length === 0;
  const act = useAct(async () => {
    if (name.trim() === "") throw new Error("Type a name for the policy. It cannot be blank.");
    const move = moves && { group: group.trim() || null, baseGroup: baseGroup || null };
    const request = {
      name: name.trim(),
      text,
      base: published ? check.latest : base,
      reason: note.trim() || undefined,
    };
    await publish({ ...request, ...move }, latest?.mandatory);
    await queries.refetchQueries({ queryKey: ["policies"] });
    navigate(toPolicy(request.name));
    save(address, undefined);
  });
  const change = (changes: Partial<Draft>) => {
    act.reset();
    save(address, { ...draft, ...changes, at: now() });
  };
  const discard = async () => {
    save(address, undefined);
    setDiscards(discards + 1);
  };

  const steps = (
    <div className="row between draft-state">
      <Steps at={query.step === "3" ? 3 : 2} />
      {draft.at !== undefined && (
        <div className="row">
          <span className="muted">
            Draft saved in this browser <Ago at={draft.at} />
          </span>
          <ConfirmButton
            {...{
              needs: "viewer",
              className: "small",
              label: "Discard…",
              verb: "Discard",
              question: "Discard this draft?",
              act: discard,
            }}
          />
        </div>
      )}
    </div>
  );
  const findings = (
    <>
      <ErrorNote error={error} />
      {check?.errors.map(({ line, message }) => (
        <ErrorNote key={`${line} ${message}`} error={new Error(`Line ${line}: ${message}`)} />
      ))}
      {check?.warnings.map((warning) => (
        <p key={warning} className="note">
          {warning}
        </p>
      ))}
    </>
  );

  if (query.step !== "3") {
    return (
      <>
        {steps}
        <DraftEditor key={discards} text={text} set={(text) => change({ text })} template={template} />
        {findings}
        <div className="row between">
          <Link href={template ? "/publish" : toPolicy(name)} className="button">
            {template ? "Another template" : "Back to the policy"}
          </Link>
          <button type="button" className="primary" disabled={!sound} onClick={() => navigate(changed({ step: 3 }))}>
            Try it
          </button>
        </div>
      </>
    );
  }
  return (
    <>
      {steps}
      <div className="halves">
        <SampleTest text={text} name={name.trim() || "draft"} />
        <HistoryTest text={text} name={name.trim() || "draft"} />
      </div>
      {findings}
      <form
        className="card stack"
        onSubmit={(event) => {
          event.preventDefault();
          act.mutate();
        }}
      >
        <h3>Publish</h3>
        <div className="pair">
          <Field label="Policy's name">
            <input
              required
              autoCapitalize="off"
              maxLength={64}
              readOnly={!template}
              value={name}
              onChange={({ target }) => change({ name: target.value, base: 0, baseGroup: "" })}
            />
          </Field>
          <Field label="Group">
            <input
              list="groups"
              maxLength={100}
              value={group}
              onChange={({ target }) => change({ group: target.value })}
            />
          </Field>
          <Field label="Note">
            <input maxLength={2000} value={note} onChange={({ target }) => change({ note: target.value })} />
          </Field>
          <datalist id="groups">
            {[...new Set(catalogue?.flatMap(({ group }) => group ?? []))].map((group) => (
              <option key={group} value={group} />
            ))}
          </datalist>
        </div>
        {overtaken && (
          <div className="note warn" role="alert">
            <span className="grow">
              {base === 0 ? `There is a policy ${name} already` : "Someone has published while you were editing"}:
              version {latest.version}, by {latest.by}. Below is what your text would change in it.
            </span>
            <button type="button" onClick={() => change({ base: check.latest })}>
              Replace version {check.latest}
            </button>
          </div>
        )}
        {moveOvertaken && (
          <div className="note warn" role="alert">
            <span className="grow">
              Someone has moved this policy {movedTo ? `to the group ${movedTo}` : "out of its group"}.
            </span>
            <button type="button" onClick={() => change({ baseGroup: movedTo })}>
              Replace that change
            </button>
          </div>
        )}
        {check && <Diff of={check.diff} />}
        <ErrorNote error={act.error} />
        <div className="row between">
          <Link href={changed({ step: 2 })} className="button">
            Back
          </Link>
          <ActionButton
            type="submit"
            className="primary"
            needs={latest?.mandatory && "admin"}
            disabled={!sound || overtaken || moveOvertaken || act.isPending}
          >
            Publish
          </ActionButton>
        </div>
      </form>
    </>
  );
}

function ExistingPolicyWizard({ name }: { name: string }) {
  // Each opening reads the latest version anew, and then keeps it.
  const [opening] = useState(Math.random);
  const read = async (): Promise<Draft | null> => {
    const [[latest], [policy]] = await Promise.all([
      readLedger("policyVersions", { name, limit: 1 }),
      readLedger("policies", { name }),
    ]);
    const group = policy?.group ?? "";
    return latest ? { name, text: latest.text, group, note: "", base: latest.version, baseGroup: group } : null;
  };
  return (
    <Loaded query={usePolled(["editing", name, opening], read, { every: false })}>
      {(first) =>
        first ? (
          <DraftWizard first={first} address={withQuery("/publish", { edit: name })} />
        ) : (
          <Empty title={`There is no policy ${name}`} />
        )
      }
    </Loaded>
  );
}

export default function Wizard() {
  const { edit, template: key } = useRoute().query;
  const template = key !== undefined && Object.hasOwn(TEMPLATES, key) ? TEMPLATES[key] : undefined;
  return (
    <div className="page medium">
      <h2 className="title">{edit === undefined ? "New policy" : `Edit ${edit}`}</h2>
      {edit !== undefined ? (
        <ExistingPolicyWizard key={edit} name={edit} />
      ) : template ? (
        <DraftWizard
          key={key}
          template={template}
          address={withQuery("/publish", { template: key })}
          first={{ name: "", text: firstText(template), group: "", note: "", base: 0, baseGroup: "" }}
        />
      ) : (
        <>
          <Steps at={1} />
          <ul className="templates">
            {Object.entries(TEMPLATES).map(([template, { title, about }]) => (
              <li key={template}>
                <Link href={withQuery("/publish", { template, step: 2 })} className="card">
                  <strong>{title}</strong>
                  <span className="muted">{about}</span>
                </Link>
              </li>
            ))}
          </ul>
        </>
      )}
    </div>
  );
}
