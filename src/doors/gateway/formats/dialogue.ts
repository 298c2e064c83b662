import type { Fields } from "../../json.js";
import type { Api } from "../paths.js";
import { chat } from "./chat.js";
import { embeddings } from "./embeddings.js";
import type { Dialogue } from "./format.js";
import { messages } from "./messages.js";
import { responses } from "./responses.js";
import type { Withheld } from "./responses-output.js";

export function dialogueOf(api: Api, body: Fields, withheld: Withheld): Dialogue {
  if (api === "chat") return chat(body);
  if (api === "messages") return messages(body);
  if (api === "embeddings") return embeddings();
  const dialogue = responses(body, withheld);
  // Compaction takes no output cap, and the calls in its output are history.
  if (api !== "compact") return dialogue;
  const whole: Dialogue["whole"] = (reply, _judge, reading) => dialogue.whole(reply, async () => undefined, reading);
  return { ...dialogue, output: undefined, hosted: [], whole };
}
