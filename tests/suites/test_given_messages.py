"""`messages`, `next_call` and `images`, from the suite file to each protocol's request."""

import base64
import hashlib
import json

import pytest

from merlin_site.errors import UserError
from merlin_site.suites.hashing import question_hash
from merlin_site.suites.loading import load_suite
from tests.servers import Say, complaint, sse

PNG = b"\x89PNG\r\n\x1a\n a red square"
BASE64 = base64.b64encode(PNG).decode()
URL = f"data:image/png;base64,{BASE64}"
PATH = {"type": "object", "properties": {"path": {"type": "string"}, "why": {"type": "string"}}}
REQUEST = {
    "tools": [{"type": "function", "function": {"name": "read", "parameters": PATH | {"required": ["path", "why"]}}}],
    "messages": [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Read a, then b."},
        {"role": "assistant", "tool_calls": [{"id": "x.1", "function": {"name": "read", "arguments": '{"path":"a"}'}}]},
        {"role": "tool", "tool_call_id": "x.1", "content": "alpha"},
        {"role": "assistant", "content": "The later answer."},
    ],
}
NEXT_CALL = """
    [[test]]
    name = "next"
    messages_file = "chat.json"
    messages_count = 4
    next_call = true
    checks = [{ type = "tool_called", name = "read", arguments = { path = "PATH" } }, { type = "no_other_calls" }]
    examples.pass = [[{ tool = "read", arguments = { path = "PATH", why = "asked" } }]]
"""
LOOK = (
    '[[test]]\nname = "look"\nprompt = "Colour?"\nimages = ["a.png"]\nchecks = [{ type = "contains", value = "red" }]\n'
)
READ_B = ("read", {"path": "b", "why": "asked"})
RESPONSES = {"type": "openai", "chat_path": "/responses"}


def bench(project, server, suite, **provider):
    project.write("fledge.toml", server.provider(**provider))
    project.write("suites/chat.json", json.dumps(REQUEST))
    project.write("suites/s.toml", suite)
    (project.root / "suites/a.png").write_bytes(PNG)
    project.run("bench", "--suite", "s", status=None)
    (row,) = project.rows()
    return row


def responds(**event):
    return lambda asked: sse(event, {"type": "response.completed", "response": {}})


@pytest.mark.parametrize("provider", [{"type": "ollama"}, {"type": "openai"}, {"type": "anthropic"}, RESPONSES])
def test_a_conversation_goes_on_from_a_tools_result_in_every_protocol(project, server, provider):
    item = {"type": "function_call", "call_id": "1", "name": "read", "arguments": json.dumps(READ_B[1])}
    by_responses = responds(type="response.output_item.done", item=item)
    server.answer = by_responses if provider is RESPONSES else lambda asked: Say(calls=[READ_B])
    row = bench(project, server, NEXT_CALL.replace("PATH", "b"), **provider)
    (asked,) = server.chats
    sent = json.dumps(asked.body)
    assert (row["status"], row["tool_calls"]) == ("pass", 1)
    assert (sent.count("Be brief."), sent.count("c00002000"), sent.count("The later answer.")) == (1, 2, 0)
    assert "alpha" in json.dumps((asked.body.get("messages") or asked.body["input"])[-1])
    assert len(asked.body["tools"]) == 1
    project.run("check", "--suite", "s")


@pytest.mark.parametrize(
    ("wanted", "reply", "reason"),
    [
        ("a", Say("Done."), "did not call"),
        ("b", Say(calls=[("read", {"path": "b"})]), "was refused"),
        ("b", Say(calls=[READ_B, ("delete", {})]), "was not wanted"),
    ],
)
def test_only_the_models_own_fitting_calls_count(project, server, wanted, reply, reason):
    server.answer = lambda asked: reply
    row = bench(project, server, NEXT_CALL.replace("PATH", wanted))
    assert (row["status"], row.get("tool_calls", 0), len(server.chats)) == ("fail", len(reply.calls), 1)
    assert any(reason in check["reason"] for check in row["checks"] if not check["passed"])


