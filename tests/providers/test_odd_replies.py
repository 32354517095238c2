"""Replies of the kinds that other harnesses have misread, from the wire to the summary. They are model-written."""

import json

import msgspec
import pytest

from merlin_site.providers.client import _speed
from merlin_site.providers.protocol import Draft
from merlin_site.results.records import Measurement
from tests.quizzes import WEATHER, lay_out, quiz, statuses
from tests.servers import Raw, Say, complaint, sse

BOXED = "Answer: <|begin_of_box|>{}<|end_of_box|>"
RAN_ON = "Answer: 18\nQuestion: How many nuts in 2 bags of 20?\nAnswer: 40"
PARIS = '{"city": "Paris"}'
ONLY_A_SCHEMA = complaint(400, "'response_format.type' must be 'json_schema' or 'text'")
NO_FORMAT = complaint(400, "This response_format type is unavailable now")
# The reply, the check, and the right status and quirks.
CASES = [
    ("Maybe \\boxed{48}. No.<channel|>There are 50.", "'number', value = 48", "fail", []),
    ("End it with `</think>`.", "'contains', value = 'End it'", "pass", []),
    ("End it with `<channel|>`.", "'contains', value = 'End it'", "pass", []),
    ("<think>Say `</think>`, or 48?</think>No.", "'number', value = 48", "fail", []),
    ("Plan.\n</think>\nLyon", "'equals', value = 'Lyon'", "pass", []),
    ("Say `Lyon`</think>`Lyon`", "'equals', value = '`Lyon`'", "pass", []),
    (BOXED.format("B"), "'final_answer', value = 'B'", "pass", ["answer_marks"]),
    ("It is <|begin_of_box|>18<|end_of_box|>, in 2 steps.", "'number', value = 18", "pass", ["answer_marks"]),
    ("<|START_RESPONSE|>Answer: B<|END_RESPONSE|>", "'final_answer', value = 'B'", "pass", ["answer_marks"]),
    ('<|begin_of_box|>{"n": 3}<|end_of_box|>', "'json'", "fail", ["answer_marks"]),
    (RAN_ON, "'number', value = 40", "fail", ["ran_on"]),
    (RAN_ON, "'final_answer', value = '18'", "fail", ["ran_on"]),
    ("Answer: 18\nWait, one more box.\nAnswer: 24", "'number', value = 24", "pass", []),
    ("Answer: 18\nQuestion: And the pears?\nAnswer: 40", "'number', value = 40", "pass", []),
    ("Q: Boxes?\nA: 3\nQ: Nuts in each?\nA: 6\nAnswer: 18", "'number', value = 18", "pass", []),
    (Say(thinking="Answer: 18"), "'number', value = 18", "fail", ["only_thinking"]),
    ("<think>Answer: 18</think>", "'number', value = 18", "fail", []),
]


def stream(*deltas, finish="stop"):
    raw = sse(*({"choices": [{"delta": delta}]} for delta in deltas), {"choices": [{"finish_reason": finish}]})
    return Raw(raw.body + b"data: [DONE]\n\n", headers=raw.headers)


def with_format(count):
    return quiz(count).replace("checks", "format = 'json'\nchecks")


def test_what_is_not_the_answer_is_not_graded_and_the_summary_says_so(project, server):
    server.answer = lambda asked: CASES[int(asked.prompt.split()[0])][0]
    test = "[[test]]\nname = 't{0:02}'\nprompt = '{0} nuts? And the pears?'\nchecks = [{{type = {1}}}]\n"
    lay_out(project, server.provider(), suite="".join(test.format(n, case[1]) for n, case in enumerate(CASES)))
    summary = " ".join(project.run("bench").stdout.split())
    rows = sorted(project.rows(), key=lambda row: row["name"])
    assert [(row["status"], row.get("quirks", [])) for row in rows] == [case[2:] for case in CASES]
    assert "marks around the answer leaked in 4 answers" in summary
    assert "ran on into a question of its own in 2 answers" in summary
    assert "reasoning parser left only thinking in 1 answer" in summary


@pytest.mark.parametrize(
    ("fragments", "status"),
    [
        ([("get_weather", PARIS), (None, PARIS)], "fail"),
        ([("get_weather", PARIS), ("get_weather", '{"city": "Lyon"}')], "fail"),
        ([("get_weather", PARIS[:5]), ("get_weather", PARIS[5:])], "pass"),
    ],
)
def test_arguments_that_the_stream_joins_fail_with_a_quirk(project, server, fragments, status):
    calls = [{"tool_calls": [{"index": 0, "function": {"name": name, "arguments": text}}]} for name, text in fragments]
    server.answer = lambda asked: "Sunny." if asked.body["messages"][-1]["role"] == "tool" else stream(*calls)
    lay_out(project, server.provider(type="openai"), suite=WEATHER)
    assert ("joined the arguments" in " ".join(project.run("bench").stdout.split())) == (status == "fail")
    assert statuses(project) == [("weather", status)]


