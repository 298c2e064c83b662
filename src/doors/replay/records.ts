// Cuts a stream of JSON into its top-level objects. That one rule reads a single run, an array of runs and JSON Lines.

import { InputError } from "../../errors.js";
import { parseJson } from "../../text/json.js";
import { jsonLimitExceeded } from "../../text/json-limits.js";
import { printable } from "../../text/printable.js";

export interface RawRecord {
  /** The line on which it starts. */
  readonly line: number;
  readonly value: Readonly<Record<string, unknown>>;
}

export const LARGEST_RECORD = 128 * 1024 * 1024;

const BETWEEN = /[^ \t\r,\ufeff]/g;
const INSIDE = /["{}\n]/g;
const IN_STRING = /["\\\n]/g;

/** `place` names the file. A fault is an `InputError` with its line, thrown after the records before it. */
export async function* recordsIn(chunks: AsyncIterable<string>, place: string): AsyncGenerator<RawRecord> {
  let [line, began, depth, size] = [1, 1, 0, 0];
  let [quoted, escaped, listed] = [false, false, false];
  let parts: string[] = [];
  const fault = (at: number, what: string) => new InputError(`${place}:${at}: ${what}`);
  const unclosed = () => fault(began, "this record is cut short, or lacks a closing quote or brace. Fix or remove it.");

  function parse(text: string): RawRecord {
    const excess = jsonLimitExceeded(text);
    if (excess) throw fault(began, `this record ${excess}. Remove it.`);
    try {
      return { line: began, value: parseJson(text) as RawRecord["value"] };
    } catch (error) {
      // The parser's own message quotes the text, which may hold a secret.
      const position = Number(/at position (\d+)/.exec(String(error))?.[1] ?? 0);
      const lines = text.slice(0, position).split("\n");
      const column = position > 0 ? ` near column ${(lines.at(-1)?.length ?? 0) + 1}` : "";
      throw fault(began + lines.length - 1, `this record is not valid JSON${column}. Fix or remove it.`);
    }
  }

  for await (const chunk of chunks) {
    let [at, from] = [0, 0];
    while (at < chunk.length) {
      if (escaped) {
        escaped = false;
        at++;
        continue;
      }
      const marks = quoted ? IN_STRING : depth > 0 ? INSIDE : BETWEEN;
      marks.lastIndex = at;
      if (!marks.test(chunk)) break;
      at = marks.lastIndex;
      const mark = chunk.charAt(at - 1);
      if (mark === "\n") {
        if (quoted) throw unclosed();
        line++;
      } else if (mark === "{") {
        if (depth++ === 0) [from, began] = [at - 1, line];
      } else if (depth === 0) {
        if (mark !== (listed ? "]" : "[")) {
          throw fault(
            line,
            `found "${printable(mark)}" where a run should start. A run is {"id": …, "messages": […]}.`,
          );
        }
        listed = !listed;
      } else if (mark === "\\") escaped = true;
      else if (mark === '"') quoted = !quoted;
      else if (--depth === 0) {
        yield parse(parts.join("") + chunk.slice(from, at));
        [parts, size] = [[], 0];
      }
    }
    if (depth === 0) continue;
    parts.push(chunk.slice(from));
    size += chunk.length - from;
    if (size > LARGEST_RECORD) throw fault(began, "this record passes 128 MB, or lacks a closing brace.");
  }
  if (depth > 0) throw unclosed();
  if (listed) throw fault(line, 'the array of runs is cut short: its "]" is missing.');
}
