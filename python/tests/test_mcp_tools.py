"""Each framework's own MCP client, with a real server."""

import asyncio
from pathlib import Path

import pytest

from conftest import needs, policy
from scripted import call, replies

SERVER = str(Path(__file__).parents[2] / "test/support/notes-server.js")


def on_langgraph(server, script, rules):
    needs("langchain_mcp_adapters")
    from langchain.agents import create_agent
    from langchain_mcp_adapters.client import MultiServerMCPClient

    from killcord.langgraph import guard
    from scripted.langgraph import Model

    async def run():
        tools = await MultiServerMCPClient({"notes": {"transport": "stdio", **server}}).get_tools()
        await guard(create_agent(Model(script=script("note")), tools), policy=rules).ainvoke({"messages": ["Go."]})

    asyncio.run(run())


def on_autogen(with_workbench):
    def play(server, script, rules):
        needs("autogen_agentchat")
        from autogen_agentchat.agents import AssistantAgent
        from autogen_ext.tools.mcp import McpWorkbench, StdioServerParams, mcp_server_tools

        from killcord.autogen import guard
        from scripted.autogen import Model

        async def work(**tools):
            agent = AssistantAgent("clerk", Model(script("note")), max_tool_iterations=5, **tools)
            await guard(agent, policy=rules).run(task="Go.")

        async def run():
            # By default the server has 5 seconds to start.
            params = StdioServerParams(**server, read_timeout_seconds=60)
            if not with_workbench:
                return await work(tools=await mcp_server_tools(params))
            async with McpWorkbench(params) as bench:
                await work(workbench=bench)

        asyncio.run(run())

    return play


def on_crewai(server, script, rules):
    needs("crewai")
    from crewai.mcp import MCPServerStdio

    from killcord.crewai import guard
    from scripted.crewai import agent, crew

    (tool,) = agent(replies()).get_mcp_tools([MCPServerStdio(**server)])
    guard(crew(agent(script(tool.name), [tool])), policy=rules).kickoff()


DOORS = {
    "langgraph": on_langgraph,
    "autogen tools": on_autogen(False),
    "autogen workbench": on_autogen(True),
    "crewai": on_crewai,
}


@pytest.mark.parametrize("door", DOORS)
def test_a_servers_tool_answers_to_the_scopes_mcp_and_tool(door, folder, operator):
    rules = policy(
        {"allow": "*", "scope": "mcp", "when": 'args.text.startsWith("mcp")'},
        {"allow": "*", "scope": "tool", "when": 'args.text.startsWith("tool")'},
        {"deny": "*", "scope": "mcp", "when": 'args.text == "tool, refused"'},
        {"deny": "*", "scope": "tool", "when": 'args.text == "mcp, refused"'},
    )

    def script(name):
        return replies(*(call(name, text=text) for text in ("tool, refused", "mcp, refused", "tool", "mcp")))

    DOORS[door]({"command": "node", "args": [SERVER, str(folder / "notes")]}, script, rules)
    assert (folder / "notes").read_text().splitlines() == ["tool", "mcp"]
    assert [action.split()[0] for action in operator.actions("mcp")] == ["deny", "deny", "allow", "allow"]
