// The calls of a run that changed something outside it, which no rollback takes back.
import type { Effect } from "../../src/ledger/entities.js";
import { ledger } from "../api/client.js";
import { useLedger } from "../api/queries.js";
import { Badge, type BadgeStyle } from "../parts/badge.js";
import { ConfirmButton } from "../parts/buttons.js";
import { moment } from "../parts/format.js";
import { Reason } from "../parts/reason.js";
import { Name } from "../parts/value.js";

const MAX_EFFECTS = 100;

const STATES: Readonly<Record<Effect["state"], readonly [string, BadgeStyle]>> = {
  running: ["running", ["live", "live"]],
  done: ["done", ["plain", "done"]],
  unknown: ["outcome unknown", ["warn", "warn"]],
  "not-run": ["did not run", ["plain", "idle"]],
};

function Resolve({ effect: { id, tool }, ran }: { effect: Effect; ran: boolean }) {
  return (
    <ConfirmButton
      label={ran ? "It ran…" : "It did not run…"}
      className="small"
      question={`Record that ${tool} ${ran ? "ran" : "did not run"}?`}
      verb="Record"
      act={({ reason }) => ledger("resolve", { id, ran, reason })}
    >
      <p>{ran ? "killcord will not run the same call again." : "The agent may then make the same call again."}</p>
      <Reason />
    </ConfirmButton>
  );
}

export function Effects({ run }: { run: string }) {
  const listing = { target: `run:${run}`, limit: MAX_EFFECTS } as const;
  const unknown = useLedger("effects", { ...listing, state: "unknown" }, { every: 5000 }).data ?? [];
  const newest = useLedger("effects", listing, { every: 5000 }).data ?? [];
  const effects = [...unknown, ...newest.filter(({ id }) => !unknown.some((effect) => effect.id === id))];
  if (effects.length === 0) return null;
  return (
    <section className="stack tight">
      <h3>Side effects</h3>
      <p className="muted">
        A rollback does not undo these calls. {newest.length === MAX_EFFECTS && `The newest ${MAX_EFFECTS} are shown.`}
      </p>
      <ul className="rows runs">
        {effects.map((effect) => (
          <li key={effect.id}>
            <Badge look={STATES[effect.state][1]}>{STATES[effect.state][0]}</Badge>
            <span className="grow">
              <Name of={effect.tool} /> <span className="muted">{moment(effect.at)}</span>
            </span>
            {effect.state === "unknown" && (
              <div className="row">
                <Resolve effect={effect} ran />
                <Resolve effect={effect} ran={false} />
              </div>
            )}
          </li>
        ))}
      </ul>
    </section>
  );
}
