"""Learning from a reply that a model thinks, and making room for it."""

import json
import time

import pytest

from tests.quizzes import lay_out, prompts, quiz, statuses
from tests.servers import Raw, Say, sse

ROOM = 1024 + 4096


def ollama_cut_off(tokens=1024, wait_s=0, **message):
    time.sleep(wait_s)
    line = {"message": message, "done": True, "done_reason": "length", "prompt_eval_count": 10, "eval_count": tokens}
    return Raw(json.dumps(line).encode())


def limit(asked):
    return asked.body.get("max_tokens") or asked.body["options"]["num_predict"]


def thinker(cut_off):
    return lambda asked: Say("ok", thinking="hm", tokens=(10, 2000)) if limit(asked) > 2000 else cut_off


HIDDEN_BY_OPENAI = sse(
    {"choices": [{"delta": {"content": "o"}, "finish_reason": "length"}]},
    {
        "usage": {
            "prompt_tokens": 10,
            "completion_tokens": 1024,
            "completion_tokens_details": {"reasoning_tokens": 1023},
        }
    },
)
OMITTED_BY_ANTHROPIC = sse(
    {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}},
    {"type": "content_block_start", "index": 1, "content_block": {"type": "text", "text": "o"}},
    {"type": "message_delta", "delta": {"stop_reason": "max_tokens"}},
    {"type": "message_stop"},
)


@pytest.mark.parametrize(
    ("keys", "cut_off"),
    [
        ({"options": {"think": False}}, ollama_cut_off(thinking="hm")),
        ({}, ollama_cut_off(content="<think>hm")),
        ({"type": "openai"}, HIDDEN_BY_OPENAI),
        ({"type": "openai"}, sse({"choices": [{"finish_reason": "length"}]})),
        ({"type": "anthropic"}, OMITTED_BY_ANTHROPIC),
    ],
)
def test_a_reply_that_thinking_cut_off_is_asked_again_once_and_priced_once(project, server, keys, cut_off):
    server.answer = thinker(cut_off)
    lay_out(project, server.provider(input_cost_per_mtok=0, output_cost_per_mtok=1000, **keys), suite=2)
    project.run("bench")
    assert [(asked.prompt, limit(asked)) for asked in server.chats] == [("q1", 1024), ("q1", ROOM), ("q2", ROOM)]
    rows = [(row["status"], row["attempts"], row["max_tokens"], row["cost_usd"]) for row in project.rows()]
    assert rows == [("pass", 2, ROOM, 2), ("pass", 1, ROOM, 2)]
    assert project.json("bench", "--stale")["providers"] == []


def test_suites_from_before_and_after_the_learning_are_one_set_up(project, server):
    server.answer = lambda asked: thinker(ollama_cut_off(thinking="hm"))(asked) if asked.prompt == "q2" else "ok"
    lay_out(project, server.provider(), suite=2)
    project.write("suites/early.toml", quiz(1))
    project.run("bench", "--suite", "early,quiz")
    assert [result["settings"]["thinking_tokens"] for result in project.stored("result")] == [0, 4096]
    assert project.json("bench", "--stale")["providers"] == []
    assert "stale" not in project.run("bench", "--history").stdout


def test_a_forbidden_allowance_is_not_learnt_and_is_another_set_up(project, server):
    server.answer = thinker(ollama_cut_off(thinking="hm"))
    lay_out(project, server.provider())
    project.run("bench")
    lay_out(project, server.provider(thinking_tokens=0))
    project.run("bench", "--stale")
    assert [limit(asked) for asked in server.chats] == [1024, ROOM, 1024]
    assert [row["status"] for row in project.rows()] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("keys", "reply"),
    [({}, ollama_cut_off(content="on and on")), ({"options": {"num_predict": 1024}}, ollama_cut_off(thinking="hm"))],
)
def test_nothing_is_asked_again_if_the_allowance_cannot_help(project, server, keys, reply):
    server.answer = lambda asked: reply
    lay_out(project, server.provider(**keys))
    project.run("bench")
    assert (prompts(server), statuses(project)) == (["q1"], [("t1", "fail")])


def test_the_prompt_cache_does_not_shorten_the_request_that_is_asked_again(project, server):
    server.answer = lambda asked: "ok" if limit(asked) == ROOM else ollama_cut_off(thinking="hm", wait_s=0.3)
    lay_out(project, server.provider())
    project.run("bench")
    (row,) = project.rows()
    assert 300 <= row["ttft_ms"] <= row["latency_ms"]


def test_ollama_is_loaded_again_with_room_for_the_thinking(project, server):
    server.answer = thinker(ollama_cut_off(thinking="hm"))
    lay_out(project, server.provider())
    project.run("bench")
    assert [asked.body["options"]["num_ctx"] for asked in server.chats] == [8192, 8192 + 4096]
    assert [what for what, _ in server.events] == ["load", "chat", "load", "chat", "unload"]


@pytest.mark.parametrize(
    ("keys", "context"),
    [
        ({}, 12288),
        ({"max_context_tokens": 8192}, 8192),
        ({"options": {"num_ctx": 8192}}, 8192),
        ({"max_context_tokens": 7000, "grow_context": True}, 11096),
    ],
)
def test_the_context_holds_the_allowance_or_bench_says_that_it_does_not(project, server, keys, context):
    server.models["m:1b"] = {"capabilities": ["completion", "thinking"]}
    lay_out(project, server.provider(**keys), suite=quiz(1) + "max_tokens = 6000\n")
    warned = "8,192 tokens cannot hold" in project.run("bench").stderr
    assert (server.chats[0].body["options"]["num_ctx"], warned) == (context, context < 6000 + 4096)


def test_a_reply_that_the_context_cut_short_is_named_once(project, server):
    server.answer = lambda asked: ollama_cut_off(tokens=246, content="Once upon")
    lay_out(project, server.provider(), suite=2)
    assert project.run("bench").stderr.count("cut off at 256 tokens") == 1
