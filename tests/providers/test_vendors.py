"""The ways in which vendors differ. The traffic is written from their documentation and bug reports, not recorded."""

import json

import pytest

from tests.quizzes import WEATHER, lay_out, quiz, statuses
from tests.servers import Raw, Say, complaint, sse

PARIS = {"name": "get_weather", "arguments": '{"city":"Paris"}'}
PRICES = {"input_cost_per_mtok": 1e6, "output_cost_per_mtok": 2e6}
NO_TOOLS_HERE = (
    "Function tools with reasoning_effort are not supported for m in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
)
REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "call_a", **PARIS}


def chat(*deltas, finish="stop", usage=None):
    ending = {"choices": [{"delta": {}, "finish_reason": finish}], "usage": usage}
    return sse(*({"choices": [{"delta": delta}]} for delta in deltas), ending)


def response(*items, text="", incomplete=None):
    events = [{"type": "response.created", "response": {"usage": None}}]
    for index, item in enumerate(items):
        events.append({"type": "response.output_item.added", "output_index": index, "item": item | {"arguments": ""}})
        events.append({"type": "response.function_call_arguments.delta", "delta": item.get("arguments", "")})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    usage = {
        "input_tokens": 100,
        "input_tokens_details": {"cached_tokens": 60},
        "output_tokens": 30,
        "output_tokens_details": {"reasoning_tokens": 20 if REASONING in items else 0},
    }
    ending = {"model": "m:1b", "usage": usage, "incomplete_details": incomplete and {"reason": incomplete}}
    last = {"type": "response.incomplete" if incomplete else "response.completed", "response": ending}
    return sse(*events, {"type": "response.output_text.delta", "delta": text}, last)


def script(server, *replies):
    server.answer = lambda asked: replies[len(server.chats) - 1]


def test_tests_with_tools_move_to_responses_when_chat_completions_refuses_them(project, server):
    no_temperature = complaint(400, "Unsupported parameter: 'temperature' is not supported with this model.")
    script(
        server, complaint(400, NO_TOOLS_HERE), no_temperature, response(REASONING, CALL), response(text="Sun."), "ok"
    )
    lay_out(project, server.provider(type="openai", options={"reasoning_effort": "low"}), suite=WEATHER + quiz(1))
    project.run("bench")
    assert [asked.path.rpartition("/")[2] for asked in server.chats] == [
        "completions",
        *["responses"] * 3,
        "completions",
    ]
    body = server.chats[3].body
    assert body["input"] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "What is the weather in Paris?"},
        REASONING,
        CALL,
        {"type": "function_call_output", "call_id": "call_a", "output": "18 C and sunny"},
    ]
    assert (body["reasoning"], body["store"], body["max_output_tokens"]) == ({"effort": "low"}, False, 60 + 4096)
    assert (body["tools"][0]["name"], body["tools"][0]["strict"]) == ("get_weather", False)
    assert not {"seed", "temperature", "reasoning_effort", "messages"} & set(body)
    weather, plain = project.rows()
    assert (weather["status"], weather["attempts"], weather["cached_tokens"], plain["status"]) == (
        "pass",
        1,
        120,
        "pass",
    )
    assert project.json("bench", "--stale")["providers"] == []


def test_a_model_that_only_speaks_responses_is_refused_once(project, server):
    refusal = complaint(404, "This model is only supported in v1/responses and not in v1/chat/completions.")
    script(server, refusal, response(REASONING, incomplete="max_output_tokens"), *[response(text="ok")] * 2)
    lay_out(project, server.provider(type="openai"), suite=2)
    project.run("bench")
    assert [asked.body["max_output_tokens"] for asked in server.chats[1:]] == [1024, 5120, 5120]
    assert statuses(project) == [("t1", "pass"), ("t2", "pass")]


