import { fieldOf } from "./cel/values.js";

/** What goes into each kind of step, and what comes out, as `capture` names them. */
export const FIELDS = {
  tool: ["args", "result"],
  model: ["prompt", "reply"],
  node: ["state", "update"],
} as const;

export type Field = (typeof FIELDS)[keyof typeof FIELDS][number];

/** The names of what goes into a step of this scope, or a span of this kind, and of what comes out. */
export const captureFieldsOf = (kind: string) =>
  FIELDS[kind === "model" ? "model" : kind === "node" || kind === "chain" ? "node" : "tool"];

export const LARGEST_CAPTURE = 65_536;

export interface CaptureSettings {
  /** Each is a field or a path into one, such as `args.order_id`. With none, capture is off. */
  readonly fields: readonly string[];
  /** The most that is kept of one field, as JSON. */
  readonly bytes: number;
}

const isObject = (value: unknown): value is object => typeof value === "object" && value !== null;

/** The parts of `value` at `paths`, in its own shape. A path goes through a list to each of its items. */
function picked(value: unknown, paths: readonly (readonly string[])[]): unknown {
  if (paths.some((path) => path.length === 0)) return value;
  if (Array.isArray(value)) return value.map((item) => (Array.isArray(item) ? null : (picked(item, paths) ?? null)));
  if (!isObject(value)) return undefined;
  const entries = [...new Set(paths.map(([key = ""]) => key))].flatMap((key) => {
    const rests = paths.filter((path) => path[0] === key).map((path) => path.slice(1));
    const part = picked(fieldOf(value, key), rests);
    return part === undefined ? [] : [[key, part] as const];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

interface Picker {
  pick(value: unknown): unknown;
  /** The paths that it keeps, unless it keeps the whole value. */
  readonly only?: { readonly fields: readonly string[] };
}

/** For each field that is captured at all, how to take the captured part of its value. */
export function picker(fields: readonly string[]): Map<string, Picker> {
  const paths = fields.map((field) => field.split("."));
  return new Map(
    paths.map(([field = ""]) => {
      const rests = paths.filter((path) => path[0] === field).map((path) => path.slice(1));
      const only = rests.every((rest) => rest.length > 0) ? { fields: rests.map((rest) => rest.join(".")) } : undefined;
      return [field, { pick: (value) => picked(value, rests), only }];
    }),
  );
}
