"""What a test asks of the server: structured output, a larger context, and written replies."""

import re

import pytest

from merlin_site.errors import UserError
from tests.quizzes import PROTOCOLS, lay_out, quiz
from tests.servers import Say, sse
from tests.suites.samples import one

OPEN = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
CLOSED = OPEN | {"additionalProperties": False}
FORMATS = [
    '"json"',
    '{type = "object", properties = {n = {type = "integer"}}, required = ["n"]}',
    '{type = "object", properties = {n = {type = "integer"}}, required = ["n"], additionalProperties = false}',
]
NAMED = [{"name": "answer", "schema": OPEN, "strict": False}, {"name": "answer", "schema": CLOSED, "strict": True}]
REPLAY = """
[[test]]
name = "replay"
turns = [
    {prompt = "Hello", reply = "<think>A</think>Written"},
    {prompt = "Say ok", checks = [{type = "equals", value = "ok"}]},
    {prompt = "More", reply = "Written too"},
    {prompt = "Say it again"},
]
checks = [{type = "not_contains", value = "Written"}]
examples = {pass = [["ok", "ok"]], fail = [["no", "ok"]]}
"""


def with_keys(*keys):
    """A test for each line of keys."""
    suite = quiz(len(keys))
    for number, line in enumerate(keys, 1):
        suite = suite.replace(f'"q{number}"\n', f'"q{number}"\n{line}\n')
    return suite


def bodies(project, server, **provider):
    lay_out(project, server.provider(**provider), suite=with_keys("", *(f"format = {value}" for value in FORMATS)))
    project.run("bench")
    return [asked.body for asked in server.chats]


def test_ollama_gets_the_format(project, server):
    assert [body.get("format") for body in bodies(project, server)] == [None, "json", OPEN, CLOSED]


def test_chat_completions_is_strict_where_openai_can_be(project, server):
    schemas = [{"type": "json_schema", "json_schema": named} for named in NAMED]
    sent = [body.get("response_format") for body in bodies(project, server, type="openai")]
    assert sent == [None, {"type": "json_object"}, *schemas]


def test_responses_gets_the_format_beside_the_providers_own_options(project, server):
    server.answer = lambda asked: sse({"type": "response.completed", "response": {}})
    sent = bodies(project, server, type="openai", chat_path="responses", options={"verbosity": "low"})
    schemas = [{"type": "json_schema", **named} for named in NAMED]
    assert [body["text"].get("format") for body in sent] == [None, {"type": "json_object"}, *schemas]
    assert {body["text"]["verbosity"] for body in sent} == {"low"}


def test_anthropic_gets_a_closed_schema_or_is_told_to_write_json(project, server):
    sent = bodies(project, server, type="anthropic")
    closed = {"format": {"type": "json_schema", "schema": CLOSED}}
    assert [body.get("output_config") for body in sent] == [None, None, closed, closed]
    assert ["JSON" in body.get("system", "") for body in sent] == [False, True, False, False]


def test_the_order_of_a_schemas_keys_is_part_of_the_question(tmp_path):
    formats = ["format = {properties = {a = {}, b = {}}}", "format = {properties = {b = {}, a = {}}}", ""]
    assert len({one(tmp_path, with_keys(line)).ask_hash for line in formats}) == 3


@pytest.mark.parametrize("value", ['"yaml"', '{type = "objekt"}', "{const = 2026-01-01}"])
def test_a_format_that_no_server_takes_is_refused(tmp_path, value):
    with pytest.raises(UserError, match="format"):
        one(tmp_path, with_keys(f"format = {value}"))


def test_each_larger_context_is_loaded_once_and_starts_no_new_set_up(project, server):
    sizes = [32768, 16384, 100, 32768]
    lay_out(project, server.provider(concurrency=2), suite=with_keys(*(f"context_tokens = {n}" for n in sizes)))
    project.run("bench")
    assert [asked.body["options"]["num_ctx"] for asked in server.chats] == [8192, 16384, 32768, 32768]
    assert [event for event, _ in server.events] == ["load", "chat", "load", "chat", "load", "chat", "chat", "unload"]
    (result,) = project.stored("result")
    assert result["settings"]["max_context_tokens"] == 8192
    asked_with = {row["name"]: row["context_tokens"] for row in result["tests"]}
    assert asked_with == {"t1": 32768, "t2": 16384, "t3": None, "t4": 32768}


def test_a_providers_own_num_ctx_wins_with_a_warning(project, server):
    lay_out(project, server.provider(options={"num_ctx": 4096}), suite=with_keys("context_tokens = 9000"))
    assert "less than the context_tokens of 1 test" in project.run("bench").stderr
    assert server.chats[0].body["options"]["num_ctx"] == 4096


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_written_reply_is_sent_but_not_graded_or_counted(project, server, protocol):
    server.answer = lambda asked: Say("ok", tokens=(10, 5))
    lay_out(project, server.provider(type=protocol), suite=REPLAY)
    project.run("check")
    project.run("bench")
    said = [[m["content"] for m in asked.body["messages"] if m["role"] == "assistant"] for asked in server.chats]
    assert said == [["<think>A</think>Written"], ["<think>A</think>Written", "ok", "Written too"]]
    (row,) = project.rows()
    assert (row["status"], row["output_tokens"], row["checks"][0]["turn"]) == ("pass", 10, 2)
    assert [m["content"] for m in row["transcript"] if m.get("written")] == ["<think>A</think>Written", "Written too"]


def test_a_written_reply_is_part_of_the_question_and_cannot_come_last(tmp_path):
    assert one(tmp_path, REPLAY).ask_hash != one(tmp_path, REPLAY.replace("too", "also")).ask_hash
    with pytest.raises(UserError, match="the last turn"):
        one(tmp_path, REPLAY.replace('again"', 'again", reply = "ok"'))


@pytest.mark.parametrize("command", ["check", "doctor", "bench"])
def test_an_option_that_ollama_does_not_know_gets_a_warning(project, server, command):
    options = {"mirostat": 1, "top_k": 5, "think": False}
    lay_out(project, server.provider(options=options), server.provider("other", "openai", options={"logprobs": True}))
    done = project.run(command, status=None)
    assert re.findall(r'no option "(\w+)", and ignores it', done.stdout + done.stderr) == ["mirostat"]
