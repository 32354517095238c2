"""What merlin sends, and to whom."""

import json

import pytest

from merlin_site.config.settings import Provider
from merlin_site.providers.address import key_variable, ollama_url
from tests.quizzes import PROTOCOLS, WEATHER, lay_out, prompts
from tests.servers import Raw, Say

KEY = "sk-test-0123456789abcdef"


def test_ollama_is_loaded_with_the_same_options_and_never_cuts_a_prompt(project, server):
    lay_out(project, server.provider(max_context_tokens=4096, options={"top_k": 5, "think": False}))
    project.run("bench")
    body = server.chats[0].body
    assert (body["truncate"], body["shift"], body["think"], body["stream"]) == (False, False, False, True)
    assert body["options"] == {"temperature": 0, "num_predict": 1024, "seed": 42, "num_ctx": 4096, "top_k": 5}
    assert server.events == [("load", "m:1b"), ("chat", "m:1b"), ("unload", "m:1b")]


@pytest.mark.parametrize(("keys", "limit"), [({}, 1024 + 4096), ({"thinking_tokens": 10}, 1034)])
def test_a_model_that_thinks_gets_tokens_for_it(project, server, keys, limit):
    server.models["m:1b"] = {"capabilities": ["completion", "thinking"]}
    lay_out(project, server.provider(**keys))
    project.run("bench")
    assert server.chats[0].body["options"]["num_predict"] == project.rows()[0]["max_tokens"] == limit


def test_inline_thinking_is_not_graded(project, server):
    server.answer = lambda asked: "<think>ok, ok</think>\nno"
    lay_out(project, server.provider())
    project.run("bench")
    (row,) = project.rows()
    assert (row["status"], row["reply"], row["transcript"][-1]["thinking"]) == ("fail", "no", "ok, ok")


def test_parameters_that_a_model_refuses_are_replaced_or_dropped_and_recorded(project, server):
    def answer(asked):
        for name in {"max_tokens", "temperature"} & set(asked.body):
            return Raw(json.dumps({"error": {"message": f"Unsupported parameter: '{name}'"}}).encode(), 400)
        return "ok"

    server.answer = answer
    lay_out(project, server.provider(type="openai"), suite=2)
    project.run("bench")
    (result,) = project.stored("result")
    assert server.chats[-1].body["max_completion_tokens"] == 1024
    assert prompts(server) == ["q1", "q1", "q1", "q2"]
    assert result["settings"]["refused"] == ["max_tokens", "temperature"]
    assert [(row["status"], row["attempts"], row["temperature"]) for row in result["tests"]] == [("pass", 1, None)] * 2


def call_then_answer(*calls):
    return lambda asked: "Sunny." if len(asked.body["messages"]) > 2 else Say(thinking="hm", calls=calls)


@pytest.mark.parametrize(
    ("protocol", "call", "result"),
    [
        (
            "ollama",
            {"name": "get_weather", "arguments": {"city": "Paris"}},
            {"role": "tool", "tool_name": "get_weather"},
        ),
        ("openai", {"name": "get_weather", "arguments": '{"city":"Paris"}'}, {"role": "tool", "tool_call_id": "c0"}),
    ],
)
def test_a_call_goes_back_in_the_form_it_came(project, server, protocol, call, result):
    server.answer = call_then_answer(("get_weather", {"city": "Paris"}))
    lay_out(project, server.provider(type=protocol), suite=WEATHER)
    project.run("bench")
    system, _, assistant, tool = server.chats[1].body["messages"]
    assert system == {"role": "system", "content": "Be brief."}
    assert assistant["tool_calls"][0]["function"] == call
    assert tool.items() >= (result | {"content": "18 C and sunny"}).items()
    (row,) = project.rows()
    assert (row["status"], row["tool_calls"], row["expected_tool_calls"], row["input_tokens"]) == ("pass", 1, 1, 20)


def test_anthropic_gets_signed_thinking_back_and_parallel_results_in_one_turn(project, server):
    server.answer = call_then_answer(("get_weather", {"city": "Paris"}), ("get_weather", {"city": "Lyon"}))
    lay_out(project, server.provider(type="anthropic"), suite=WEATHER)
    project.run("bench")
    body = server.chats[1].body
    _, assistant, results = body["messages"]
    assert (body["system"], body["tools"][0]["input_schema"]["required"]) == ("Be brief.", ["city"])
    assert assistant["content"][0] == {"type": "thinking", "thinking": "hm", "signature": "signed"}
    assert [block["tool_use_id"] for block in results["content"]] == [block["id"] for block in assistant["content"][1:]]


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("call", [("rm", {}), ("get_weather", {"town": 1}), ("get_weather", '{"city": "Par')])
def test_a_bad_call_made_for_ever_is_the_models_failure(project, server, protocol, call):
    server.answer = lambda asked: Say(calls=(call,))
    lay_out(project, server.provider(type=protocol), suite=WEATHER)
    project.run("bench")
    (row,) = project.rows()
    assert (row["status"], row["tool_calls"], len(server.chats)) == ("fail", 3, 3)
    assert row["transcript"][3]["content"].startswith("Error")


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_model_sees_its_earlier_replies(project, server, protocol):
    server.answer = lambda asked: f"re {asked.prompt}"
    suite = (
        '[[test]]\nname = "t"\nturns = [{prompt = "a"}, {prompt = "b"}]\nchecks = [{type = "equals", value = "re b"}]'
    )
    lay_out(project, server.provider(type=protocol), suite=suite)
    project.run("bench")
    assert [message["content"] for message in server.chats[1].body["messages"]] == ["a", "re a", "b"]
    assert project.rows()[0]["status"] == "pass"


