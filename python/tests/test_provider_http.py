from conftest import needs, policy

needs("langgraph")

import httpx
import pytest
from langgraph.graph import START, MessagesState, StateGraph

from killcord.langgraph import guard

HELLO = [{"role": "user", "content": "Hi"}]


def in_graph(work, usd):
    graph = StateGraph(MessagesState).add_node("work", lambda _: work() or {}).add_edge(START, "work").compile()
    guard(graph, policy=policy(budgets=[{"usd": usd, "per": "agent", "then": "deny"}])).invoke({"messages": ["Go."]})


def test_an_apps_own_api_with_a_model_apis_path_is_left_alone():
    client = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(201)))

    def work():
        assert client.post("https://shop.test/messages", json={"model": "Corolla", "content": "Hi"}).status_code == 201
        assert client.post("https://llm.test/messages", json={"model": "Corolla", "messages": HELLO}).status_code == 402

    in_graph(work, 1)


def test_an_attempt_that_times_out_is_charged_when_its_retry_succeeds(operator):
    needs("langchain_openai")
    from langchain_openai import ChatOpenAI

    attempts = []

    def answer(request):
        attempts.append(request)
        if len(attempts) == 1:
            raise httpx.ReadTimeout("Too slow.")
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Hi."}}
        return httpx.Response(200, json={"choices": [choice], "usage": {"prompt_tokens": 70, "completion_tokens": 30}})

    client = httpx.Client(transport=httpx.MockTransport(answer))
    model = ChatOpenAI(model="gpt-4o", max_tokens=500, api_key="none", base_url="https://llm.test", http_client=client)
    in_graph(lambda: model.invoke("Hi") and None, 1)
    assert len(attempts) == 2
    assert 600 < operator.tokens() < 700


def test_a_request_that_times_out_is_charged():
    def time_out(_):
        raise httpx.ReadTimeout("Too slow.")

    client = httpx.Client(transport=httpx.MockTransport(time_out))

    def ask():
        body = {"model": "gpt-4o", "max_tokens": 4000, "messages": HELLO}
        return client.post("https://llm.test/v1/chat/completions", json=body)

    def work():
        with pytest.raises(httpx.ReadTimeout):
            ask()
        assert ask().status_code == 402

    in_graph(work, 0.041)
