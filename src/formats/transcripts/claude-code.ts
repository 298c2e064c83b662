// Claude Code's session files, and the output of `claude -p --output-format stream-json`.
import { basename } from "node:path";
import { type Fields, listOf, stringOf } from "../../text/fields.js";
import { fieldsOf, isRecord } from "../../text/record.js";
import { anthropicUsage } from "../anthropic/usage.js";
import { textOf } from "../message.js";
import { callOf, countsIn, resultText } from "./parts.js";
import { type Spend, type TranscriptFormat, textOrNone, timeOf } from "./transcript.js";

const BOOKKEEPING =
  /^(?:system|summary|attachment|progress|mode|tag|stream_event|rate_limit_event|queue-operation|last-prompt|tools-used|call-started|atis-latch|pr-link|permission-mode|(?:api-request|file-history|agent|tool)[-_\w]*|\w+-title)$/;
/** What Claude Code itself sends in the user's role. */
const GENERATED = /^\s*(?:<(?:local-command-|task-notification|bash-std|teammate-message)|\[Request interrupted)/;
const BLOCK = /^(?:text|image|document|compaction|container_upload|\w*(?:thinking|tool_use|_result|_reference))$/;
const SESSION_FILE = /^([\da-f]{8}-[\da-f-]{27})\.jsonl/;

function spendsIn(modelUsage: unknown): Spend[] {
  return Object.entries(fieldsOf(modelUsage)).flatMap(([model, given]) => {
    const counts = countsIn(given);
    const usage = anthropicUsage({
      input_tokens: counts.inputTokens,
      output_tokens: counts.outputTokens,
      cache_read_input_tokens: counts.cacheReadInputTokens,
      cache_creation_input_tokens: counts.cacheCreationInputTokens,
    });
    return usage ? { model: model.replace(/\[\w+\]$/, ""), provider: "anthropic", usage } : [];
  });
}

export const claudeCode: TranscriptFormat = {
  agent: "Claude Code",
  program: "claude",
  spendMarks: ['_tokens"', 'Usage"'],
  recognizes: ({ type, subtype, message, sessionId, session_id, leafUuid, messageId }) =>
    type === "user" || type === "assistant"
      ? isRecord(message)
      : (subtype === "init" && !!session_id) ||
        (BOOKKEEPING.test(stringOf(type)) && !!(sessionId ?? leafUuid ?? messageId)),
  reader(out, path) {
    const { about } = out;
    /** The sub-agent that this file is of, if it is of one. */
    let own: string | undefined;
    let repeated = false;
    let paid: Fields = {};

    function place(record: Fields, session: string): void {
      const agent =
        textOrNone(record.parent_tool_use_id) ??
        (record.isSidechain ? stringOf(record.agentId) || "sidechain" : undefined);
      if (about.id === undefined) {
        own = record.isSidechain ? agent : undefined;
        // A resumed file may open with the lines of an earlier session.
        about.id = own ?? SESSION_FILE.exec(basename(path))?.[1] ?? (session || undefined);
        about.parent = own && session;
      }
      out.child = agent === own ? undefined : agent;
    }

    function readUser(record: Fields, { content }: Fields): void {
      const results = listOf(content).filter(({ type }) => type === "tool_result");
      for (const result of results)
        out.result(result.tool_use_id, resultText(result.content), result.is_error === true);
      if (results.length > 0) return;
      const text = textOf(content);
      const { kind = "human" } = fieldsOf(record.origin);
      const marked = record.isMeta || record.isCompactSummary || record.isSynthetic || kind !== "human";
      out.user(text, !!marked || GENERATED.test(text));
    }

    function readMessage(record: Fields, message: Fields): void {
      const session = stringOf(record.sessionId ?? record.session_id);
      const uuid = textOrNone(record.uuid);
      place(record, session);
      const copied = uuid !== undefined && out.repeats(`${uuid} ${stringOf(record.timestamp)}`);
      repeated ||= copied;
      if (copied) return;
      if (record.type === "user") readUser(record, message);
      else readReply(record, message, session);
    }

    function readReply(record: Fields, message: Fields, session: string): void {
      const id = textOrNone(message.id);
      // A sub-agent's file may repeat its parent's replies, on lines with new ids.
      const calls = listOf(message.content)
        .filter((block) => block.type === "tool_use" && !(id && out.repeats(`${session} ${id} ${stringOf(block.id)}`)))
        .map((block) => callOf(block.id, block.name, block.input));
      out.assistant(textOf(message.content), calls, id);
      // Each line of a reply has its usage again, and only the output can have grown.
      const { output_tokens } = fieldsOf(message.usage);
      if (id && id === paid.id && output_tokens === paid.output_tokens) return;
      paid = { id, output_tokens };
      const request = textOrNone(record.requestId);
      const keys = id ? [`${session} ${id}`, ...(request ? [`${id} ${request}`] : [])] : [];
      out.spend(message.model, anthropicUsage(countsIn(message.usage)), keys, "anthropic");
    }

    return (record) => {
      const { type, message } = record;
      const attached = fieldsOf(record.attachment);
      out.setTime(record.timestamp);
      out.setFolder(record.cwd);
      if ((type === "user" || type === "assistant") && isRecord(message)) readMessage(record, message);
      // What a person types while the agent works is kept as an attachment.
      else if (attached.type === "queued_command")
        readMessage({ ...attached, ...record, type: "user" }, { content: attached.prompt });
      else if (type === "result" || type === "cost-state") {
        out.child = undefined;
        // A fork carries on the count of the session that it came from.
        const began = timeOf(record.startTime);
        const inherited = (began !== undefined && out.repeats(`count ${began} ${about.project}`)) || repeated;
        out.total({ spends: spendsIn(record.modelUsage), began, inherited });
      } else return BOOKKEEPING.test(stringOf(type));
      return listOf(fieldsOf(message).content).every((block) => BLOCK.test(stringOf(block.type)));
    };
  },
};
