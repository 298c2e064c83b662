// OpenAI's Chat Completions.

import { fieldsOf, isRecord } from "../../../text/record.js";
import { countOf, type Fields, listOf, stringOf } from "../../json.js";
import { judgeChoice } from "./chat-choice.js";
import { ChatStream } from "./chat-stream.js";
import { roleOf, withText } from "./content.js";
import { type Dialogue, LEAST_OUTPUT, type Turn } from "./format.js";
import { openaiUsage } from "./usage.js";

const CAPS = ["max_completion_tokens", "max_tokens"];
/** OpenAI's own models may refuse `max_tokens`, and other servers may silently ignore its successor. */
const OPENAI_MODEL = /^(ft:)?(gpt-(?!oss)|chatgpt-|o\d)/;

function turnOf({ role, content, tool_call_id, name }: Fields): Turn {
  if (role !== "tool" && role !== "function") return { role: roleOf(role), content };
  return { role: "tool", content, results: [{ id: stringOf(role === "tool" ? tool_call_id : name), content }] };
}

export function chat(body: Fields): Dialogue {
  const messages = listOf(body.messages);
  const caps = CAPS.filter((name) => countOf(body[name]));
  const wantsUsage = fieldsOf(body.stream_options).include_usage === true;
  const forced = Boolean(body.stream) && !wantsUsage;
  if (forced) body.stream_options = { ...fieldsOf(body.stream_options), include_usage: true };
  const search = {
    scope: "tool" as const,
    name: "web_search",
    args: body.web_search_options,
    withdraw: () => delete body.web_search_options,
  };
  return {
    turns: messages.map(turnOf),
    offersTools: listOf(body.tools ?? body.functions).length > 0,
    hosted: isRecord(search.args) ? [search] : [],
    unpriced: [...(body.service_tier === "priority" ? ["priority"] : []), ...(body.audio ? ["audio"] : [])],
    output: {
      asked: caps.length > 0 ? Math.max(...caps.map((name) => Number(body[name]))) : undefined,
      least: LEAST_OUTPUT,
      times: countOf(body.n) || 1,
      limit(tokens) {
        const usual = OPENAI_MODEL.test(stringOf(body.model)) ? "max_completion_tokens" : "max_tokens";
        if (caps.length === 0) body[usual] = tokens;
        for (const name of caps) body[name] = Math.min(tokens, Number(body[name]));
      },
    },
    rewritten: forced,
    tell(text) {
      const last = messages.at(-1);
      if (last && last.role !== "assistant") last.content = withText(last.content, text);
      else body.messages = [...messages, { role: "user", content: text }];
    },
    async whole(reply, judge, reading) {
      Object.assign(reading, { usage: openaiUsage(reply.usage), final: true, usedHosted: true });
      let changed = false;
      for (const choice of listOf(reply.choices)) {
        const message = fieldsOf(choice.message);
        const refusals = await judgeChoice(message, judge);
        if (!refusals) continue;
        changed = true;
        message.content = withText(message.content, refusals);
        if (!message.tool_calls && !message.function_call) choice.finish_reason = "stop";
      }
      return changed;
    },
    stream: (judge, reading, emit) => new ChatStream(judge, reading, emit, wantsUsage),
  };
}