@pytest.mark.parametrize(
    "broken",
    [
        sse({"type": "response.failed", "response": {"error": {"code": "server_error", "message": "Oops"}}}),
        sse({"type": "error", "code": "server_error", "message": "Oops"}),
        sse({"type": "response.output_text.delta", "delta": "ok"}),
    ],
)
def test_a_response_that_fails_or_stops_is_asked_again(project, server, broken):
    script(server, broken, response(text="ok"))
    lay_out(project, server.provider(type="openai", chat_path="/responses"))
    project.run("bench")
    assert [(row["status"], row["attempts"]) for row in project.rows()] == [("pass", 2)]


def test_gemini_gets_the_signature_back_on_the_call_that_had_it(project, server):
    extra = {"google": {"thought_signature": "signed"}}
    calls = [{"id": "a", "function": PARIS, "extra_content": extra}, {"id": "b", "function": PARIS}]
    script(server, chat({"tool_calls": calls}), "Sunny.")
    lay_out(project, server.provider(type="openai"), suite=WEATHER)
    project.run("bench")
    assert [call.get("extra_content") for call in server.chats[1].body["messages"][2]["tool_calls"]] == [extra, None]


@pytest.mark.parametrize(
    ("field", "pieces", "sent"),
    [("reasoning_content", ["Ask ", "it."], "Ask it."), ("reasoning_content", [""], ""), ("reasoning", ["Ask."], None)],
)
def test_reasoning_content_goes_back_only_to_a_vendor_that_sent_it(project, server, field, pieces, sent):
    call = {"tool_calls": [{"id": "a", "function": PARIS}]}
    script(server, chat(*({field: piece} for piece in pieces), call), "Sunny.")
    lay_out(project, server.provider(type="openai"), suite=WEATHER)
    project.run("bench")
    assert server.chats[1].body["messages"][2].get("reasoning_content") == sent


def test_mistrals_content_can_be_a_list_of_parts(project, server):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}
    script(server, chat({"content": [thinking]}, {"content": [{"type": "text", "text": "o"}]}, {"content": "k"}))
    lay_out(project, server.provider(type="openai"))
    project.run("bench")
    (row,) = project.rows()
    assert (row["status"], row["reply"], row["transcript"][-1]["thinking"]) == ("pass", "ok", "hm")


@pytest.mark.parametrize(
    "usage",
    [
        {"completion_tokens": 510, "total_tokens": 520, "completion_tokens_details": {"reasoning_tokens": 500}},
        {"completion_tokens": 10, "total_tokens": 520, "completion_tokens_details": {"reasoning_tokens": 500}},
        {"completion_tokens": 10, "total_tokens": 520},
        {"completion_tokens": 10, "completion_tokens_details": {"reasoning_tokens": 500}},
    ],
)
def test_reasoning_tokens_are_billed_once_wherever_they_are_counted(project, server, usage):
    script(server, chat({"content": "ok"}, usage=usage | {"prompt_tokens": 10}))
    lay_out(project, server.provider(type="openai", **PRICES))
    project.run("bench")
    assert [(row["output_tokens"], row["cost_usd"]) for row in project.rows()] == [(510, 10 + 2 * 510)]


def message(stop_reason="end_turn", **usage):
    return sse(
        {"type": "message_start", "message": {"usage": usage}},
        {"type": "content_block_start", "content_block": {"type": "text", "text": "ok"}},
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}},
        {"type": "message_stop"},
    )


COUNTS = {"prompt_tokens": 100, "completion_tokens": 5}


@pytest.mark.parametrize(
    ("type", "reply", "cost"),
    [
        ("openai", chat({"content": "ok"}, usage=COUNTS | {"prompt_tokens_details": {"cached_tokens": 80}}), 38),
        ("openai", chat({"content": "ok"}, usage=COUNTS | {"prompt_cache_hit_tokens": 80}), 38),
        (
            "anthropic",
            message(input_tokens=12, cache_read_input_tokens=80, cache_creation_input_tokens=8, output_tokens=5),
            12 + 8 + 10 + 10,
        ),
    ],
)
def test_cached_tokens_have_their_own_price(project, server, type, reply, cost):
    script(server, reply, reply)
    cheaper = {"cached_input_cost_per_mtok": 1e5, "cache_write_cost_per_mtok": 1.25e6}
    lay_out(project, server.provider("cheaper", type, **PRICES, **cheaper), server.provider("plain", type, **PRICES))
    project.run("bench")
    assert [row["cost_usd"] for row in project.rows()] == pytest.approx([cost, 110])


