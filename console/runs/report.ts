import type { Report } from "../../src/supervisor/report.js";
import { at, send } from "../api/client.js";
import { usePolled } from "../api/queries.js";
import type { RunDetail } from "../api/shapes.js";

/** A report reads all of a run's records, so that of a run that has ended is read again only if its totals change. */
export function useReport({ id, state, tree }: RunDetail, enabled = true) {
  const live = state === "running";
  return usePolled(
    ["report", id, live || [state, tree]],
    (signal) => send<Report>("GET", at`runs/${id}/report`, undefined, { signal }),
    { every: live && 5000, keep: true, enabled },
  );
}
