// What can be told of a call from its name and arguments. Every guess here decides only which threshold applies.
import { memoizeByName } from "../text/memoize.js";
import { VOLATILE_KEY } from "./mask.js";
import { wordsOf } from "./similarity.js";

/** `sleep` only lets time pass, and `poll` sleeps before it looks. */
export type Purpose = "send" | "write" | "read" | "think" | "sleep" | "poll" | "unknown";

const verbs = (list: string) => new Set(list.split(" "));
const SENDS = verbs("send post notify reply publish comment create message email");
const WRITES = verbs("write edit editor patch replace insert append add update set put save delete remove move mark");
const READS = verbs("search find grep glob lookup query get read list fetch retrieve view show describe check");

const THINKING_TOOL = /^(?:think|reflect|scratchpad)(?:_tool)?$/i;
const SLEEPING_TOOL = /^(?:\w+_)?(?:sleep|wait|delay)$/i;
/** Coding agents' tools for waiting on a command or a sub-agent that is still at work. */
const WATCHING_TOOL = /(?:^|__)(?:TaskOutput|BashOutput|read_background_output|wait_agent)$/;
const HANDOVER_TOOL = /^(?:transfer_?(?:back_?)?to|hand_?(?:off|over))/i;
const DELEGATING_TOOL = /^(?:delegate|(?:re)?assign_?task)/i;
const SEARCH_KEY = /^(?:q|query|queries|search\w*|key_?words?|terms?|pattern|question)$/i;

const SEARCH_COMMAND =
  /\b(?:grep|rg|ag|ack)(?: +-[\w=*.-]+(?: \d+)?){0,8} +("[^"]*"|'[^']*'|\S+)|\bfind .{0,300}?-i?name +(\S+)/;
