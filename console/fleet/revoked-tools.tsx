// The tools that were taken away from an agent, and the dialogs that take one away or give it back.
import type { Grant } from "../../src/ledger/entities.js";
import { ledger } from "../api/client.js";
import { Badge } from "../parts/badge.js";
import { ConfirmButton } from "../parts/buttons.js";
import { Field } from "../parts/field.js";
import { Reason } from "../parts/reason.js";
import { labelTarget } from "./label-latches.js";

async function revoke(agent: string, { tool = "", key = "", value = "", reason }: Readonly<Record<string, string>>) {
  if (tool.trim() === "") throw new Error("Type a tool's name. It cannot be blank.");
  const target = `${key}${value}`.trim() === "" ? undefined : labelTarget(key, value);
  return ledger("revoke", { agent, target, tools: [tool.trim()], reason });
}

export function RevokedTools({ name, grants }: { name: string; grants: readonly Grant[] }) {
  return (
    <section className="stack tight">
      <div className="row between">
        <h3>Revoked or expired tools</h3>
        <ConfirmButton
          label="Revoke…"
          question={`Take a tool away from ${name}`}
          verb="Revoke"
          act={(answers) => revoke(name, answers)}
        >
          <Field label="Tool" hint="The name of a tool or a model. It can contain *.">
            <input name="tool" required maxLength={256} autoComplete="off" />
          </Field>
          <Field label="Label (optional)" hint="For example: customer. Only the runs with this label lose the tool.">
            <input name="key" maxLength={200} autoComplete="off" />
          </Field>
          <Field label="Value (optional)" hint="For example: acme. It must match exactly.">
            <input name="value" maxLength={512} autoComplete="off" />
          </Field>
          <Reason />
        </ConfirmButton>
      </div>
      {grants.length === 0 ? (
        <p className="muted">None.</p>
      ) : (
        <ul className="rows">
          {grants.map(({ agent, target, tool, state, reason }) => (
            <li key={`${target} ${agent} ${tool}`}>
              <Badge look={["warn", "refused"]}>{state}</Badge>
              <div className="grow">
                <code>{tool}</code> {target && <span className="muted">for {target}</span>}
                <p>{reason}</p>
              </div>
              <ConfirmButton
                label="Grant…"
                question={`Give ${tool} back to ${target ?? agent}?`}
                verb="Grant"
                act={({ reason }) => ledger("grant", { agent: agent || undefined, target, tools: [tool], reason })}
              >
                <Reason />
              </ConfirmButton>
            </li>
          ))}
        </ul>
      )}
    </section>
  );
}
