import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import * as langgraph from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { guard } from "killcord/langgraph";
import shop from "./shop.cjs";

const live = process.env.OPENAI_BASE_URL && new (await import("@langchain/openai")).ChatOpenAI({ model: "gpt-4o" });
const { agent, main } = shop(
  { tool, AIMessage, BaseChatModel, langgraph, ToolNode, toolsCondition, SqliteSaver, guard },
  live,
);

export { agent };

if (process.env.TURNS) main(process.env.TURNS);
