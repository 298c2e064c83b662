// Credentials in a text, known by what stands beside them. It hides more than `secrets()` finds, since a false find
// here refuses nothing. A text may be prose or cut short, so quotes are paired only from a name or a program onwards.
import { anyOf, type Check, leadOf, matching, type Span } from "../../policy/scans/detector.js";
import { findIn } from "../../policy/scans/scan.js";
import { SECRETS } from "../../policy/scans/secrets.js";
import { credentialsAmong, credentialsInList, type Position, PROGRAMS, takesCredential } from "./lists.js";
import { CREDENTIAL_ENDING } from "./names.js";

/** How many times over a text may have been quoted, as JSON inside JSON or a command inside `sh -c`. */
const MAX_QUOTINGS = 4;

const { raw } = String;
const pattern = (source: string): RegExp => new RegExp(source, "gim");

/** A pattern starts at the end of a name, which is far quicker to find than its start. */
const ENDING = raw`(?:${CREDENTIAL_ENDING})\d{0,2}`;
const NAME_START = raw`[\w.-]{0,80}`;
/** A quote before a space or punctuation ends a string which began earlier, unless it encloses one long word. */
const OPENS = raw`(?![\s,;)\]}](?![^\s"']{5,100}["'])|\s|$)`;
const LITERAL = raw`(?:"(?:[^"\\]|\\[^])*"|'(?:[^'\\]|\\[^])*')`;
const QUOTED = raw`b?(?<quote>["'])(?<value>(?:(?!\k<quote>)[^\\]|\\[^])+)`;
const BARE = raw`[^\s"'\\;&|<>${"`"}]|\\(?![nr"'\\\r\n])[^]`;
/** A shell writes an apostrophe between two quoted parts, as in `'it'\''s'`. */
const WORD = raw`(?:${BARE}|(?=["']${OPENS})${LITERAL}(?:\\'${LITERAL})*)+`;
/** An object or a list, with up to two more inside it. It may be cut short. */
const NESTED = [1, 2, 3].reduce((inner) => raw`[[{](?:${LITERAL}|\\[^]|[^"'\\[\]{}]|${inner})*[\]}]?`, "(?!)");
/** An escaped quote that closes nothing, since a word or another cookie follows it. */
const LONE_QUOTE = raw`\\{1,31}"(?=\w|[^"\n;]{0,200}; ?[\w.-]{1,80}=)`;
const REST_OF_LINE = raw`(?![\s"'])(?:=${NESTED}|=(?="${OPENS})"[^"\n]*"|'(?=\w)|${LONE_QUOTE}|\\(?![nr"'\\])|[^\r\n"'\\])+`;
const GIVES = raw`\s{0,20}(?:=>|:=|[:=])\s{0,20}`;
const LABEL = raw`(?:name|key|header)["']?${GIVES}["']?${NAME_START}${ENDING}(?![\w.-])`;
const VALUE = raw`val(?:ue)?["']?${GIVES}`;
/** The other fields of the same object. */
const BETWEEN = raw`(?:(?!\n *- |\b(?:name|key)["']?[:=])[^{}]){0,120}?`;

