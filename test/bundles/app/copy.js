// Each bundle of this file is one more copy of killcord and LangChain, as each route of a Next.js app can be.
export { tool } from "@langchain/core/tools";
export { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
export { Halted, Killcord, NotRun } from "killcord";
export { guard, guardTools } from "killcord/langgraph";
