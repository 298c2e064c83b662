// What sets a call apart from others that get the same result, or that write something.
import { memoizeByName } from "../text/memoize.js";
import { type Answer, saysNotYet } from "./answers.js";
import { type Field, isWriter, type Purpose, wordsOfTool } from "./calls.js";

/**
 * - `pending`: a look at something that is not ready yet.
 * - `watches`: a look at a job or a status, whatever the answer says.
 * - `presses`: it presses a key or scrolls.
 * - `acts`: it does its work each time, though it answers the same, as a click or a measurement does.
 * - `edits`: it changes the work itself, or what the work runs on.
 * - `appends`: an edit that adds a fixed text to a file, so that a repeat makes new files and no progress.
 * - `reports`: it writes a note, a report or a script that checks the work.
 * - `finishes`: it says that the work is done.
 */
export type Trait = "pending" | "watches" | "presses" | "acts" | "edits" | "appends" | "reports" | "finishes";

export const LOOKS =
  /\b(?:status|state|poll|checks?|progress|wait|watch|view|get|describe|list|ps|curl|result|output|logs?|tail|squeue|is)\b/i;
export const WATCHES = /(?<!git )status|\b(?:poll|progress|jobs?|pipelines?|pods?|run view|checks)\b/i;
export const STARTS = /\b(?:start|submit|launch|trigger|deploy|enqueue|schedule|retry|rerun)\b/i;
export const KEYS = /\b(?:press|key(?:press|stroke|event|s)?|page ?(?:down|up))\b/i;
export const SCROLLS = /\b(?:scroll|wheel|swipe)\b/i;
export const ACTS =
  /\b(?:click|tap|drag|step|next|advance|forward|move|turn|tick|increment|decrement|pop|dequeue|undo|redo|zoom)\b/i;
const INPUT_COMMAND = /\b(?:xdotool|ydotool|send-keys|input (?:keyevent|tap|swipe)|pyautogui\.)|^(?:scroll|press)/;
const ACTION_KEY = /^(?:action|type|op|operation)$/;
export const NO_EFFECT =
  /\b(?:already|no (?:more|effect|change)|unchanged|can(?:no|.)t|(?:bottom|end|top) of|empty)\b/i;
export const MEASURES =
  /bench|\bperf|hyperfine|measur|profil|latency|timing|timeit|speed|\b(?:time|ping|wrk)\b|time_total/i;
export const MEASURED = /\b(?:mean|median|avg|average|p\d\d|throughput|latency|real|per (?:loop|op|iter\w*))\b|bench/i;
const DURATION = /\d ?(?:[m\u00b5un]?s|secs?|(?:milli)?seconds?)\b|(?:duration|elapsed|latency|_ms)\w*\W{1,4}\d/i;
/** A short result whose only number is a time finer than seconds. Builds and test runs mention theirs in passing. */
const ONE_TIMING = /^\D{0,80}\d[\d.,]{0,20} ?(?:[m\u00b5un]s|milliseconds)\b\D{0,40}$/;
const BUILD_REPORT =
  /\b(?:buil[dt]|compil\w+|bundled|pass(?:ed)?|fail\w*|error|time[ds]? ?out|ready|done|up to date)\b/i;

const FINISHING_TOOL =
  /^(?:(?:task|attempt|mark|agent) )?(?:done|finish(?:ed)?|complet(?:e|ed|ion)|submit|final)(?: (?:task|answer|solution|patch|work))?$/;

