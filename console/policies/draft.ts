// Keeps a form and its YAML in step. The text is the truth, and a form changes only the keys that it owns.
import { Document, isMap, parseDocument } from "yaml";
import { isRecord } from "../../src/text/record.js";
import { type Entry, TEMPLATES, type Template, type Values } from "./templates.js";

const LAYOUT = { lineWidth: 0 };

export interface Form {
  readonly template: Template;
  /** Its place in the template's list. */
  readonly index: number;
  readonly values: Values;
}

const canonical = (value: unknown): string | undefined =>
  JSON.stringify(value, (_, part) => (isRecord(part) ? Object.fromEntries(Object.entries(part).sort()) : part));

function valuesOf(template: Template, entry: Entry): Values | undefined {
  try {
    const values = template.read(entry) as Values | undefined;
    const written = values && Object.entries(template.write(values));
    return written?.every(([key, value]) => canonical(value) === canonical(entry[key])) ? values : undefined;
  } catch {
    // What looked like a quoted text was not one.
    return undefined;
  }
}

function dataOf(text: string): unknown {
  try {
    const document = parseDocument(text);
    return document.errors.length === 0 ? document.toJS() : undefined;
  } catch {
    return undefined;
  }
}

/** A form for each rule and budget that one can show exactly. `preferred` is tried first. */
export function formsIn(text: string, preferred?: Template): Form[] {
  const data = dataOf(text);
  const templates = [...(preferred ? [preferred] : []), ...Object.values(TEMPLATES)];
  return (["rules", "budgets"] as const).flatMap((list) => {
    const entries: unknown = isRecord(data) && data[list];
    return (Array.isArray(entries) ? entries : []).flatMap((entry, index) => {
      for (const template of isRecord(entry) ? templates : []) {
        const values = template.list === list && valuesOf(template, entry);
        if (values) return { template, index, values };
      }
      return [];
    });
  });
}

export const firstText = ({ list, write, first }: Template): string =>
  new Document({ version: 1, [list]: [write(first)] }).toString(LAYOUT);

/** `text` with the form's values in its entry. Comments, other entries and other keys stay. */
export function withForm(text: string, { template, index, values }: Form): string {
  const document = parseDocument(text);
  const entry = document.getIn([template.list, index]);
  if (!isMap(entry)) return text;
  const had = entry.toJS(document) as Entry;
  const written = template.write(values);
  for (const [key, value] of Object.entries(written)) {
    if (value === undefined) entry.delete(key);
    else if (canonical(value) !== canonical(had[key]))
      entry.set(key, typeof value === "object" ? document.createNode(value, { flow: Array.isArray(value) }) : value);
  }
  // A verdict or a measure that has been swapped for another still comes first.
  const lead = Object.keys(written).find((key) => written[key] !== undefined);
  if (lead !== undefined && !(lead in had))
    entry.items.sort((a, b) => Number(String(b.key) === lead) - Number(String(a.key) === lead));
  return document.toString(LAYOUT);
}
