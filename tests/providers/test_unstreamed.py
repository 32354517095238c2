"""Providers with `stream = false`."""

import json
import time

import pytest

from tests.quizzes import WEATHER, lay_out
from tests.servers import Raw

CITY = {"city": "Paris"}
CALL = {"name": "get_weather", "arguments": json.dumps(CITY)}
USAGE = {"input_tokens": 10, "output_tokens": 5}


def ollama(text, calls):
    calls = [{"function": {"name": "get_weather", "arguments": CITY}}] * calls
    message = {"content": text, "thinking": "Hm.", "tool_calls": calls}
    return {"message": message, "done": True, "prompt_eval_count": 10, "eval_count": 5}


def openai(text, calls):
    message = {"content": text or None, "reasoning": "Hm.", "tool_calls": [{"function": CALL}] * calls}
    usage = {"prompt_tokens": 10, "completion_tokens": 5}
    return {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}], "usage": usage}


def anthropic(text, calls):
    content = [{"type": "thinking", "thinking": "Hm.", "signature": "s"}, {"type": "text", "text": text}]
    content += [{"type": "tool_use", "id": f"c{n}", "name": "get_weather", "input": CITY} for n in range(calls)]
    return {"type": "message", "content": content, "stop_reason": "end_turn", "usage": USAGE}


def responses(text, calls):
    output = [
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]},
        {"type": "message", "content": [{"type": "output_text", "text": text}]},
        *({"type": "function_call", "call_id": f"c{n}", **CALL} for n in range(calls)),
    ]
    return {"status": "completed", "error": None, "output": output, "usage": USAGE}


KEYS = {
    ollama: {"type": "ollama"},
    openai: {"type": "openai"},
    anthropic: {"type": "anthropic"},
    responses: {"type": "openai", "chat_path": "/responses"},
}


def whole(body):
    return Raw(json.dumps(body, indent=2).encode(), headers={"Content-Type": "application/json"})


@pytest.mark.parametrize("protocol", KEYS)
def test_a_whole_reply_gives_everything_but_ttft(project, server, protocol):
    server.answer = lambda asked: whole(protocol("", 2) if len(server.chats) == 1 else protocol("It is sunny.", 0))
    lay_out(project, server.provider(stream=False, **KEYS[protocol]), suite=WEATHER)
    project.run("bench")
    (row,) = project.rows()
    assert (row["status"], row["reply"], row["tool_calls"]) == ("pass", "It is sunny.", 2)
    assert (row["input_tokens"], row["output_tokens"]) == (20, 10)
    assert (row["ttft_ms"], row["tokens_per_second"]) == (None, None)
    assert row["latency_ms"] > 0
    assert row["transcript"][-1]["thinking"] == "Hm."
    assert [(asked.body["stream"], "stream_options" in asked.body) for asked in server.chats] == [(False, False)] * 2


@pytest.mark.parametrize("protocol", KEYS)
@pytest.mark.parametrize("body", [{}, {"error": {"message": "It broke."}}, "text"])
def test_a_body_with_no_reply_is_an_error_and_not_a_failure(project, server, protocol, body):
    server.answer = lambda asked: whole(body)
    lay_out(project, server.provider(stream=False, retries=0, **KEYS[protocol]))
    project.run("bench", status=1)
    assert [row["status"] for row in project.rows()] == ["error"]


def test_the_silence_before_a_whole_reply_is_no_stall(project, server):
    server.answer = lambda asked: time.sleep(0.3) or whole(openai("ok", 0))
    lay_out(project, server.provider(type="openai", stream=False, stall_timeout_s=0.1))
    project.run("bench")
    assert [row["status"] for row in project.rows()] == ["pass"]


def test_a_server_that_does_not_stream_is_told_the_key(project, server):
    server.answer = lambda asked: whole(openai("ok", 0))
    lay_out(project, server.provider(type="openai"))
    assert "stream = false" in project.run("bench", status=1).stderr