@pytest.mark.parametrize(
    ("provider", "key", "first"),
    [
        ({"type": "ollama"}, "images", BASE64),
        ({"type": "openai"}, "content", {"type": "image_url", "image_url": {"url": URL}}),
        (RESPONSES, "content", {"type": "input_image", "image_url": URL}),
        (
            {"type": "anthropic"},
            "content",
            {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": BASE64}},
        ),
    ],
)
def test_an_image_is_sent_in_every_protocol_and_only_its_hash_is_stored(project, server, provider, key, first):
    server.models["m:1b"] = {"capabilities": ["completion", "vision"]}
    by_responses = responds(type="response.output_text.delta", delta="red")
    server.answer = by_responses if provider is RESPONSES else lambda asked: "red"
    row = bench(project, server, LOOK, **provider)
    body = server.chats[0].body
    (message,) = body.get("messages") or body["input"]
    assert (row["status"], message[key][0]) == ("pass", first)
    assert "Colour?" in json.dumps(message)
    assert row["transcript"][0]["images"] == [hashlib.sha256(PNG).hexdigest()]
    assert BASE64 not in json.dumps(project.stored("result"))


@pytest.mark.parametrize(("type", "requests"), [("ollama", 0), ("openai", 1)])
def test_a_model_that_cannot_see_is_unsupported(project, server, type, requests):
    server.answer = lambda asked: complaint(500, "image input is not supported - hint: provide the mmproj")
    row = bench(project, server, LOOK, type=type)
    assert (row["status"], len(server.chats)) == ("unsupported", requests)
    assert row["error"].startswith("the model cannot see images")


def load(project, keys):
    project.write("chat.json", json.dumps(REQUEST))
    suite = project.write("s.toml", f'[[test]]\nname = "t"\nchecks = [{{ type = "not_empty" }}]\n{keys}')
    return load_suite(suite).tests[0]


def test_what_is_given_is_hashed_and_the_names_of_its_files_are_not(project):
    for name, data in {"a.png": PNG, "same.png": PNG, "other.png": PNG + b"!"}.items():
        (project.root / name).write_bytes(data)
    different = [
        'prompt = "Hi"',
        'prompt = "Hi"\nimages = ["a.png"]',
        'prompt = "Hi"\nimages = ["other.png"]',
        'turns = [{ prompt = "Ho", images = ["a.png"] }]',
        'turns = [{ prompt = "Ho", images = ["other.png"] }]',
        'messages = [{ role = "user", content = "One" }]',
        'messages = [{ role = "user", content = "Two" }]',
        'next_call = true\nmessages_file = "chat.json"\nmessages_count = 2',
        'next_call = true\nmessages_file = "chat.json"\nmessages_count = 4',
    ]
    tests = [load(project, keys) for keys in different]
    assert len({test.ask_hash for test in tests}) == len(set(map(question_hash, tests))) == len(different)
    assert load(project, 'prompt = "Hi"\nnext_call = true').ask_hash != tests[0].ask_hash
    assert load(project, 'prompt = "Hi"\nimages = ["same.png"]').hash == tests[1].hash
    assert load(project, 'prompt = "Hi"\nimages = []\nnext_call = false').hash == tests[0].hash
    project.write("one.json", '[{"role": "user", "content": "One"}]')
    assert load(project, 'messages_file = "one.json"').hash == tests[5].hash


def test_a_datasets_row_fills_the_messages_and_chooses_the_image(project):
    (project.root / "a.png").write_bytes(PNG)
    project.write("rows.jsonl", '{"file": "a.png", "said": "Earlier"}')
    keys = 'dataset = "rows.jsonl"\nprompt = "Hi"\nimages = ["{{ file }}"]\n'
    test = load(project, keys + 'messages = [{ role = "user", content = "{{ said }}" }]')
    assert (test.history[0].content, test.pictures[test.images[0]]) == ("Earlier", URL)


@pytest.mark.parametrize(
    ("keys", "fault"),
    [
        ('messages_file = "chat.json"', "nothing to answer"),
        ('messages_file = "chat.json"\nmessages_count = 3', "before each tool call has its result"),
        ('messages_file = "chat.json"\nmessages_count = 9', "has 5 messages"),
        ('messages_file = "chat.json"\nmessages_count = 4', "the tool returns nothing"),
        ('messages_file = "s.toml"', "s.toml: JSON is malformed"),
        ('messages = [{ role = "usr", content = "Hi" }]', 'message 1: unknown role "usr"; did you mean "user"'),
        ('messages = [{ role = "user", text = "Hi" }]', 'message 1: "content" is missing'),
        ('messages = [{ role = "tool", content = "4" }]', "message 1: this result follows no call"),
        ('prompt = "Hi"\nimages = ["chat.json"]', "chat.json: the image is not PNG"),
        ('prompt = "Hi"\nimages = ["../a.png"]', "outside the project"),
        ('next_call = true\nturns = [{ prompt = "1" }, { prompt = "2" }]', "ends the test at the first reply"),
    ],
)
def test_what_could_not_be_asked_is_refused(project, keys, fault):
    with pytest.raises(UserError, match=fault):
        load(project, keys)
