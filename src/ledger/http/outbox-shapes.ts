// What an agent may ask of the outbox. It must name itself: with no agent, a request would be about all of them.
import { z } from "zod";
import { ALERT_TOPICS } from "../../policy/sinks.js";
import type { OutboxRequests } from "../outbox.js";
import { name } from "./fields.js";

const own = z.object({ agent: name, sink: name });

export const OUTBOX_SHAPES: { readonly [K in keyof OutboxRequests]: z.ZodType<Parameters<OutboxRequests[K]>[0]> } = {
  enlist: own.extend({ on: z.array(z.enum([...ALERT_TOPICS, "trace"])).max(20) }),
  collect: own.extend({ limit: z.int().min(0).max(100) }),
  dispose: own.extend({ ids: z.array(name).max(100), retry: z.number().min(0).max(86_400_000).optional() }),
};
