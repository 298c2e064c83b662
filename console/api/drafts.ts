// Edits that are not published yet. The browser keeps them for each person, across pages, reloads and sessions.
import { useContext, useSyncExternalStore } from "react";
import { parseFields } from "../../src/text/fields.js";
import { createListeners } from "./listeners.js";
import { Session } from "./session.js";

const PREFIX = "killcord-draft ";

let drafts: Readonly<Record<string, unknown>> = Object.fromEntries(
  Object.entries(localStorage).flatMap(([key, text]) => (key.startsWith(PREFIX) ? [[key, parseFields(text)]] : [])),
);
const { subscribe, notify } = createListeners();

/** Those that the browser had no room for, and that end with this page. */
const unstored = new Set<string>();
addEventListener("beforeunload", (event) => unstored.size > 0 && event.preventDefault());

function save(key: string, draft: unknown): void {
  drafts = { ...drafts, [key]: draft };
  try {
    if (draft === undefined) localStorage.removeItem(key);
    else localStorage.setItem(key, JSON.stringify(draft));
    unstored.delete(key);
  } catch {
    unstored.add(key);
  }
  notify();
}

/** The signed-in person's drafts of one kind, by their ids. Setting one to `undefined` discards it. */
export function useDrafts<Draft>(kind: "policy" | "assignment") {
  const start = `${PREFIX}${JSON.stringify(useContext(Session)?.name)} ${kind} `;
  const all = Object.entries(useSyncExternalStore(subscribe, () => drafts));
  const own = all.filter(([key, draft]) => key.startsWith(start) && draft !== undefined);
  const byId = new Map(own.map(([key, draft]) => [key.slice(start.length), draft as Draft]));
  return [byId, (id: string, draft: Draft | undefined) => save(start + id, draft)] as const;
}
