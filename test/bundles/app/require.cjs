// As an app that TypeScript has compiled to CommonJS. Its model still comes from the other build of LangChain.
require("./serve.js").serve({
  tools: require("@langchain/core/tools"),
  langgraph: require("@langchain/langgraph"),
  prebuilt: require("@langchain/langgraph/prebuilt"),
  agents: require("@openai/agents"),
  ai: require("ai"),
  killcord: require("killcord"),
  aiDoor: require("killcord/ai-sdk"),
  graphDoor: require("killcord/langgraph"),
  agentsDoor: require("killcord/openai-agents"),
});
