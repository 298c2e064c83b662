/** What came of a call. `done` is a short confirmation, and `brief` any other short result, an empty one too. */
export type Answer = "error" | "nothing" | "done" | "brief" | "long";

const LONG = 400;

export const ERROR =
  /error\b(?![./_-]\w)|exception\b(?![./_-]\w)|\b(?:traceback|fatal|fail(?:ed|ure)|denied|refused|forbidden|unauthori[sz]ed|invalid|incorrect|malformed|cannot|unable to|timed out|rate.limit|command not found|missing (?:argument|operand))\b|(?:returncode|exit.?code|exit status)\W{1,3}[1-9]|错误|失败|エラー|ошибка/i;
export const NO_ERROR =
  /\b(?:no|0|zero|without) (?:errors?|failures?|failed)|(?:error|fail)\w{0,8}\\?["']?\s?[:=] ?(?:null|none|false|0\b|\[\]|\\?"\\?")/gi;
export const NOTHING =
  /(?<!command )\bnot found\b|\bno (?:\w+ ){0,2}(?:results?|match(?:es)?|hits|records?|rows|found)\b|\bnothing\b|\b(?:could|did)(?: no|n.)t (?:find|match) any|\b0 (?:results|matches|hits|rows)\b|^\W{0,20}(?:\w+\W{1,4})?\[\]|(?:results|items|hits|matches|documents|rows)\W{1,4}\[\]|没有找到|未找到/i;
/** How `grep` and its kind say that they found nothing. */
const SILENT_EXIT = /(?:returncode|exit.?code|exit status)\W{1,3}1(?:\W|returncode|output|stdout|stderr)*$/i;
export const QUOTING =
  /^\W{0,4}(?:ok|done|success\w*|saved|wrote|created|updated|edited|added|applied)[ :.,]|^(?:@@|\+\+\+) |\bhas been (?:updated|edited|created|written)\b/im;
export const PATH = /[\w.-]{0,60}\/[\w./-]+/g;
export const DONE = /\b(?:ok|done|success\w*|saved|sent|written|created|updated|added|applied|deleted|queued)\b/i;

export const NOT_YET =
  /\b(?:pending|in.progress|not (?:yet|ready|finished|complete|done)|still \w+ing|(?:try|check) (?:again|back) (?:later|soon)|202 accepted)\b|进行中|等待中|処理中/i;
export const AT_WORK =
  /(?<!not )\b(?:queued|running(?! \d)|waiting|processing|building|starting|provisioning|deploying|(?:container)?creating|(?:pod)?initiali[sz]ing|scheduled)\b|\b(?:done|ready|finished|completed?)\W{1,4}false/i;
export const STATUS =
  /\b(?:status|state|phase)\W{1,6}(?:pending|queued|running|in.progress|waiting|processing|building)\b/i;

/** Whether the result says that something is still on its way. A check may say so by failing. */
export function saysNotYet(result: string, answer: Answer): boolean {
  const opening = result.slice(0, 2000);
  if (result.length >= LONG) return STATUS.test(opening) || /\t(?:pending|in_progress|queued)\t/.test(opening);
  return NOT_YET.test(opening) || (answer !== "error" && AT_WORK.test(opening));
}

export const REJECTS =
  /\b(?:reject\w*|not (?:accepted|allowed|done|complete\w*|finished)|incomplete|blocked|fail(?:s|ing)|wrong|is (?:empty|missing)|(?:does|did)(?: no|n.)t (?:pass|work|apply))\b/i;

/** Whether a message turns down what it answers. */
export function rejects(text: string): boolean {
  const opening = text.slice(0, 300).replace(NO_ERROR, "");
  // "If a test fails, mend it" is an instruction.
  const stated = opening.replace(/\b(?:if|when|until|unless|any)\b[^.\n]*/gi, "");
  return ERROR.test(stated) || REJECTS.test(stated);
}

/** Judged by how the result opens, since a file or a page may speak of errors anywhere. */
export function answerOf(result: string, failed: boolean | undefined): Answer {
  const opening = result.slice(0, 160);
  if (result.length < LONG && (NOTHING.test(opening) || SILENT_EXIT.test(result))) return "nothing";
  // What a confirmation or a diff goes on to quote is not its own error, and nor is a file's name.
  const own = () => opening.replace(NO_ERROR, "").replace(PATH, "").split(QUOTING, 1)[0] ?? "";
  if (failed || (ERROR.test(opening) && ERROR.test(own()))) return "error";
  if (result.length >= LONG) return "long";
  return DONE.test(result) ? "done" : "brief";
}
