import type { Route } from "./route.js";
import ledger from "./routes/ledger.js";
import service from "./routes/service.js";
import streams from "./routes/streams.js";

/** Every route of the API. */
export const ROUTES: readonly Route[] = [
  // One line for each file in routes/.
  ...ledger,
  ...service,
  ...streams,
];
