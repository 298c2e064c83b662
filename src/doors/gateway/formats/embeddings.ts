// OpenAI's Embeddings: input to pay for, and nothing to judge.
import { fieldsOf } from "../../../text/record.js";
import type { Dialogue } from "./format.js";
import { openaiUsage } from "./usage.js";

export function embeddings(): Dialogue {
  return {
    turns: [],
    offersTools: false,
    hosted: [],
    unpriced: [],
    rewritten: false,
    tell() {},
    async whole(reply, _judge, reading) {
      Object.assign(reading, { usage: openaiUsage({ completion_tokens: 0, ...fieldsOf(reply.usage) }), final: true });
      return false;
    },
    stream: (_judge, _reading, emit) => ({ push: emit, end() {} }),
  };
}