def test_a_vendors_key_is_not_sent_to_another_server(project, server):
    lay_out(project, *(server.provider("m:1b" if type == "ollama" else type, type) for type in PROTOCOLS))
    project.run("bench", env=dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "OLLAMA_API_KEY"], KEY))
    assert len(server.chats) == 3
    assert KEY not in str([asked.headers for asked in server.chats])


@pytest.mark.parametrize(
    ("type", "url", "variable"),
    [
        ("openai", None, "OPENAI_API_KEY"),
        ("anthropic", None, "ANTHROPIC_API_KEY"),
        ("ollama", "https://ollama.com", "OLLAMA_API_KEY"),
        ("openai", "http://api.openai.com/v1", None),
        ("openai", "https://api.openai.com.example/v1", None),
    ],
)
def test_a_key_has_a_default_only_at_its_vendors_address(type, url, variable):
    assert key_variable(Provider(type=type, model="m", base_url=url)) == variable


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_key_that_the_server_repeats_is_written_nowhere(project, server, protocol):
    echo = Say(f"ok {KEY}", thinking=KEY, model=KEY, calls=((KEY, {"key": KEY}),))
    replies = {"q1": echo, "q2": Raw(f"bad key {KEY}".encode(), 400)}
    server.answer = lambda asked: replies[asked.prompt]
    lay_out(project, server.provider(type=protocol, api_key_env="MY_KEY"), suite=2)
    done = project.run("bench", status=1, env={"MY_KEY": KEY})
    assert server.chats[0].headers["authorization"] == f"Bearer {KEY}"
    assert KEY not in done.stdout + done.stderr + "".join(file.read_text() for file in project.root.rglob("*.json"))


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":8080", "http://127.0.0.1:8080"),
        ("gpu-box", "http://gpu-box:11434"),
        ("[::1]:9", "http://[::1]:9"),
        ("https://gpu-box/ollama", "https://gpu-box/ollama"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(monkeypatch, host, url):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert ollama_url() == url


def test_openrouters_thinking_goes_back_as_the_one_block_that_was_signed(project, server):
    pieces = [{"text": "Ask ", "signature": ""}, {"text": "the tool."}, {"signature": "signed"}]
    deltas = [{"reasoning_details": [{"type": "reasoning.text", "index": 0, **piece}]} for piece in pieces]
    deltas.append({"tool_calls": [{"id": "c", "function": {"name": "get_weather", "arguments": '{"city":"Paris"}'}}]})
    stream = (
        "".join(f"data: {json.dumps({'choices': [{'delta': delta}]})}\n\n" for delta in deltas) + "data: [DONE]\n\n"
    )
    first = Raw(stream.encode(), headers={"Content-Type": "text/event-stream"})
    server.answer = lambda asked: first if len(server.chats) == 1 else "Sunny."
    lay_out(project, server.provider(type="openai"), suite=WEATHER)
    project.run("bench")
    whole = {"type": "reasoning.text", "index": 0, "text": "Ask the tool.", "signature": "signed"}
    assert server.chats[1].body["messages"][2]["reasoning_details"] == [whole]


def test_anthropics_limit_leaves_room_for_the_thinking_budget(project, server):
    lay_out(
        project, server.provider(type="anthropic", options={"thinking": {"type": "enabled", "budget_tokens": 9000}})
    )
    project.run("bench")
    assert (server.chats[0].body["max_tokens"], "temperature" in server.chats[0].body) == (9000 + 1024, False)


def test_a_row_records_the_options_that_won_over_the_test(project, server):
    lay_out(project, server.provider(options={"temperature": 0.7, "num_predict": 50}))
    project.run("bench")
    (row,), sent = project.rows(), server.chats[0].body["options"]
    assert (row["temperature"], row["max_tokens"]) == (sent["temperature"], sent["num_predict"]) == (0.7, 50)


@pytest.mark.parametrize(
    ("options", "extra"),
    [({"reasoning_effort": "low"}, 4096), ({"reasoning": {"effort": "high"}}, 4096), ({"reasoning_effort": "none"}, 0)],
)
def test_a_model_that_is_told_to_reason_gets_tokens_for_it(project, server, options, extra):
    lay_out(project, server.provider(type="openai", options=options))
    project.run("bench")
    assert server.chats[0].body["max_tokens"] == 1024 + extra
