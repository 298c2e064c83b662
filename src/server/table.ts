import type { Route } from "./route.js";
import activity from "./routes/activity.js";
import decisions from "./routes/decisions.js";
import drafts from "./routes/drafts.js";
import fleet from "./routes/fleet.js";
import gate from "./routes/gate.js";
import keys from "./routes/keys.js";
import ledger from "./routes/ledger.js";
import runs from "./routes/runs.js";
import service from "./routes/service.js";
import session from "./routes/session.js";
import snapshots from "./routes/snapshots.js";
import streams from "./routes/streams.js";
import supervision from "./routes/supervision.js";
import traces from "./routes/traces.js";

/** Every route of the API. */
export const ROUTES: readonly Route[] = [
  // One line for each file in routes/.
  ...activity,
  ...decisions,
  ...fleet,
  ...keys,
  ...drafts,
  ...gate,
  ...ledger,
  ...runs,
  ...session,
  ...service,
  ...snapshots,
  ...streams,
  ...supervision,
  ...traces,
];
