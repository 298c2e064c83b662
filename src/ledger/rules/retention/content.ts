// The three places where content is stored. None is part of a chain.
import { all } from "../transaction.js";
import type { Stage } from "./stage.js";

/** Fewer than other rows, because each can be large. */
const AT_ONCE = 200;

const emptying = (sql: string, values = (_: number, before: number) => [before]): Stage =>
  function* (tx, before, from) {
    const { length } = yield* all(`${sql} RETURNING 1`, ...values(tx.now, before));
    return { contents: length, more: length === AT_ONCE ? from : undefined };
  };

export const captured = emptying(
  `DELETE FROM contents WHERE (run, id) IN (SELECT run, id FROM contents WHERE at < ? ORDER BY at LIMIT ${AT_ONCE})`,
);

/** A repeat is still not run. It is told that the result was not kept. */
export const results = emptying(
  `UPDATE effects SET result = NULL
   WHERE n IN (SELECT n FROM effects WHERE result IS NOT NULL AND at < ? ORDER BY at LIMIT ${AT_ONCE})`,
);

/** A reviewer must still see what waits for a decision. */
export const reviewed = emptying(
  `UPDATE reviews SET content = 'null', recall = NULL, edited = CASE WHEN edited IS NULL THEN NULL ELSE 'null' END WHERE n IN (
     SELECT n FROM reviews WHERE content <> 'null' AND at < ? AND (state NOT IN ('pending', 'approved') OR expires <= ?)
     ORDER BY at LIMIT ${AT_ONCE})`,
  (now, before) => [before, now],
);