/** A variable, a type or a switch stands where the credential would. */
const NO_SECRET = /^(?:\$\{?[A-Z_]+\}?|\$(?:\{\{|\().*|true|false|null|none|undefined|string|str|required)$/i;
const isGiven = (found: string): boolean => !NO_SECRET.test(found) || /^\$[a-z]/.test(found);

function isHeader(found: string, match: RegExpExecArray): boolean {
  const name = /[\w.-]*$/.exec(leadOf(match, 40) + match.groups?.ending)?.[0] ?? "";
  if (/authori[sz]ation$|\w-\w/i.test(name) || (/cookie/i.test(name) && found.includes("="))) return isGiven(found);
  // A line of YAML or of a request, and not a sentence or code.
  return /(?:^|[\n"'])[\s<>*-]*\w*$/.test(leadOf(match, 80)) && !/[,;{(]$/.test(found) && isGiven(found);
}

const followsFlag: Check = (found, match) => takesCredential(match.groups?.flag ?? "") && isGiven(found);

const isBasic = (found: string): boolean => /^[ -~]+:[ -~]*$/.test(Buffer.from(found, "base64").toString("latin1"));

export const byName = anyOf(
  matching(pattern(raw`${ENDING}(?:["']\]?${GIVES}|${GIVES}(?=b?["']${OPENS}))${QUOTED}`), isGiven),
  matching(pattern(raw`${ENDING}["']?${GIVES}[[(]\s{0,80}(?<value>${LITERAL}(?:,\s{0,80}${LITERAL})*)`)),
  matching(pattern(raw`${ENDING}["']${GIVES}(?<value>\d+|${NESTED})`)),
  matching(pattern(raw`(?<ending>${ENDING}):[ \t]{0,20}(?<value>${REST_OF_LINE})`), isHeader),
  // A variable, a query, a form or a connection string, and not an argument such as `token=self.token`.
  matching(pattern(raw`${ENDING}=(?!=|[a-z_.]{0,80}${ENDING}[,)])(?<value>(?:${BARE})+)`), isGiven),
  matching(
    pattern(raw`^[ \t]{0,20}${NAME_START}${ENDING} {1,20}= {1,20}(?![a-z_]+\.[a-z_.]+$)(?<value>[^\s"'()[\];]+)$`),
    isGiven,
  ),
  matching(pattern(raw`<${NAME_START}${ENDING}>(?<value>[^<]+)(?=</)`)),
  matching(pattern(raw`${LABEL}${BETWEEN}${VALUE}${QUOTED}`)),
  matching(pattern(raw`${LABEL}${BETWEEN}${VALUE}(?<value>${REST_OF_LINE})`)),
  matching(pattern(raw`${VALUE}${QUOTED}(?=\k<quote>,${BETWEEN}${LABEL})`)),
  matching(pattern(raw`(?<![\w-])(?<flag>-[\w.-]{2,80}) {1,20}(?!-)(?<value>${WORD})`), followsFlag),
  matching(/\blogin\s{1,20}\S{1,100}\s{1,20}password (?<value>\S+)/g),
);

const NAMED = new RegExp(CREDENTIAL_ENDING, "i");

/** A command that takes a password on its standard input. */
const READS_PASSWORD = raw`(?:sudo -[a-z]{0,3}S\b|(?:sudo )?chpasswd|[^|;&\n]{0,200}--(?:password-stdin|with-token))`;

export const byForm = anyOf(
  matching(pattern(raw`user(?:name)?["']?${GIVES}${LITERAL},\s{0,80}["']?(?:pass|pwd?)["']?${GIVES}${QUOTED}`)),
  matching(pattern(raw`(?:identified by|password) (?=')${QUOTED}`)),
  matching(
    new RegExp(raw`\becho (?:-n )?(?<value>"[^"]{1,200}"|'[^']{1,200}'|[^\s|]{1,200})(?= ?\| ?${READS_PASSWORD})`, "g"),
    isGiven,
  ),
  matching(/\bBasic (?<value>[A-Za-z\d+/]{4,2000}={0,2})/gi, isBasic),
  matching(/:\/\/[^\s:/"']{0,200}:(?!\d*[/?#])(?<value>[^\s/"']+|[^\s"'@]{1,100})(?=@[\w[])/g, isGiven),
  matching(/:\/\/(?<value>[\w-]{16,})(?=:?@|:x-oauth-basic@)/g),
  matching(/[?&](?:key|code|sig|[\w-]{0,20}signature)=(?<value>[\w%.~+/=-]{16,})/gi),
);

/** Where the `positions` that were found among some `words` of a text lie in it, inside their quotes. */
function* spansOf(words: readonly RegExpExecArray[], find: (words: string[]) => Iterable<Position>): Iterable<Span> {
  const insides = words.map(({ 0: word, index }) => {
    const quote = /^b?(["'])(?=.*\1$)/s.exec(word)?.[0].length ?? 0;
    return { start: index + quote, text: quote ? word.slice(quote, -1) : word };
  });
  for (const [index, offset] of find(insides.map(({ text }) => text))) {
    const word = insides[index];
    if (word && isGiven(word.text)) yield { start: word.start + offset, end: word.start + word.text.length };
  }
}

/** The matches of a sticky pattern that follow one another from `from`. */
function wordsFrom(text: string, from: number, word: RegExp): RegExpExecArray[] {
  word.lastIndex = from;
  return [...text.matchAll(word)].map((match) => {
    const [whole, inner = ""] = match;
    return Object.assign(match, { 0: inner, index: match.index + whole.length - inner.length });
  });
}

const endOf = (words: readonly RegExpExecArray[]): number =>
  (words.at(-1)?.index ?? 0) + (words.at(-1)?.[0].length ?? 0);

const PROGRAM = new RegExp(raw`(?<![\w.-])(?:${PROGRAMS})(?:\.exe)?(?:[ \t]|\\\r?\n)`, "g");
/** A command in backticks. One that closes a span of code in prose has a space or punctuation after it. */
const SUBSTITUTION = /`(?=[\w$]|\.?\/)[^`\n]{1,500}`/.source;
const ARGUMENT = `(?:${WORD}|${SUBSTITUTION})+`;
const SHELL_WORD = new RegExp(
  raw`(?:[ \t]|[\\^${"`"}]\r?\n)*(${ARGUMENT}(?:&(?=\w)${ARGUMENT})*|(?<=[ \t])${LITERAL}|[<>]+&?)`,
  "gy",
);

function* inCommands(text: string, depth = 0): Iterable<Span> {
  let from = 0;
  for (const { index } of text.matchAll(PROGRAM)) {
    if (index < from) continue;
    const words = wordsFrom(text, index, SHELL_WORD);
    from = endOf(words);
    yield* spansOf(words, credentialsAmong);
    if (depth === MAX_QUOTINGS) continue;
    for (const word of words.filter(([word]) => /\s/.test(word))) {
      for (const { start, end } of inCommands(word[0], depth + 1)) {
        yield { start: word.index + start, end: word.index + end };
      }
    }
  }
}

/** A list's start, with the program that a field before it names. */
const LIST = /(?:(?:command|cmd|program)["']?: ?["']([\w./ -]{1,200})["'],\s{0,80}["']?\w{1,20}["']?: ?)?[[(]/g;
const ITEM = new RegExp(raw`(?:,|(?<=[[(]))\s*(b?${LITERAL}|[\w.]+)`, "gy");

function* inLists(text: string): Iterable<Span> {
  let from = 0;
  for (const { 0: start, 1: program, index } of text.matchAll(LIST)) {
    const items = index < from ? [] : wordsFrom(text, index + start.length, ITEM);
    if (items.length < 2) continue;
    from = endOf(items);
    // In code, a bare word is a variable.
    const literal = (word: string, index: number) => (/["']$/.test(items[index]?.[0] ?? "") ? word : "");
    const positions = (words: string[]) =>
      [...credentialsInList(words.map(literal), program)].filter(([index]) => literal("-", index));
    yield* spansOf(items, positions);
  }
}

const inPlainText = anyOf((text) => (NAMED.test(text) ? byName(text) : []), byForm, inCommands, inLists);

const ESCAPE = /\\(["'\\/nrt])/g;
const ESCAPED: Readonly<Record<string, string>> = { n: "\n", r: "\r", t: "\t" };

function* inAnyQuoting(text: string, depth = 0): Iterable<Span> {
  yield* inPlainText(text);
  /** For each character of the unescaped text, where it began. */
  const origins: number[] = [];
  let from = 0;
  const reach = (to: number): void => {
    while (from <= to) origins.push(from++);
  };
  const unescaped = text.replace(ESCAPE, (_, character: string, at: number) => {
    reach(at);
    from++;
    return ESCAPED[character] ?? character;
  });
  if (unescaped === text || depth === MAX_QUOTINGS) return;
  reach(text.length);
  for (const { start, end } of inAnyQuoting(unescaped, depth + 1)) {
    yield { start: origins[start] ?? 0, end: origins[end] ?? text.length };
  }
}

export const TEXT_PATTERNS = { NO_SECRET, NAMED, PROGRAM, SHELL_WORD, LIST, ITEM, ESCAPE };
export const TEXT_CHECKS = { isGiven, isHeader, followsFlag, isBasic };

export const REDACTED = "[redacted]";

/** The shortest text that can hold a credential, as `-pw=x` does. */
const SHORTEST = 5;

export function withoutCredentials(text: string): string {
  if (text.length < SHORTEST) return text;
  const named = [...inAnyQuoting(text)];
  // The scan does not know where a named value ends, and would take the rest of a URL's query with it.
  const starts = new Set(named.map(({ start }) => start));
  const found = [...findIn(text, SECRETS)].filter(({ kind, start }) => kind !== "password" || !starts.has(start));
  let [result, from] = ["", -1];
  for (const { start, end } of [...named, ...found].sort((a, b) => a.start - b.start)) {
    if (start >= end) continue;
    if (start > from) result += text.slice(Math.max(from, 0), start) + REDACTED;
    from = Math.max(from, end);
  }
  return result + text.slice(Math.max(from, 0));
}
