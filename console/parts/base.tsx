import { useState } from "react";

/**
 * For a dialog: sends as `base` the value that it opened on, so that the server refuses to undo someone else's change.
 * Once `now` differs, it shows `news`, and lets the person go ahead all the same.
 */
export function Base({ now, news }: { now: string; news: string }) {
  const [opened] = useState(now);
  const [accepted, accept] = useState(now);
  return (
    <>
      <input type="hidden" name="base" value={accepted} />
      {now !== opened && (
        <div className="note warn" role="alert">
          <span>{news}</span>
          <label className="check">
            <input
              type="checkbox"
              checked={accepted === now}
              onChange={({ target }) => accept(target.checked ? now : opened)}
            />
            Replace that change
          </label>
        </div>
      )}
    </>
  );
}