@pytest.mark.parametrize(
    ("keys", "reply"),
    [
        ({"type": "anthropic"}, message("refusal", input_tokens=100, output_tokens=5)),
        ({"type": "openai"}, chat({"content": "ok"}, finish="content_filter", usage=COUNTS)),
        ({"type": "openai", "chat_path": "/responses"}, response(text="ok", incomplete="content_filter")),
    ],
)
def test_a_reply_that_a_filter_stopped_fails_for_that_reason(project, server, keys, reply):
    script(server, reply)
    lay_out(project, server.provider(**keys))
    project.run("bench")
    project.run("regrade", "--all")
    (row,) = project.json("show", "m:1b", "quiz")
    assert (row["status"], row["input_tokens"], row["transcript"][-1]["content"]) == ("fail", 100, "ok")
    assert "safety filter" in row["checks"][0]["reason"]


@pytest.mark.parametrize(
    "words",
    [
        'llama-server returned invalid tool call arguments for "get_weather": unexpected end of JSON input',
        "XML syntax error on line 3: unexpected EOF",
        "failed to parse JSON: invalid character",
        "tool 'get_wether' not found",
    ],
)
@pytest.mark.parametrize("status", [200, 500])
def test_a_call_that_ollama_cannot_parse_is_the_models_failure(project, server, words, status):
    script(server, Raw(json.dumps({"error": words}).encode(), status))
    lay_out(project, server.provider(), suite=WEATHER)
    project.run("bench")
    assert [(row["status"], row["attempts"]) for row in project.rows()] == [("fail", 1)]


@pytest.mark.parametrize(
    ("shown", "status"),
    [
        ({"template": "{{ range .Messages }}{{ .Content }}{{ .ToolCalls }}{{ end }}"}, "unsupported"),
        ({"template": "{% for m in messages %}{{ m['tool_calls'] }}{% endfor %}"}, "unsupported"),
        ({"template": "{{ .Tools }}{{ range .Messages }}{{ .Content }}{{ end }}"}, "pass"),
        ({"template": "{{ .Prompt }}"}, "pass"),
        ({"template": "{{ .Messages }}", "modelfile": "FROM x\nRENDERER qwen3-coder\n"}, "pass"),
    ],
)
def test_a_model_whose_template_never_shows_the_tools_has_none(project, server, shown, status):
    server.pages["/api/show"] = Raw(json.dumps({"capabilities": ["completion", "tools"], **shown}).encode())
    script(server, Say(calls=(("get_weather", {"city": "Paris"}),)), "Sunny.")
    lay_out(project, server.provider(), suite=WEATHER)
    project.run("bench")
    assert statuses(project) == [("weather", status)]


def test_the_answer_to_a_prompt_that_was_cut_is_not_graded(project, server):
    script(server, Say("ok", tokens=(8192, 5)))
    lay_out(project, server.provider())
    assert "cut the prompt" in project.run("bench", status=1).stderr
    assert statuses(project) == [("t1", "error")]


@pytest.mark.parametrize(("reply", "as_text"), [('{"name": "get_weather", "arguments": {}}', True), ("Sunny.", False)])
def test_the_gate_says_when_a_model_made_no_calls_because_it_wrote_them_as_text(project, server, reply, as_text):
    script(server, reply)
    others = ("latency_p95_ms", "adversarial_cost_usd", "verify_median_ms", "ttft_p50_ms", "min_pass_rate")
    gate = '[merlin.gate]\nrequired_providers = ["m:1b"]\n' + "".join(f"{key} = false\n" for key in others)
    lay_out(project, gate, server.provider(), suite=WEATHER)
    project.run("bench")
    project.run("gate")
    report = (project.root / "performance-report.md").read_text()
    assert ("WARN" in report, "calls as text" in report) == (True, as_text)