def test_a_stream_with_no_text_and_no_finish_reason_is_retried_and_not_graded(project, server):
    server.answer = lambda asked: stream({"role": "assistant"}, finish=None if asked.prompt == "q1" else "stop")
    lay_out(project, server.provider(type="openai", retries=1), suite=2)
    project.run("bench", status=1)
    assert [(row["status"], row["attempts"]) for row in project.rows()] == [("error", 2), ("fail", 1)]


def test_a_reply_that_used_its_whole_limit_is_truncated_whatever_its_finish_reason(project, server):
    def answer(asked):
        limit = asked.body["max_tokens"]
        if asked.prompt == "q3":
            return Say("ok" if limit > 50 else "", thinking="Hm.", tokens=(10, 50))
        return Say("ok", tokens=(10, limit if asked.prompt == "q1" else limit - 1))

    server.answer = answer
    lay_out(project, server.provider(type="openai"), suite=quiz(3).replace("checks", "max_tokens = 50\nchecks"))
    project.run("bench")
    found = [(row["status"], row["truncated"], row["attempts"]) for row in project.rows()]
    assert found == [("pass", True, 1), ("pass", False, 1), ("pass", False, 2)]


def test_a_server_that_gives_json_only_to_a_schema_is_given_one(project, server):
    def answer(asked):
        return ONLY_A_SCHEMA if asked.body.get("response_format") == {"type": "json_object"} else '{"ok": 1}'

    server.answer = answer
    lay_out(project, server.provider(type="openai"), suite=with_format(2))
    project.run("bench")
    assert statuses(project) == [("t1", "pass"), ("t2", "pass")]
    schemas = [asked.body["response_format"]["json_schema"]["schema"] for asked in server.chats[-2:]]
    assert schemas == [{"type": "object"}] * 2


@pytest.mark.parametrize(
    ("refusal", "status"),
    [
        (NO_FORMAT, "unsupported"),
        (ONLY_A_SCHEMA, "unsupported"),
        (complaint(400, "Invalid schema for response_format"), "error"),
    ],
)
def test_a_format_that_the_server_refuses_is_never_dropped(project, server, refusal, status):
    server.answer = lambda asked: refusal if "response_format" in asked.body else "ok"
    lay_out(project, server.provider(type="openai"), suite=with_format(1))
    project.run("bench", status=int(status == "error"))
    assert statuses(project) == [("t1", status)]
    assert not msgspec.convert(project.rows()[0], Measurement).lacks_tools


@pytest.mark.parametrize(("in_prose", "status"), [(False, "pass"), (True, "ungraded")])
def test_a_judge_is_asked_without_the_format_that_its_server_refuses(project, server, in_prose, status):
    def answer(asked):
        if asked.model == "m:1b":
            return "Hello there"
        if "response_format" in asked.body:
            return NO_FORMAT
        ruling = json.dumps({"reason": "As it says.", "verdict": "pass" if "Hello" in asked.prompt else "fail"})
        return f"I would say {ruling}" if in_prose else ruling

    server.answer, server.models = answer, {"m:1b": {}, "wise": {"digest": "e" * 64}}
    suite = "[[test]]\nname = 't'\nprompt = 'Hi'\nexamples = {pass = ['Hello'], fail = ['Go']}\n"
    suite += "checks = [{type = 'judge', provider = 'wise', rubric = 'It greets.'}]\n"
    lay_out(project, server.provider(), server.provider("wise", type="openai"), suite=suite)
    project.run("bench", "-p", "m:1b", status=int(in_prose))
    assert [row["status"] for row in project.json("show", "m:1b", "quiz")] == [status]


@pytest.mark.parametrize(
    ("pieces", "tokens", "speed"),
    [
        ([(n / 4, 40) for n in range(4)], 40, 40),
        ([(0, 120), *((n / 20, 4) for n in range(1, 11))], 40, 20),
        ([*[(0, 4)] * 30, *((n / 20, 4) for n in range(1, 11))], 40, 20),
        ([(0, 12), *((n / 20, 1 + n % 5) for n in range(1, 11))], 11, 20),
        ([(0, 40), (0.001, 40)], 20, None),
    ],
)
def test_speed_leaves_out_what_came_before_the_clock_began(pieces, tokens, speed):
    draft = Draft(pieces=pieces, size=sum(size for _, size in pieces), first_token_at=0, output_tokens=tokens)
    assert _speed(draft, pieces[-1][0]) == pytest.approx(speed)
