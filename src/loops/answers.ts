/** What came of a call. `done` is a short confirmation, and `brief` any other short result, an empty one too. */
export type Answer = "error" | "nothing" | "done" | "brief" | "long";

const LONG = 400;

const ERROR =
  /error\b(?![./_-]\w)|exception\b(?![./_-]\w)|\b(?:traceback|fatal|fail(?:ed|ure)|denied|refused|forbidden|unauthori[sz]ed|invalid|incorrect|malformed|cannot|unable to|timed out|rate.limit|command not found)\b|(?:returncode|exit.?code|exit status)\W{1,3}[1-9]|错误|失败|エラー|ошибка/i;
const NO_ERROR =
  /\b(?:no|0|zero|without) (?:errors?|failures?|failed)|(?:error|fail)\w{0,8}\\?["']?\s?[:=] ?(?:null|none|false|0\b|\[\]|\\?"\\?")/gi;
const NOTHING =
  /(?<!command )\bnot found\b|\bno (?:\w+ ){0,2}(?:results?|match(?:es)?|hits|records?|rows|found)\b|\bnothing\b|\b(?:could|did)(?: no|n.)t (?:find|match) any|\b0 (?:results|matches|hits|rows)\b|^\W{0,20}(?:\w+\W{1,4})?\[\]|(?:results|items|hits|matches|documents|rows)\W{1,4}\[\]|没有找到|未找到/i;
/** How `grep` and its kind say that they found nothing. */
const SILENT_EXIT = /(?:returncode|exit.?code|exit status)\W{1,3}1(?:\W|returncode|output|stdout|stderr)*$/i;
const QUOTING =
  /^\W{0,4}(?:ok|done|success\w*|saved|wrote|created|updated|edited|added|applied)[ :.,]|^(?:@@|\+\+\+) /im;
const DONE = /\b(?:ok|done|success\w*|saved|sent|written|created|updated|added|applied|deleted|queued)\b/i;

/** Judged by how the result opens, since a file or a page may speak of errors anywhere. */
export function answerOf(result: string, failed: boolean | undefined): Answer {
  const opening = result.slice(0, 160);
  if (result.length < LONG && (NOTHING.test(opening) || SILENT_EXIT.test(result))) return "nothing";
  // What a confirmation or a diff goes on to quote is not its own error.
  const [own = ""] = opening.replace(NO_ERROR, "").split(QUOTING, 1);
  if (failed || ERROR.test(own)) return "error";
  if (result.length >= LONG) return "long";
  return DONE.test(result) ? "done" : "brief";
}
