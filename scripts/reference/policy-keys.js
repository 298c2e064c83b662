import { policySchema } from "../../test/support/internals.js";
import { escaped, page, table } from "./markdown.js";

const INTRODUCTION = `These are all the keys that a \`killcord.yaml\` can hold. The package's \`schema.json\` gives the same to an editor.
To learn the format, start with [Write a policy](../guides/write-a-policy.md).`;

/** The schema and all the forms that its value, or an item of it, can take. */
function formsOf(schema) {
  const inner = [schema.anyOf, schema.oneOf, schema.items, schema.additionalProperties].flat();
  return [schema, ...inner.filter((each) => typeof each === "object").flatMap(formsOf)];
}

const keysOf = (schema) => Object.assign({}, ...formsOf(schema).map((form) => form.properties));

const code = (values) => values.map((value) => `\`${value}\``).join(", ");

function meaningOf(schema) {
  const forms = formsOf(schema);
  // A switch, and a key that also takes a duration or other keys, say so in their descriptions.
  const choices = forms.map((form) => form.enum ?? []).filter((values) => values.every((each) => each.length > 0));
  const words = forms.some((form) => form.pattern?.includes("\\d")) ? [] : [...new Set(choices.flat())];
  const example = forms.find((form) => form.examples)?.examples[0];
  const parts = [words.length > 1 && `Values: ${code(words)}.`, example && `Example: ${code([example])}.`];
  return [escaped(schema.description ?? ""), ...parts.filter(Boolean)].join(" ");
}

export function policyKeys() {
  function sections(path, schema, above = []) {
    const keys = Object.entries(keysOf(schema));
    if (keys.length === 0) return [];
    const heading =
      path.length === 0 ? "## Top level" : `${path.length === 1 ? "##" : "###"} ${code([path.join(".")])}`;
    const rows = keys.map(([key, value]) => [code([key]), meaningOf(value)]);
    if (rows.every((row) => above.includes(row.join()))) {
      return [heading, `These keys mean the same as above: ${rows.map(([key]) => key).join(", ")}.`];
    }
    const inner = keys.flatMap(([key, value]) => sections([...path, key], value, rows.map(String)));
    return [heading, table(["Key", "Meaning"], rows), ...inner];
  }
  return page("# Policy keys", INTRODUCTION, sections([], policySchema()));
}
