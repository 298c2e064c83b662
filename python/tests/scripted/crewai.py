import json
import uuid
from typing import Any

from crewai import Agent, BaseLLM, Crew, Task

from . import calls_in


class Model(BaseLLM):
    script: Any = None
    #: Without it, the model writes its calls as text.
    native: bool = True

    def supports_function_calling(self) -> bool:
        return self.native

    def call(self, messages, tools=None, callbacks=None, available_functions=None, **_):
        # CrewAI may follow a tool's result with a prompt of its own.
        read = next((it for it in messages[-3:][::-1] if it["role"] == "tool"), messages[-1])
        reply = self.script(str(read["content"]) + (messages[-1]["content"] if read is not messages[-1] else ""))
        self._track_token_usage_internal({"prompt_tokens": 100, "completion_tokens": 20})
        calls = calls_in(reply)
        if not self.native:
            written = [f"Action: {call['name']}\nAction Input: {json.dumps(call['args'])}" for call in calls]
            return f"Thought: Next.\n{written[0]}" if calls else f"Final Answer: {reply}"
        functions = [{"name": call["name"], "arguments": json.dumps(call["args"])} for call in calls]
        return [{"id": uuid.uuid4().hex, "function": function} for function in functions] or reply or "Done."

    async def acall(self, messages, **options):
        return self.call(messages, **options)


def agent(script, tools=(), role="clerk", native=True, **options) -> Agent:
    model = Model(model="gpt-4o", script=script, native=native)
    return Agent(role=role, goal="Help.", backstory="None.", llm=model, tools=list(tools), max_iter=100, **options)


def crew(*agents, description="Go.", task=None, **options) -> Crew:
    work = Task(description=description, expected_output="An answer.", agent=agents[0], **(task or {}))
    return Crew(agents=list(agents), tasks=[work], **options)
