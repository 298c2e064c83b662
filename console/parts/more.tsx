import { useState } from "react";

const MOST = 10_000;

/** How much of a list to ask for, and the button that asks for more. */
export function useMore(first = 50) {
  const [limit, setLimit] = useState(first);
  const button = (shown: number) => {
    if (shown < limit) return null;
    if (limit === MOST) return <p className="more muted">Only the newest 10,000 are shown.</p>;
    return (
      <button type="button" className="more" onClick={() => setLimit(Math.min(limit * 2, MOST))}>
        Show more
      </button>
    );
  };
  return [limit, button] as const;
}
