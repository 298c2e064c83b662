import { z } from "zod";

const schemas = new Map();

/**
 * A value that fits a route's input. A field that `names` has a value for is filled with it, even if it is optional,
 * and any other only if it is required.
 */
export function sampleOf(shape, names) {
  if (!schemas.has(shape)) schemas.set(shape, z.toJSONSchema(shape, { io: "input", unrepresentable: "any" }));
  const root = schemas.get(shape);
  function make(schema, field) {
    if (schema.$ref) return make(root.$defs[schema.$ref.split("/").at(-1)], field);
    if (schema.anyOf || schema.oneOf) return make((schema.anyOf ?? schema.oneOf)[0], field);
    if (schema.enum || "const" in schema) return schema.const ?? schema.enum[0];
    if (schema.type === "array") return field in names || schema.minItems ? [make(schema.items, field)] : [];
    if (schema.type === "object" || schema.properties) {
      const fields = Object.entries(schema.properties ?? {});
      const wanted = fields.filter(([name]) => schema.required?.includes(name) || name in names);
      return Object.fromEntries(wanted.map(([name, inner]) => [name, make(inner, name)]));
    }
    if (schema.type === "boolean") return false;
    if (schema.type === "integer" || schema.type === "number")
      return field in names ? 0 : Math.max(1, schema.minimum ?? 1);
    if (field in names) return names[field];
    const fits = (text) => new RegExp(schema.pattern ?? "").test(text) && text.length >= (schema.minLength ?? 0);
    return ["x", "all", "0".repeat(schema.minLength ?? 32), "0".repeat(16)].find(fits) ?? "x";
  }
  return make(root);
}

/** The arguments of `server.request` after `who`, for a route and its input. */
export function requestOf({ method, path }, input) {
  const rest = { ...input };
  const filled = path.replace(/\{(\w+)\}/g, (_, name) => {
    delete rest[name];
    return encodeURIComponent(input[name]);
  });
  return method === "POST" || method === "PUT"
    ? [method, filled, rest]
    : [method, `${filled}?${new URLSearchParams(rest)}`];
}
