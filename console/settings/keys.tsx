import { useContext } from "react";
import type { Key } from "../../src/ledger/keys.js";
import { at, change } from "../api/client.js";
import { useGet } from "../api/queries.js";
import { Session, useHasRole } from "../api/session.js";
import type { Page } from "../api/shapes.js";
import { Badge } from "../parts/badge.js";
import { ConfirmButton } from "../parts/buttons.js";
import { typedDuration } from "../parts/duration.js";
import { Empty } from "../parts/empty.js";
import { Loaded } from "../parts/error-note.js";
import { Field, Options } from "../parts/field.js";
import { count } from "../parts/format.js";
import { Reason } from "../parts/reason.js";
import { Table } from "../parts/table.js";
import { Ago, Left } from "../parts/time.js";
import { showSecret } from "./secrets.js";

const ROLES =
  "A viewer can only read. An operator can also stop, reset, approve and publish. An admin can also manage keys.";

async function addKey({ name = "", role = "agent", ...typed }: Readonly<Record<string, string>>): Promise<void> {
  const expires = typedDuration(typed.expires);
  if (name.trim() === "") throw new Error("Type a name. It cannot be blank.");
  if (expires === 0) throw new Error("The expiry must be above 0, such as 90d. Leave it empty for no expiry.");
  showSecret(await change("keys", { name: name.trim(), role, expires, note: typed.note?.trim() || undefined }));
}

function KeyRow({ entry, all }: { entry: Key; all: readonly Key[] }) {
  const { id, name, role, state, note, by, expires, replacedBy } = entry;
  const own = useContext(Session)?.id === id;
  const noun = role === "agent" ? "key" : "token";
  const others = all.filter((each) => each !== entry && each.name === name && each.state === "active").length;
  const button = { needs: "admin", className: "small", hidden: state !== "active" } as const;
  return (
    <tr>
      <th scope="row">{name}</th>
      <td>{role}</td>
      <td>
        <code>{id}</code> {note && <small>{note}</small>}
      </td>
      <td>
        <Badge look={state === "active" ? ["live", "done"] : ["plain", "cross"]}>{state}</Badge>{" "}
        {state === "active" && expires !== undefined && <Left until={expires} />}
        {replacedBy && <small>replaced by {replacedBy}</small>}
      </td>
      <td className="muted">
        by {by}, <Ago at={entry.at} />
      </td>
      <td>
        <div className="row">
          <ConfirmButton
            {...{ ...button, label: "Rotate…", verb: "Rotate", question: `Replace this ${noun} of ${name}?` }}
            act={async ({ grace }) => showSecret(await change(at`keys/${id}/rotate`, { grace: typedDuration(grace) }))}
          >
            {own && <p>You signed in with this token. You stay signed in here, and its other sessions end with it.</p>}
            {role === "agent" && <p>This aborts no call in progress. If the old key has leaked, revoke it too.</p>}
            <Field label={`The old ${noun} works for`} hint="Such as 1h. Leave it empty to end it now.">
              <input name="grace" defaultValue="1h" />
            </Field>
          </ConfirmButton>
          <ConfirmButton
            {...{ ...button, label: "Revoke…", verb: "Revoke", question: `Revoke this ${noun} of ${name}?` }}
            // An agent's run can still have a call in progress under a key that has expired.
            hidden={role === "agent" ? state === "revoked" : button.hidden}
            act={({ reason }) => change(at`keys/${id}/revoke`, { reason })}
          >
            <p>
              The server refuses <code>{id}</code> from now on, and you cannot undo this.{" "}
              {others > 0 ? `${name} keeps ${count(others, `other ${noun}`)}.` : `${name} has no other ${noun}.`}
            </p>
            {role === "agent" && <p>killcord stops the runs that use this key, and aborts their calls in progress.</p>}
            {own && <p>You signed in with this token, so your own session ends.</p>}
            <Reason />
          </ConfirmButton>
        </div>
      </td>
    </tr>
  );
}

export function Keys({ of }: { of: "agents" | "operators" }) {
  const agents = of === "agents";
  const may = useHasRole("admin");
  const keys = useGet<Page<Key>>("keys", { limit: 10_000 }, { enabled: may, every: 15_000 });
  if (!may) return <Empty title="Only an admin sees keys">{ROLES}</Empty>;
  return (
    <section className="stack">
      <div className="row between">
        <p className="muted">
          {agents ? "A key lets one agent use this server. An agent can have several, and you can revoke each." : ROLES}
        </p>
        <ConfirmButton
          {...{ needs: "admin", className: "primary", verb: "Add", act: addKey }}
          label={agents ? "Add an agent…" : "Add an operator…"}
          question={agents ? "Add an agent, or another key for one" : "Add an operator"}
        >
          <Field
            label="Name"
            hint={agents ? "Use the agent's name from its policy." : "The audit log shows this name."}
          >
            <input name="name" required maxLength={512} autoComplete="off" />
          </Field>
          {!agents && (
            <Field label="Role">
              <select name="role">
                <Options of={["viewer", "operator", "admin"]} />
              </select>
            </Field>
          )}
          <Field label="Note" hint="Optional. For example, where it is used: eu-west.">
            <input name="note" maxLength={512} autoComplete="off" />
          </Field>
          <Field label="Expires in" hint="Such as 90d. Leave it empty for no expiry.">
            <input name="expires" autoComplete="off" />
          </Field>
        </ConfirmButton>
      </div>
      <Loaded query={keys}>
        {({ items }) => {
          const shown = items.filter(({ role }) => (role === "agent") === agents);
          if (shown.length === 0) return <Empty title={agents ? "No agent has a key" : "No operator has a token"} />;
          return (
            <Table columns={["Name", "Role", "Id", "State", "Created", "Actions"]}>
              {shown.map((entry) => (
                <KeyRow key={entry.id} entry={entry} all={shown} />
              ))}
            </Table>
          );
        }}
      </Loaded>
    </section>
  );
}
