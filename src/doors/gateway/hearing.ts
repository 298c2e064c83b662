// Telling the user's words from all else that a request carries under the user's role.
import { createHash } from "node:crypto";
import type { Run } from "../../gate/run.js";
import { textsOf } from "./formats/content.js";
import type { Turn } from "./formats/format.js";
import { Recent } from "./recent.js";

const digest = (text: string) => createHash("sha1").update(text).digest("base64url");

/** Claude Code puts files' contents, and other things that the user never said, between these. */
const [REMINDER, REMINDER_END] = ["<system-reminder>", "</system-reminder>"];

function ownWords(text: string): string {
  const from = text.indexOf(REMINDER);
  if (from < 0) return text;
  const to = text.lastIndexOf(REMINDER_END);
  return `${text.slice(0, from)}\n${to < from ? "" : text.slice(to + REMINDER_END.length)}`;
}

/** Names a conversation by how it began, so that two which run side by side are not taken for one that loops. */
export function conversationOf(turns: readonly Turn[]): string {
  const answered = turns.findIndex(({ role }) => role === "assistant" || role === "tool");
  const opening = turns.slice(0, answered < 0 ? undefined : answered).filter(({ role }) => role === "user");
  return digest(opening.flatMap(({ content }) => textsOf(content)).join("\n"));
}

export class Hearing {
  private readonly conversations = new Recent<string, true>(10_000);
  private readonly heard = new Recent<string, true>(10_000);

  constructor(private readonly run: Run) {}

  /** A conversation that begins while a tool runs is that tool's: a sub-agent's, whose prompt a model wrote. */
  async listen(turns: readonly Turn[], conversation: string, insideTool: boolean): Promise<void> {
    if (insideTool && !this.conversations.has(conversation)) return;
    this.conversations.set(conversation, true);
    const texts: string[] = [];
    let fresh = false;
    // A user's message straight after a tool's result is how clients pass on that tool's pictures and files.
    let afterTool = false;
    for (const { role, content } of turns) {
      if (role === "assistant" || role === "tool") afterTool = role === "tool";
      if (role !== "system") fresh = role === "user" && !afterTool;
      if (role === "assistant" || afterTool || !this.run.policy.readsUser) continue;
      for (const text of textsOf(content)) {
        const key = digest(text);
        if (!this.heard.has(key)) texts.push(ownWords(text));
        this.heard.set(key, true);
      }
    }
    if (fresh || texts.length > 0) await this.run.hear(texts, { fresh });
  }
}
