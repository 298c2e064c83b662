// The patterns for credentials, for a Python agent without Node. It runs them before it sends a captured value
// (python/src/killcord/_wire/credentials.py). Python takes only look-behinds of a fixed length.
import type { Detector } from "../../policy/scans/detector.js";
import { PLACEHOLDER, SECRET_CHECKS, SECRETS } from "../../policy/scans/secrets.js";
import { PROGRAM_KEY } from "../capture.js";
import { BY_PROGRAM } from "./lists.js";
import { NAME_PATTERNS } from "./names.js";
import { byForm, byName, TEXT_CHECKS, TEXT_PATTERNS } from "./text.js";

const { raw } = String;
const SPACES = raw`\s\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff`;
const IN_LINE = raw`[^\n\r\u2028\u2029]`;
const TOKEN = /\[(?:\\.|[^\]])*\]|\\k<\w+>|\(\?<(?=\w)|\\?./gs;

/** The source of a pattern of Python's that matches the same texts. */
function translated({ source, ignoreCase, multiline }: RegExp): string {
  const replacements: Record<string, string> = {
    "(?<": "(?P<",
    "[^]": "(?s:.)",
    ".": IN_LINE,
    "\\s": `[${SPACES}]`,
    "\\S": `[^${SPACES}]`,
    "^": multiline ? `(?<!${IN_LINE})` : "^",
    $: multiline ? `(?!${IN_LINE})` : raw`\Z`,
  };
  const inClass = (item: string) => (item === "\\s" ? SPACES : /^[[&|~]/.test(item) ? `\\${item}` : item);
  const body = source.replace(TOKEN, (token) => {
    if (token.startsWith("\\k")) return `(?P=${token.slice(3, -1)})`;
    return replacements[token] ?? (token.startsWith("[") ? `[${token.slice(1).replace(/\\?./g, inClass)}` : token);
  });
  return `(?a${ignoreCase ? "i" : ""})${body}`;
}

const mapped = <T>(table: Readonly<Record<string, T>>, change: (value: T) => unknown) =>
  Object.fromEntries(Object.entries(table).map(([key, value]) => [key, change(value)]));

export function credentialPatterns(): object {
  const checks = Object.entries({ ...SECRET_CHECKS, ...TEXT_CHECKS });
  return {
    patterns: mapped({ ...NAME_PATTERNS, ...TEXT_PATTERNS, PLACEHOLDER, PROGRAM_KEY }, translated),
    secrets: Object.keys(SECRETS),
    forms: mapped<Detector>({ ...SECRETS, byName, byForm }, ({ forms = [] }) =>
      forms.map(({ pattern, accepts }) => [translated(pattern), checks.find(([, check]) => check === accepts)?.[0]]),
    ),
    programs: BY_PROGRAM.map(({ name, flag, value = /^/, until = /(?!)/, attached = false }) => [
      ...[name, flag, value, until].map(translated),
      attached,
    ]),
  };
}
