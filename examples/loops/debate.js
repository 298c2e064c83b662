// Two agents restate their arguments. A router notices, and hands over to a judge. It needs no key and no ledger.
import { AIMessage } from "@langchain/core/messages";
import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { loopRouter } from "killcord/langgraph";

const OPENERS = ["Look", "Well", "Again", "Honestly", "Listen", "Frankly"];

function debater(name, argument) {
  return ({ messages }) => {
    const content = `${OPENERS[(messages.length >> 1) % OPENERS.length]}, ${argument}.`;
    console.log(`${name}: ${content}`);
    return { messages: [new AIMessage({ name, content })] };
  };
}

const nextSpeaker = loopRouter(({ messages }) => (messages.at(-1).name === "pro" ? "con" : "pro"), {
  exit(finding) {
    console.log(`router: ${finding.reason}`);
    return "judge";
  },
});

const graph = new StateGraph(MessagesAnnotation)
  .addNode("pro", debater("pro", "tabs let each reader choose a width, which helps people with poor sight"))
  .addNode("con", debater("con", "spaces look the same in every editor, so the whole team sees one layout"))
  .addNode("judge", () => ({ messages: [new AIMessage("judge: We have heard enough. The formatter decides.")] }))
  .addEdge(START, "pro")
  .addConditionalEdges("pro", nextSpeaker)
  .addConditionalEdges("con", nextSpeaker)
  .compile();

const { messages } = await graph.invoke({ messages: ["Tabs or spaces?"] }, { recursionLimit: 1000 });
console.log(messages.at(-1).text);
