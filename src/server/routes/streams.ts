// What is pushed: signals to agents, and events to people.
import { z } from "zod";
import { KEEP_ALIVE, PREFIX, SIGNALS } from "../../ledger/http/protocol.js";
import { route } from "../route.js";
import { nothing } from "../shapes.js";
import { openStream } from "../stream.js";

export default [
  route({
    method: "GET",
    path: PREFIX + SIGNALS,
    role: ["agent", "viewer"],
    summary: "A signal whenever the ledger has news for this key",
    input: nothing,
    output: z.string(),
    writes: "text/event-stream",
    handle(_, call) {
      const { role, name } = call.caller;
      const stream = openStream(call, "signals", { every: KEEP_ALIVE, beat: () => ":\n\n" });
      const signal = () => stream.send("data: signal\n\n");
      const concerns = ({ agent = name }) => role !== "agent" || agent === name;
      stream.onClose(call.server.news.follow((events) => events.some(concerns) && signal()));
      signal();
    },
  }),
];
