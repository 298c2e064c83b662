import { fieldOf } from "./cel/values.js";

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

export function capturer(capture: boolean | readonly string[]): (content: object) => unknown {
  if (capture === false) return () => undefined;
  const paths = (capture === true ? ["args", "result"] : capture).map((field) => field.split("."));
  return (content) => picked(content, paths);
}
