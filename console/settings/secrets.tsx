// A new key's secret cannot be read again, so it stays above every page until it is dismissed.
import { useContext, useSyncExternalStore } from "react";
import type { IssuedKey } from "../../src/ledger/keys.js";
import { createListeners } from "../api/listeners.js";
import { Session } from "../api/session.js";
import { Command } from "../parts/command.js";

let shown: readonly IssuedKey[] = [];
const { subscribe, notify } = createListeners();

function replace(id: string, ...issued: IssuedKey[]): void {
  shown = [...issued, ...shown.filter((each) => each.id !== id)];
  notify();
}

export const showSecret = (issued: IssuedKey): void => replace(issued.id, issued);

addEventListener("beforeunload", (event) => shown.length > 0 && event.preventDefault());

export function Secrets() {
  const holder = useContext(Session);
  const own = useSyncExternalStore(subscribe, () => shown).filter(({ by }) => by === holder?.name);
  if (own.length === 0) return null;
  return (
    <section className="banner ask" aria-label="New secrets">
      <div className="grow stack">
        {own.map(({ id, name, role, key }) => (
          <div key={id} className="stack tight" role="status">
            <div className="row between">
              <strong className="grow">
                Copy the new {role === "agent" ? "key" : "token"} of {name} (id {id}). It is shown only this once.
              </strong>
              <button type="button" className="small" onClick={() => replace(id)}>
                Dismiss
              </button>
            </div>
            <Command text={role === "agent" ? `export KILLCORD_URL=${location.origin} KILLCORD_KEY=${key}` : key} />
          </div>
        ))}
      </div>
    </section>
  );
}
