// A stopped run's last answer comes from a graph of one node, on the same state and the same thread. LangGraph then
// stores it and streams it, in every mode, as it does any other message.
import { InputError } from "../../errors.js";
import { conversationOf } from "../../formats/langchain/messages.js";
import { fieldsOf } from "../../text/record.js";
import { mergeConfigs } from "./internals/context.js";
import type { Channel, Config } from "./internals/interceptor.js";
import type { Pregel } from "./internals/pregel.js";
import { StoredThread } from "./internals/stored-thread.js";
import type { Invocation } from "./invocation.js";
import { answerOpenCalls, resultFor, unanswered } from "./unanswered-calls.js";

const NODE = "killcord";
const START = "__start__";

interface Builder {
  addNode(name: string, node: (state: { messages: unknown[] }) => unknown): Builder;
  addEdge(from: string, to: string): Builder;
  compile(): Pregel;
}

interface Stopped {
  readonly input: unknown;
  /** It had no new input. */
  readonly resumes: boolean;
  readonly given: Config;
  readonly invocation: Invocation;
}

export function checkTakesAnswer({ builder, channels: { messages } }: Pregel): void {
  if (builder && messages && messages.lc_graph_name !== "LastValue") return;
  throw new InputError(
    "guard(): onHalt adds a message to the state, so the graph needs a `messages` key with a reducer, as in " +
      "MessagesAnnotation. For any other graph, catch Halted.",
  );
}

/** Whether a stream's chunk reports an interrupt. Its mode and its namespace may stand in front of it. */
export const isInterrupt = (chunk: unknown): boolean => "__interrupt__" in fieldsOf([chunk].flat().at(-1));

/** Channels that start as `live` says, and not from a checkpoint. */
function startingWith(graph: Pregel, live: (key: string, channel: Channel) => Channel | undefined) {
  const seeded = ([key, channel]: [string, Channel]) => {
    const value = () => live(key, channel) ?? channel.fromCheckpoint(undefined);
    return [key, typeof channel === "object" ? Object.create(channel, { fromCheckpoint: { value } }) : channel];
  };
  return Object.fromEntries(Object.entries(graph.channels).map(seeded)) as Pregel["channels"];
}

export async function* streamLastAnswer(graph: Pregel, stopped: Stopped, text: string): AsyncGenerator<unknown> {
  const { AIMessage, coerceMessageLikeToMessage } = await import("@langchain/core/messages");
  const { input, resumes, given, invocation } = stopped;
  const { channels: live, calls } = invocation;
  const began = live !== undefined && !live[START]?.isAvailable();
  // A run that began has moved the thread on from the checkpoint that it named.
  const moved = began ? { configurable: { ...given.configurable, checkpoint_id: undefined } } : {};
  const options = { ...given, ...moved, interruptBefore: [], interruptAfter: [] };
  const config = mergeConfigs(graph.config, options);
  const thread = StoredThread.of(graph, config);
  const head = await thread?.checkpoint(config.configurable?.checkpoint_id);
  const stored = conversationOf(await answerOpenCalls(graph, { messages: [] }, config, head));
  const said = began || resumes ? [] : conversationOf(input);

  // A resume that was refused leaves the thread as it is, so that it can be sent again after a reset.
  const keeps = thread !== undefined && (began || !resumes);
  const values = head && !keeps ? (await graph.getState(head.config)).values : undefined;
  const channels = keeps
    ? graph.channels
    : startingWith(graph, (key, channel) =>
        values ? channel.fromCheckpoint(values[key]) : began ? live[key] : undefined,
      );

  const answer = ({ messages }: { messages: unknown[] }) => {
    const results = head ? stored : unanswered(messages).map((call) => resultFor(call, calls.list, calls.complete));
    const own = said.length > 0 ? [] : results.map((result) => coerceMessageLikeToMessage(result as never));
    return { messages: [...own, new AIMessage(text)] };
  };
  const Graph = graph.builder?.constructor as new (state: object) => Builder;
  const last = new Graph({ messages: graph.channels.messages }).addNode(NODE, answer).addEdge(START, NODE).compile();
  for (const key of ["name", "config", "outputChannels", "streamChannels", "streamMode"])
    Reflect.set(last, key, Reflect.get(graph, key));
  // LangGraph drops the tasks that were still to run, and prints a warning for each whose node it does not know.
  const idle = Object.create(last.nodes[NODE] ?? null, { triggers: { value: [] } });
  Object.assign(last, {
    nodes: { ...Object.fromEntries(Object.keys(graph.nodes).map((name) => [name, idle])), ...last.nodes },
    channels: { ...last.channels, ...channels },
    checkpointer: keeps ? graph.checkpointer : false,
  });
  const first = said.length > 0 ? await answerOpenCalls(graph, { messages: said }, config, head) : { messages: [] };
  yield* last._streamIterator(first, options);
}
