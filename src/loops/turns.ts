// The role "user" carries more than users: frameworks also put tools' output, summaries and other agents in it.
import { saysNothing } from "./phrases.js";

/**
 * - `request`: a person's new turn, which clears the loop window.
 * - `observation`: what came of an action that the model wrote in its text.
 * - `summary`: what is left of a compacted context.
 * - `chatter`: thanks, or nothing at all.
 */
export type Turn = "request" | "observation" | "summary" | "chatter";

export const OBSERVATION =
  /^\s{0,9}(?:(?:observation(?: \d+)?|execution result[^\n:]{0,60}|(?:tool|command|code) (?:output|result|response)|exit ?code|return ?code)\s?:|<(?:returncode|observation|output|stdout|tool_(?:response|result)|function_results?)>|\[[^\]\n]{1,200}\] result:)|\bbash-\$\s{0,9}$/i;
const WEAK_OBSERVATION = /^\s{0,9}(?:output|result|stdout|stderr):/i;
export const SUMMARY =
  /\b(?:context|conversation|history|session)\b[^.\n]{0,40}\b(?:compact(?:ed|ion)|summari[sz]ed|condensed|being continued)|\bsummary of (?:the |our )?(?:\w+ )?(?:conversation|context)(?: so far| to date)?:|^\W{0,4}(?:compact(?:ed|ion)\b|(?:conversation|context) summary|summary>|(?:here(?: is|.s) a )?summary\b[^:\n]{0,50}:)/i;

// ReAct's lines, or a tag that frameworks run. A fenced block is an action only if an observation follows it.
const WRITTEN_ACTION = /^action(?: \d+)?:|<(?:execute\w*|tool_call|tool_use|function[= _])/im;
/** An assistant may also write "Action: cancel the order. Shall I?" to a person. */
const SURE_ACTION = /^action(?: \d+)?: ?[\w.]+[[(]|^action input:|<(?:execute\w*|tool_call|tool_use|function[= _])/im;
const FENCE = "```";

/** `previous` is the text of the assistant's message just before it, if that had no tool calls. */
export function machineTurnOf(text: string, previous?: string): "observation" | "summary" | undefined {
  const opening = text.slice(0, 300);
  if (previous !== undefined) {
    if (OBSERVATION.test(opening) || OBSERVATION.test(text.slice(-20))) return "observation";
    if (SURE_ACTION.test(previous)) return "observation";
    if (previous.includes(FENCE) && WEAK_OBSERVATION.test(opening)) return "observation";
  }
  return SUMMARY.test(opening) ? "summary" : undefined;
}

/** For a message that a person wrote. */
export const personTurnOf = (text: string): Turn => (saysNothing(text.trim()) ? "chatter" : "request");

/** The action in a model's text, without the thought that leads up to it. */
export function actionIn(text: string): string {
  const written = text.search(WRITTEN_ACTION);
  if (written >= 0)
    return text
      .slice(written)
      .replace(/^action(?: \d+)?:\s*/i, "")
      .trim();
  const block = text.split(FENCE).findLast((_, index) => index % 2 === 1);
  return (block?.replace(/^\w*\n/, "") ?? text).trim();
}