const SHELL_KEY = /^(?:|command|cmd|script|code|input)$/;
const EDITING_COMMAND =
  /\b(?:sed|perl)(?: -\w{1,3}){0,3} (?:-\w{0,3}i|--in-place)|\.write\w{0,8}\(|\*\*\* Begin Patch|^(?:insert|update|delete) /i;
/** These change the files, or what they run on, without naming what they write. */
const CHANGING_COMMAND =
  /\bgit (?:apply|am|checkout|switch|bisect|revert|merge|rebase|cherry-pick|pull|mv|rm)\b|(?:^|[;&|] ?)(?:patch|mv|ln|chmod) | --(?:fix|write)\b|(?:^|[;&] ?)(?:sudo |python3? -m )?(?!git|grep|rg|echo|man)[\w-]+ (?:(?:pip|config|compose) )?(?:install|uninstall|add|remove|upgrade|set|apply|restart)\b/;
/** A dry run, or a look at another version from which the agent comes back. */
const TRIAL = /--(?:check|dry-run)\b|\bgit (?:stash|reset)\b/;
/** A sub-agent's edits are not among its parent's calls. */
const CHANGING_TOOL =
  /\b(?:rename|modify|change|refactor|fix|apply|install|restart|configure)\b|^(?:task|(?:\w+ )?(?:sub)?agent|delegate\b.*)$/;
const WRITTEN_FILE =
  /\b(?:cat|echo|printf|tee)\b[^>|&;\n]{0,2000}?(?:>>?|(?<=tee)(?: -a)? ) ?["']?([a-z_./~][\w./~-]*)/gi;
const APPENDED_TEXT = /^(?:echo|printf) [^$`|;&]*>> ?\S+$/;
const PATH_KEY = /path|file(?:_?name)?$/i;
const REPLACED_KEY = /^(?:old|search|edits|diff|patch)/i;
const NOTE = /\.(?:md|txt|log|diff|patch)$|^\/(?:tmp|dev)\/[^/]+$|(?:verif|summary|report|final|proof)[^/]*$/i;
const PART_OF_THE_WORK =
  /(?:^|\/)(?:src|lib|docs?|packages|pkg|internal)\/|(?:CMakeLists|requirements|constraints)[^/]*$|(?:^|\/)[a-z]+\.(?!md|txt|log|diff|patch)\w+$/i;
const SOURCE_FILE = /\.(?:[cm]?[jt]sx?|py|rb|go|rs|java|kt|cs|php|c|cpp|h|swift|sql|sh)$/;

const isNote = (path: string): boolean =>
  NOTE.test(path) && (/^\/(?:tmp|dev)\/[^/]+$/.test(path) || !PART_OF_THE_WORK.test(path));

const actionNamed = (words: string) =>
  KEYS.test(words) ? "key" : SCROLLS.test(words) ? "scroll" : ACTS.test(words) ? "other" : undefined;

/** What a tool's name suggests. */
const hintsIn = memoizeByName((tool) => {
  const name = wordsOfTool(tool).join(" ");
  const says = (words: RegExp) => words.test(name);
  return {
    looks: says(LOOKS),
    watches: says(WATCHES),
    starts: says(STARTS),
    measures: says(MEASURES),
    changes: says(CHANGING_TOOL),
    finishes: says(FINISHING_TOOL),
    action: actionNamed(name),
  };
});

const pathIn = (fields: readonly Field[]) => fields.find(([key]) => PATH_KEY.test(key))?.[1];
const commandIn = (fields: readonly Field[]) =>
  fields.find(([key, value]) => SHELL_KEY.test(key) && /\s/.test(value))?.[1];

function changesWork(command = ""): boolean {
  const [beforeText = ""] = command.split("<<", 1);
  return CHANGING_COMMAND.test(beforeText) && !TRIAL.test(beforeText);
}

/** `named`: the tool's name says that it changes something. */
function writeTrait(named: boolean, fields: readonly Field[]): Trait | undefined {
  const path = pathIn(fields);
  if (path !== undefined) return isNote(path) && !fields.some(([key]) => REPLACED_KEY.test(key)) ? "reports" : "edits";
  const command = commandIn(fields);
  if (command === undefined) return named ? "edits" : undefined;
  if (EDITING_COMMAND.test(command) || changesWork(command)) return "edits";
  const files = [...command.matchAll(WRITTEN_FILE)].map(([, file = ""]) => file);
  if (files.length === 0) return undefined;
  return files.every(isNote) ? "reports" : APPENDED_TEXT.test(command) ? "appends" : "edits";
}

function actionIn(fields: readonly Field[]): ReturnType<typeof actionNamed> {
  const named = fields.find(([key]) => ACTION_KEY.test(key))?.[1];
  const action = named === undefined ? undefined : actionNamed(named.slice(0, 40).replaceAll("_", " "));
  return action ?? (fields.some(([, value]) => INPUT_COMMAND.test(value)) ? "scroll" : undefined);
}

function measures(named: boolean, fields: readonly Field[], result: string): boolean {
  const ends = result.length > 1000 ? result.slice(0, 500) + result.slice(-500) : result;
  if (!DURATION.test(ends)) return false;
  const bare = (ends.match(/[a-z]{3,}/gi)?.length ?? 0) <= 2 && /\b(?:took|elapsed|time|duration)/i.test(ends);
  const timed = ONE_TIMING.test(result) && !BUILD_REPORT.test(result);
  return bare || timed || MEASURED.test(ends) || named || fields.some(([, value]) => MEASURES.test(value));
}

/** Whether the tool is the one by which an agent says that it is done. */
export const endsTask = (tool: string): boolean => hintsIn(tool).finishes;

export function traitOf(
  tool: string,
  fields: readonly Field[],
  purpose: Purpose,
  result: string,
  answer: Answer,
): Trait | undefined {
  if (purpose === "sleep" || purpose === "think") return undefined;
  const hints = hintsIn(tool);
  const writes = purpose === "write" || purpose === "send";
  const mentions = (words: RegExp) => fields.some(([, value]) => words.test(value));
  if (!writes && saysNotYet(result, answer) && !SOURCE_FILE.test(pathIn(fields) ?? "")) {
    // A call that starts a job is told "queued" too.
    const watches = (hints.watches || mentions(WATCHES)) && !hints.starts && !mentions(STARTS);
    if (purpose !== "unknown" || hints.looks || watches || mentions(LOOKS)) return "pending";
  }
  if (hints.finishes) return "finishes";
  if (answer === "error" || answer === "nothing") return undefined;
  const action = purpose === "read" || pathIn(fields) ? undefined : (hints.action ?? actionIn(fields));
  // A page that comes back the same shows that a click or a scroll did nothing. What a key does may not be in it.
  if (answer === "long" && action === "key") return "acts";
  if (answer !== "long" && action && !NO_EFFECT.test(result)) return action === "other" ? "acts" : "presses";
  if (writes || hints.changes) return writeTrait(hints.changes || purpose === "send" || isWriter(tool), fields);
  const touches = purpose === "unknown" && (pathIn(fields) ? answer !== "long" : changesWork(commandIn(fields)));
  if (touches) return writeTrait(false, fields);
  if (measures(hints.measures, purpose === "read" ? [] : fields, result)) return "acts";
  return result !== "" && !hints.starts && (hints.watches || WATCHES.test(commandIn(fields) ?? ""))
    ? "watches"
    : undefined;
}
