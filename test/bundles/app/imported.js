export * as tools from "@langchain/core/tools";
export * as langgraph from "@langchain/langgraph";
export * as prebuilt from "@langchain/langgraph/prebuilt";
export * as ai from "ai";
export * as killcord from "killcord";
export * as aiDoor from "killcord/ai-sdk";
export * as graphDoor from "killcord/langgraph";
export * as agentsDoor from "killcord/openai-agents";
