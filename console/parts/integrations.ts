const NAMES = new Map([
  ["ai-sdk", "Vercel AI SDK"],
  ["api", "TypeScript API"],
  ["autogen", "AutoGen"],
  ["claude-agent-sdk", "Claude Agent SDK"],
  ["crewai", "CrewAI"],
  ["gateway", "Model gateway"],
  ["hooks", "Coding agent hooks"],
  ["langgraph", "LangGraph"],
  ["mastra", "Mastra"],
  ["mcp", "MCP proxy"],
  ["openai-agents", "OpenAI Agents SDK"],
  ["pydantic-ai", "Pydantic AI"],
  ["python", "Python API"],
  ["supervisor", "killcord run"],
]);

/** A user's own adapter keeps the name that they gave it. */
export const integrationName = (door: string): string => NAMES.get(door) ?? door;