const SLEEPING_COMMAND = /^sleep [\d.]+[smh]?$/;
const POLLING_COMMAND = /(?:^|[;&\n] ?)sleep (\d[\d.]*)([smh]?)/;
/** Codex waits for a command by typing nothing into it, as a tool or from a script. */
const SCRIPTED_STDIN = /\btools\.write_stdin\(/;
const SCRIPTED_KEYS = /\bchars["']?\s*:\s*(?!\s|""|''|``)/;
export const READING_COMMAND = /^(?:cd \S+ && )?(?:select|show|desc|describe|grep|rg|find|ls|cat|head|tail|which)\s/i;
export const WRITING_COMMAND =
  /\s>>? ?(?!\/dev\/)[\w./~-]{0,200}[./][a-z]|\b(?:sed|perl)(?: -\w{1,3}){0,3} (?:-\w{0,3}i|--in-place)|\btee\s|<<-? ?['"]?[A-Z]{2}|\.write\w{0,8}\(|\bgit apply\b|\*\*\* Begin Patch|^(?:insert into|update \S+ set|delete from)\s/i;

/** Whether the tool passes the turn, or only a task, to another agent. */
export function handoverKind(tool: string): "handover" | "delegation" | undefined {
  if (HANDOVER_TOOL.test(tool)) return "handover";
  return DELEGATING_TOOL.test(tool) ? "delegation" : undefined;
}

/** A value in the arguments, under the name of its field. */
export type Field = readonly [key: string, value: string];

function entriesOf(value: object, most: number): [name: string | undefined, inner: unknown][] {
  if (Array.isArray(value)) return Array.from(value.slice(0, most), (inner) => [undefined, inner]);
  try {
    return Object.entries(value).slice(0, most);
  } catch {
    return [];
  }
}

/** The first 200 values, each cut to 2,000 characters, without those that are new on every try unless they are all. */
export function fieldsOf(args: unknown): Field[] {
  const fields: Field[] = [];
  const queue: [string, unknown][] = [["", args]];
  for (const [key, value] of queue) {
    if (typeof value !== "object" || value === null) fields.push([key, String(value).slice(0, 2000).trim()]);
    else if (!ArrayBuffer.isView(value)) {
      for (const [name, inner] of entriesOf(value, 200 - queue.length)) queue.push([name ?? key, inner]);
    }
  }
  const lasting = fields.filter(([key]) => !VOLATILE_KEY.test(key));
  return lasting.length > 0 ? lasting : fields;
}

/** The same few names come with every call. */
export const wordsOfTool = memoizeByName((tool) => [...wordsOf(tool.replace(/(?<=[a-z])(?=[A-Z])/g, " "))]);

/** Whether the tool's name says that it writes. */
export const isWriter = (tool: string): boolean => wordsOfTool(tool).some((word) => WRITES.has(word));

export const sleepsByName = (tool: string): boolean => SLEEPING_TOOL.test(tool);

export function purposeOf(tool: string, fields: readonly Field[]): Purpose {
  const has = (command: RegExp) => fields.some(([, value]) => command.test(value));
  if ((sleepsByName(tool) && has(/^\d/)) || has(SLEEPING_COMMAND)) return "sleep";
  if (tool === "write_stdin" && !fields.some(([key, value]) => key === "chars" && value)) return "poll";
  if (WATCHING_TOOL.test(tool) || (has(SCRIPTED_STDIN) && !has(SCRIPTED_KEYS))) return "poll";
  if (THINKING_TOOL.test(tool)) return "think";
  const words = wordsOfTool(tool);
  const verb = words.find((word) => SENDS.has(word) || READS.has(word));
  if (verb && SENDS.has(verb)) return "send";
  if (isWriter(tool) || has(WRITING_COMMAND)) return "write";
  if (verb) return "read";
  if (has(POLLING_COMMAND)) return "poll";
  return has(READING_COMMAND) || fields.some(([key]) => SEARCH_KEY.test(key)) ? "read" : "unknown";
}

const SECONDS_IN: Readonly<Record<string, number>> = { ms: 0.001, m: 60, h: 3600 };

/** For how many seconds a call that sleeps or polls says that it waits. */
export function secondsOf(purpose: Purpose, fields: readonly Field[]): number | undefined {
  for (const [key, value] of fields) {
    const [, amount, unit = ""] = POLLING_COMMAND.exec(value) ?? [];
    if (amount) return Number.parseFloat(amount) * (SECONDS_IN[unit] ?? 1);
    if (purpose !== "sleep" || !/^\d[\d.]*$/.test(value)) continue;
    const seconds = Number.parseFloat(value);
    return /^min/i.test(key) ? seconds * 60 : /ms$|milli/i.test(key) || seconds >= 1000 ? seconds / 1000 : seconds;
  }
  return undefined;
}

/** What a search of code looks for. Two that differ in it are different questions. */
export function patternOf(fields: readonly Field[]): string | undefined {
  for (const [key, value] of fields) {
    if (key === "pattern" || key === "regex") return value;
    const found = value.length < 500 && SEARCH_COMMAND.exec(value);
    if (found) return found[1] ?? found[2];
  }
  return undefined;
}

/** The fields that hold a search's words, or all of them. Its options are the same whatever it looks for. */
export function wordedOf(fields: readonly Field[]): readonly Field[] {
  const asked = fields.filter(([key]) => SEARCH_KEY.test(key));
  return asked.length > 0 ? asked : fields;
}

// A path, a file's name, an address, or a code that has digits in it.
export const NAMES_A_THING = /[\w*][/@]\w|^\/\w|\w\.[a-z]{1,4}$|\d\d|[a-z][_-]?\d/i;

/**
 * What a call is about, apart from how it is worded: each value that is one word, and the paths and ids in the rest.
 * Two look-ups with different subjects ask different questions, however alike they are.
 */
export function subjectOf(fields: readonly Field[]): string[] {
  const subject: string[] = [];
  for (const [key, value] of fields) {
    if (!SEARCH_KEY.test(key) && !/\s/.test(value)) subject.push(value);
    else for (const token of value.split(/[\s"'`(),;=]+/)) if (NAMES_A_THING.test(token)) subject.push(token);
  }
  return subject;
}

/** How many words a call has. Working through a list changes a word and keeps their number. */
export function lengthOf(fields: readonly Field[]): number {
  return fields.reduce((sum, [, value]) => sum + value.split(/\s+/).length, 0);
}
