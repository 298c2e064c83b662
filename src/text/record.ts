/** Whether a parsed JSON value is an object. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export const fieldsOf = (value: unknown): Record<string, unknown> => (isRecord(value) ? value : {});

/**
 * `{ ...base, ...more }`, for the path of an action. When a spread comes first and a field is added to it, Node 20 gives
 * each result a hidden class of its own, and all the code that reads it slows down.
 */
export function withFields<Base extends object, const More extends object>(
  base: Base,
  more: More,
): Omit<Base, keyof More> & More {
  return Object.assign({}, base, more);
}
