// What `called` and `from_user` read: the tools admitted, and the user's words as fingerprints.
import type { RequestSketch } from "../../loops/requests.js";
import { digest } from "../../text/fingerprint.js";
import type { SettleResult } from "../claims.js";
import { type Context, isWrapped, lineageOf } from "./context.js";
import { record } from "./records.js";
import { beginTurn } from "./retries.js";
import { supersede } from "./reviews/closing.js";
import { loadRun, type RunRow, saveRun } from "./run-row.js";
import { answerTo } from "./settle.js";
import { all, execute, placeholders, type Transaction, type Work } from "./transaction.js";
import { storedWindow, watchRequest } from "./windows.js";

/** Older words than these are forgotten, which makes `from_user` false of them. */
const MAX_SAID = 10_000;
/** The characters of tools' names that a run's row carries, to save writing them to `called` again. */
const MAX_NOTED = 400;

export function* calledIn({ place, root }: Context): Work<string[]> {
  const rows = yield* all<{ name: string }>(
    "SELECT name FROM called WHERE place = ? UNION SELECT name FROM called WHERE place = ?",
    place,
    `run:${root}`,
  );
  return rows.map((row) => row.name);
}

export function* noteCalled(run: RunRow, name: string): Work<void> {
  // JSON has no line break of its own, so no name can be taken for a part of another.
  const entry = `\n${JSON.stringify(name)}`;
  if (run.noted.includes(entry)) return;
  run.noted = (run.noted.length < MAX_NOTED ? run.noted : "") + entry;
  const { context } = run;
  const places = [`run:${context.root}`, ...new Set(lineageOf(context).map((member) => member.place))];
  yield* execute(
    `INSERT INTO called (place, name) VALUES ${places.map(() => "(?, ?)").join(", ")} ON CONFLICT DO NOTHING`,
    ...places.flatMap((place) => [place, name]),
  );
}

/**
 * The user's `newest` messages, or those of them that hold `phrase`, newest first. A sub-agent's own prompt never counts
 * as the user's, so it goes by what the runs above it were told.
 */
export function* wordsOf(context: Context, newest = MAX_SAID, phrase = ""): Work<string[]> {
  const places = (context.subagent ? context.ancestors : [context]).map((member) => member.place);
  const rows = yield* all<{ tokens: string }>(
    `SELECT tokens FROM (SELECT n, tokens FROM said WHERE place IN (${placeholders(places)}) ORDER BY n DESC LIMIT ?) AS newest
     WHERE tokens LIKE ? ORDER BY n DESC`,
    ...places,
    Math.min(newest, MAX_SAID),
    `%${phrase}%`,
  );
  return rows.map((row) => row.tokens);
}

export function* findWords(tx: Transaction, { run, phrase }: { run: string; phrase?: string }): Work<string[]> {
  return yield* wordsOf((yield* loadRun(tx, run)).context, MAX_SAID, phrase);
}

export function* hear(
  tx: Transaction,
  request: {
    run: string;
    said: readonly string[];
    fresh: boolean;
    input?: string;
    message?: RequestSketch;
    recordedTime?: number;
    reviewed?: true;
  },
): Work<(SettleResult & { readonly notes?: readonly string[] }) | null> {
  const run = yield* loadRun(tx, request.run);
  const { context } = run;
  if (context.subagent && !isWrapped(context)) return null;
  for (const tokens of context.subagent ? [] : request.said) {
    yield* execute(
      "INSERT INTO said (place, digest, tokens) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
      context.place,
      digest(tokens),
      tokens,
    );
  }
  const { fresh, input, recordedTime } = request;
  const message = request.message && { ...request.message, at: recordedTime };
  const finding = fresh
    ? yield* beginTurn(tx, context, input, message)
    : message && (yield* watchRequest(tx, context, yield* storedWindow(context), message, { starts: false }));
  const notes = fresh && request.reviewed && !context.subagent ? yield* supersede(tx, context) : undefined;
  if (!finding) return notes ? { notes } : null;
  yield* record(tx, run, { kind: "outcome", action: 0, name: "user", status: "ok", finding });
  yield* saveRun(tx, run);
  return { ...(yield* answerTo(tx, context, finding)), notes };
}
