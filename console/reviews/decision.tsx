import { useRef, useState } from "react";
import type { Review } from "../../src/ledger/entities.js";
import { parseJson, stringifyJson } from "../../src/text/json.js";
import { ledger } from "../api/client.js";
import { useAct } from "../api/queries.js";
import { useHasRole } from "../api/session.js";
import { ActionButton } from "../parts/buttons.js";
import { ErrorNote } from "../parts/error-note.js";
import { Field } from "../parts/field.js";
import { isMidWord, useKeys } from "../parts/keys.js";
import { Name } from "../parts/value.js";
import { changesIn } from "./arguments.js";

export function Changes({ from, to }: { from: unknown; to: unknown }) {
  const changes = changesIn(from, to);
  if (changes.length === 0) return <p className="muted">You have not changed anything.</p>;
  return (
    <ul aria-label="Changes">
      {changes.map((change) => (
        <li key={change}>
          <Name of={change} />
        </li>
      ))}
    </ul>
  );
}

function parseEdit(text: string | undefined): { args?: unknown; mistake?: string } {
  try {
    return text === undefined ? {} : { args: parseJson(text) };
  } catch (error) {
    return { mistake: `The arguments are not valid JSON: ${(error as Error).message}` };
  }
}

/** The page stays on the review afterwards, so that a second key press cannot decide one that nobody has read. */
export function Decision({ review }: { review: Review }) {
  const { id, state } = review;
  const [edit, setEdit] = useState<string>();
  const { args, mistake } = parseEdit(edit);
  const editable = !review.on && (review.scope === "tool" || review.scope === "mcp");
  const [note, setNote] = useState("");
  const input = useRef<HTMLInputElement>(null);
  const may = useHasRole("operator");
  const act = useAct((approve: boolean) =>
    ledger("decide", { id, approve, reason: note.trim() || undefined, args: approve ? args : undefined }),
  );
  const open = may && state === "pending" && !act.isPending && !act.isSuccess;
  const decide = (approve: boolean) => open && !(approve && mistake) && act.mutate(approve);
  useKeys({
    a(event) {
      if (isMidWord(event)) return;
      // The note follows the arguments, so while it is below the screen some of them may be too.
      const below = (input.current?.getBoundingClientRect().top ?? 0) > innerHeight;
      if (below) input.current?.closest(".detail")?.scrollBy(0, innerHeight / 2);
      else decide(true);
    },
    r: (event) => isMidWord(event) || decide(false),
    n: () => input.current?.focus(),
  });
  return (
    <>
      {state === "pending" && (
        <div className="decision">
          {edit !== undefined && (
            <>
              <Field
                label="Edited arguments"
                hint="killcord checks the new arguments against the rules, and tells the model about your edit."
              >
                <textarea
                  // biome-ignore lint/a11y/noAutofocus: the user has just asked for this field.
                  autoFocus
                  value={edit}
                  rows={Math.min(20, edit.split("\n").length + 1)}
                  spellCheck={false}
                  aria-invalid={mistake !== undefined}
                  onChange={(event) => {
                    setEdit(event.target.value);
                    if (act.isError) act.reset();
                  }}
                />
              </Field>
              {mistake ? <p role="status">{mistake}</p> : <Changes from={review.args} to={args} />}
            </>
          )}
          <Field label="Note" hint="Optional. The model reads the note of a rejection.">
            <input
              ref={input}
              value={note}
              maxLength={2000}
              disabled={!may}
              onChange={(event) => setNote(event.target.value)}
              onKeyDown={({ key, currentTarget, nativeEvent }) =>
                key === "Escape" && !nativeEvent.isComposing && currentTarget.blur()
              }
            />
          </Field>
          <div className="row">
            <ActionButton
              className="primary"
              aria-keyshortcuts="A"
              disabled={!open || mistake !== undefined}
              onClick={() => decide(true)}
            >
              {edit === undefined ? "Approve" : "Approve edited call"}
            </ActionButton>
            <ActionButton aria-keyshortcuts="R" disabled={!open} onClick={() => decide(false)}>
              Reject
            </ActionButton>
            {editable && (
              <ActionButton
                disabled={!open}
                onClick={() => setEdit(edit === undefined ? stringifyJson(review.args, undefined, 2) : undefined)}
              >
                {edit === undefined ? "Edit arguments" : "Discard edit"}
              </ActionButton>
            )}
            <small className="keys">
              <kbd>A</kbd> approve <kbd>R</kbd> reject <kbd>N</kbd> note <kbd>Esc</kbd> leave the note <kbd>J</kbd> next
            </small>
          </div>
        </div>
      )}
      <ErrorNote error={act.error} />
    </>
  );
}
