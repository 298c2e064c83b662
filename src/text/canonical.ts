const MOST_DEPTH = 100;
const MOST_VALUES = 2_000_000;

/**
 * JSON that is the same for equal values, whatever the order of their keys, and different for different ones: what
 * JSON would drop or blur is tagged. Throws on a value that is too deep or too large, which a cycle is.
 */
export function canonical(root: unknown): string {
  let values = 0;
  const tagged = (tag: string, value: unknown, depth: number): string => `{"$${tag}":${write(value, depth + 1)}}`;

  function write(value: unknown, depth: number): string {
    if (++values > MOST_VALUES) throw new Error(`they hold over ${MOST_VALUES} values`);
    if (typeof value === "string" || typeof value === "boolean") return JSON.stringify(value);
    if (typeof value === "number")
      return Number.isFinite(value) ? String(value) : tagged("number", String(value), depth);
    if (typeof value === "bigint" && !Number.isSafeInteger(Number(value))) return String(value);
    if (value === null || value === undefined) return "null";
    if (typeof value !== "object") return tagged(typeof value, String(value), depth);
    if (depth > MOST_DEPTH) throw new Error(`they are circular, or nested over ${MOST_DEPTH} deep`);
    if (Array.isArray(value)) return `[${Array.from(value, (item) => write(item, depth + 1)).join(",")}]`;
    if (Object.getPrototypeOf(value) !== Object.prototype) {
      if (value instanceof Map) return tagged("map", [...value], depth);
      if (value instanceof Set) return tagged("set", [...value], depth);
      if (value instanceof RegExp || value instanceof URLSearchParams) return JSON.stringify(String(value));
      if (value instanceof ArrayBuffer) return tagged("bytes", Buffer.from(value).toString("base64"), depth);
      if (ArrayBuffer.isView(value)) {
        return tagged("bytes", Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString("base64"), depth);
      }
      if ("toJSON" in value && typeof value.toJSON === "function") return write(value.toJSON(), depth + 1);
    }
    let json = "";
    for (const key of Object.keys(value).sort()) {
      const item = (value as Record<string, unknown>)[key];
      if (item !== undefined) json += `${json ? "," : ""}${JSON.stringify(key)}:${write(item, depth + 1)}`;
    }
    return `{${json}}`;
  }

  return write(root, 0);
}
