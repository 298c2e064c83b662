// The wizard's third step: what a draft makes of a sample, and of past runs. Neither changes anything.

import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import type { History } from "../../src/operations/policies/history.js";
import type { SampleResult } from "../../src/operations/policies/trial.js";
import { parseJson, stringifyJson } from "../../src/text/json.js";
import { useAgentNames } from "../api/agents.js";
import { send } from "../api/client.js";
import { Verdict } from "../parts/badge.js";
import { ActionButton } from "../parts/buttons.js";
import { ErrorNote } from "../parts/error-note.js";
import { Field, Options } from "../parts/field.js";
import { count, whole } from "../parts/format.js";
import { Name, Value } from "../parts/value.js";
import { toRun } from "../shell/route.js";
import { formsIn } from "./draft.js";

/** The server gives up after a minute, and a judge may be slow. */
const TIMEOUT = { patience: 90_000 };
const MAX_SHOWN = 20;

type Props = { text: string; name: string };

function jsonOf(what: string, typed: string): unknown {
  try {
    return typed.trim() === "" ? undefined : parseJson(typed);
  } catch (error) {
    throw new Error(`The ${what} must be JSON. ${(error as Error).message}`);
  }
}

export function SampleTest({ text, name }: Props) {
  const [form] = useState(() => formsIn(text)[0]);
  const [sample, setSample] = useState({
    scope: "tool",
    name: form?.values.tools?.split(",")[0]?.replaceAll("*", "any") || "any",
    args: JSON.stringify(form?.template.sample ?? {}),
    result: "",
    labels: "",
  });
  const trial = useMutation({
    mutationFn() {
      const given = { [sample.scope === "node" ? "state" : "args"]: jsonOf("arguments", sample.args) };
      const [result, labels] = [jsonOf("result", sample.result), jsonOf("labels", sample.labels)];
      const asked = { scope: sample.scope, name: sample.name, ...given, result, labels };
      return send<SampleResult>("POST", "drafts/sample", { text, name, sample: asked }, TIMEOUT);
    },
  });
  const bound = (key: keyof typeof sample) => ({
    value: sample[key],
    onChange(event: { target: { value: string } }) {
      trial.reset();
      setSample({ ...sample, [key]: event.target.value });
    },
  });
  return (
    <section className="card stack">
      <h3>On a sample</h3>
      <div className="pair">
        <Field label="Scope">
          <select {...bound("scope")}>
            <Options of={["tool", "mcp", "model", "node", "rag"]} />
          </select>
        </Field>
        <Field label="Action's name">
          <input {...bound("name")} />
        </Field>
      </div>
      <Field label={sample.scope === "node" ? "State, as JSON" : "Arguments, as JSON"}>
        <textarea rows={3} spellCheck={false} {...bound("args")} />
      </Field>
      <Field label="Result, as JSON" hint="Optional. For rules on results.">
        <textarea rows={1} spellCheck={false} {...bound("result")} />
      </Field>
      <Field label="Labels, as JSON" hint='Optional. For example: {"plan": "free"}'>
        <textarea rows={1} spellCheck={false} {...bound("labels")} />
      </Field>
      <div className="row">
        <ActionButton disabled={trial.isPending} onClick={() => trial.mutate()}>
          Try the sample
        </ActionButton>
      </div>
      <ErrorNote error={trial.error} />
      {trial.data && (
        <div className="stack tight" role="status">
          <p>
            <Verdict of={trial.data.decision} /> {trial.data.reason}
          </p>
          {trial.data.rules
            .map(({ rule, outcome }) => `${rule}: ${outcome}`)
            .filter((line, at, all) => all.indexOf(line) === at)
            .map((line) => (
              <small key={line}>{line}</small>
            ))}
          {trial.data.result !== undefined && <Value of={trial.data.result} />}
        </div>
      )}
    </section>
  );
}

function Summary({ changed, unjudged, actions, runs }: History) {
  const unknown = `This test cannot tell what would have happened to ${whole(unjudged)} of ${count(actions, "action")}.`;
  // "0 changed" must not pass for "harmless".
  if (changed === 0 && unjudged > 0)
    return (
      <>
        <strong>{unknown}</strong>
        {unjudged < actions && " The others would have had the same outcome."}
      </>
    );
  return (
    <>
      <strong>
        {whole(changed)} of {count(actions, "action")}
      </strong>{" "}
      in {count(runs, "run")} would have had another outcome. {unjudged > 0 && unknown}
    </>
  );
}

export function HistoryTest({ text, name }: Props) {
  const [agent, setAgent] = useState("");
  const trial = useMutation({
    mutationFn: () => send<History>("POST", "drafts/history", { text, name, agent: agent || undefined }, TIMEOUT),
  });
  const { data } = trial;
  return (
    <section className="card stack">
      <h3>On past runs</h3>
      <Field label="The newest 100 runs of" hint="The test covers rules on calls and results, but not budgets.">
        <select
          value={agent}
          onChange={({ target }) => {
            trial.reset();
            setAgent(target.value);
          }}
        >
          <Options of={[["", "any agent"], ...useAgentNames()]} />
        </select>
      </Field>
      <div className="row">
        <ActionButton disabled={trial.isPending} onClick={() => trial.mutate()}>
          {trial.isPending ? "Trying…" : "Try on past runs"}
        </ActionButton>
      </div>
      <ErrorNote error={trial.error} />
      {data && (
        <div className="stack tight" role="status">
          <p>
            <Summary {...data} />
            {!data.complete && " The test stopped early, at its limit of one minute or 50,000 actions."}
          </p>
          {data.reasons.map(({ reason, actions }) => (
            <p key={reason} className="note warn">
              <span>
                <strong>{count(actions, "action")}:</strong> {reason}
              </span>
            </p>
          ))}
          {data.changed > 0 && (
            <ul className="rows changes">
              {data.changes.slice(0, MAX_SHOWN).map(({ id, run, step, name, args, was, now, on, reason }) => (
                <li key={id}>
                  {/* Leaving the page would lose this list. */}
                  <a href={toRun(run, step)} target="_blank" rel="noreferrer">
                    {on && "result of "}
                    <Name of={name} />
                  </a>
                  <span className="grow clip muted">{args !== undefined && <Name of={stringifyJson(args)} />}</span>
                  <span className="figure">
                    {was} → <Verdict of={now} />
                  </span>
                  {reason && <small>{reason}</small>}
                </li>
              ))}
              {data.changed > MAX_SHOWN && <li className="muted">and {whole(data.changed - MAX_SHOWN)} more</li>}
            </ul>
          )}
        </div>
      )}
    </section>
  );
}
