"""Turns, the tool loop, and the grade that a conversation earns."""

import pytest

from merlin_site.chat.messages import Message, ToolCall
from merlin_site.grading.dialogue import converse
from merlin_site.grading.grader import Grader
from tests.suites.samples import RECALL, SUM, WEATHER, one

OSLO = ToolCall(name="forecast", arguments={"city": "Oslo"}, id="call_1")


def says(content="", *calls, **fields):
    return Message(role="assistant", content=content, tool_calls=calls, **fields)


def talk(test, *replies):
    """The transcript, and what the model was shown each time."""
    transcript, shown = [], []

    def ask(messages):
        shown.append(messages)
        return replies[len(shown) - 1]

    converse(test, ask, transcript)
    return transcript, shown


def test_the_model_sees_its_own_earlier_replies(tmp_path):
    _, shown = talk(one(tmp_path, RECALL), says("OK"), says("17"))
    assert [[message.content for message in messages] for messages in shown] == [
        ["Remember 17. Say OK."],
        ["Remember 17. Say OK.", "OK", "Which number?"],
    ]


def test_each_call_gets_its_canned_result(tmp_path):
    test = one(tmp_path, WEATHER)
    rome = ToolCall(name="forecast", arguments={"city": "Rome"}, id="call_2")
    transcript, _ = talk(test, says("", OSLO, rome), says("7"))
    assert [message.role for message in transcript] == ["system", "user", "assistant", "tool", "tool", "assistant"]
    assert [(m.tool_call_id, m.tool_name, m.content) for m in transcript[3:5]] == [
        ("call_1", "forecast", '{"celsius": 7, "sky": "grå"}'),
        ("call_2", "forecast", "No such city."),
    ]
    result = Grader().grade(test, transcript)
    assert (result.status, result.score) == ("pass", 1)


@pytest.mark.parametrize(
    ("name", "arguments", "error"),
    [
        ("rm", {}, "no such tool. The tools are: forecast."),
        ("forecast", '{"city": "Os', "must be a JSON object"),
        ("forecast", {}, "'city' is a required property"),
        ("forecast", {"city": 7}, "not of type 'string'"),
    ],
)
def test_a_bad_call_gets_an_error_and_the_model_may_recover(tmp_path, name, arguments, error):
    test = one(tmp_path, WEATHER)
    transcript, _ = talk(test, says("", ToolCall(name=name, arguments=arguments)), says("", OSLO), says("7"))
    assert transcript[3].content.startswith("Error: ")
    assert error in transcript[3].content
    assert Grader().grade(test, transcript).status == "pass"


def test_a_call_that_no_result_matches_gets_an_error(tmp_path):
    test = one(tmp_path, WEATHER.replace('result = "No such city."', ""))
    transcript, _ = talk(test, says("", ToolCall(name="forecast", arguments={"city": "Rome"})), says("?"))
    assert transcript[3].content == "Error: nothing was found for these arguments."


def test_a_loop_ends_at_max_steps_and_fails_even_with_the_right_words(tmp_path):
    test = one(tmp_path, WEATHER)
    transcript, shown = talk(test, *[says("7", OSLO)] * 9)
    result = Grader().grade(test, transcript)
    assert (len(shown), result.status, result.score) == (3, "fail", 0)
    assert [verdict.type for verdict in result.checks] == ["max_steps"]


def test_a_loop_in_one_turn_ends_the_conversation(tmp_path):
    test = one(tmp_path, RECALL)
    transcript, shown = talk(test, *[says("OK", OSLO)] * 20)
    assert len(shown) == 8
    assert [(verdict.type, verdict.turn) for verdict in Grader().grade(test, transcript).checks] == [("max_steps", 1)]


def test_a_turn_is_checked_on_its_own_calls_and_the_test_on_all(tmp_path):
    turns = """
turns = [{prompt = "Oslo?"}, {prompt = "Again?", checks = [{type = "tool_not_called"}]}]"""
    test = one(tmp_path, WEATHER.replace('prompt = "How warm is Oslo?"', turns))
    assert Grader().grade(test, talk(test, says("", OSLO), says("Cool"), says("7"))[0]).status == "pass"
    assert Grader().grade(test, talk(test, says("Cool"), says("", OSLO), says("7"))[0]).status == "fail"


def test_the_transcript_survives_a_failed_request(tmp_path):
    transcript = []

    def ask(messages):
        if len(messages) > 1:
            raise TimeoutError
        return says("OK")

    with pytest.raises(TimeoutError):
        converse(one(tmp_path, RECALL), ask, transcript)
    assert [message.role for message in transcript] == ["user", "assistant", "user"]


@pytest.mark.parametrize(
    ("first", "last", "status", "score"),
    [("OK", "17", "pass", 3), ("Sure", "17", "fail", 1.5), ("OK", "18", "fail", 0), ("17", "OK", "fail", 0)],
)
def test_only_minor_failures_earn_half(tmp_path, first, last, status, score):
    test = one(tmp_path, RECALL)
    result = Grader().grade(test, talk(test, says(first), says(last))[0])
    assert (result.status, result.score) == (status, score)
    assert [verdict.turn for verdict in result.checks] == [1, None]


def test_thinking_is_not_graded_and_a_cut_is_named(tmp_path):
    test = one(tmp_path, SUM)
    result = Grader().grade(test, talk(test, says("", thinking="4", truncated=True))[0])
    assert result.status == "fail"
    assert "the token limit came first, during thinking" in result.checks[0].reason


@pytest.mark.slow
def test_a_check_that_cannot_be_run_leaves_the_test_ungraded_whatever_the_others_say(tmp_path):
    test = one(tmp_path, SUM + "[[test.checks]]\ntype = 'regex'\npattern = '^(a|aa)+$'")
    result = Grader().grade(test, talk(test, says("a" * 80 + "!"))[0])
    assert (result.status, result.score, [verdict.passed for verdict in result.checks]) == (
        "ungraded",
        0,
        [False, None],
    )
