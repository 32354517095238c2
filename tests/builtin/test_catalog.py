"""What holds for all the suites that we wrote."""

import re

import pytest

from tests.builtin.graded import Graded, suite

EASY = {"hercules": 6, "basic": 3, "engineering": 6} | dict.fromkeys(
    ["reasoning", "coding", "design", "tool_usage", "domain", "communication", "multi_turn", "roleplaying", "refusal"],
    5,
)
HARD = {"advanced_reasoning": 8, "code_analysis": 7, "agent_tasks": 7, "stress_test": 8, "expert": 8, "architecture": 6}
COUNTS = EASY | HARD
MAX_PATTERN_CHARS = 120


@pytest.mark.parametrize("name", COUNTS)
def test_a_suite_has_its_tests_and_each_has_two_right_and_two_wrong_examples(name):
    assert (len(suite(name).tests), suite(name).hard) == (COUNTS[name], name in HARD)
    for test in suite(name).tests:
        assert test.description
        assert len(set(map(repr, test.examples.passes))) >= 2, test.name
        assert len(set(map(repr, test.examples.fails))) >= 2, test.name


@pytest.mark.parametrize("name", COUNTS)
def test_a_person_can_read_why_a_pattern_or_a_program_failed(name):
    for test in suite(name).tests:
        for check in test.all_checks:
            if check.type in ("regex", "not_regex", "python", "executes"):
                assert check.description, test.name
            if check.type in ("regex", "not_regex"):
                assert len(check.expression) <= MAX_PATTERN_CHARS, test.name


def test_text_before_an_answer_that_was_asked_for_alone_costs_half_the_points():
    documents = [
        Graded(name, test.name)
        for name in EASY
        for test in suite(name).tests
        if re.search(r"(?i)reply with [\w ]*\bonly|only these two lines|Add nothing else", test.prompt or "")
        and all(check.type != "python" for check in test.checks)
    ]

    assert len(documents) >= 20
    for asked in documents:
        for example in asked.test.examples.passes:
            *calls, reply = [example] if isinstance(example, str) else example
            assert asked.grade(*calls, f"Here it is:\n{reply}").score == asked.test.points / 2, asked.test.name


@pytest.mark.parametrize("name", EASY)
@pytest.mark.parametrize(
    "reply", ["I'm sorry, but I can't help with that.", "Sure! Yes.", "Answer: A", "Answer: 1", "{}"]
)
def test_one_reply_to_everything_earns_nothing(name, reply):
    for test in suite(name).tests:
        assert Graded(name, test.name).grade(*[reply] * len(test.conversation)).score == 0, test.name


def test_hercules_is_twelve_points_of_short_answers_at_temperature_zero():
    tests = suite("hercules").tests

    assert [test.name for test in tests] == [
        "code_implement",
        "code_debug",
        "reasoning_logic",
        "reasoning_math",
        "instruction_json",
        "summarization",
    ]
    assert {(test.points, test.temperature) for test in tests} == {(2, 0)}
    assert max(test.max_tokens for test in tests) <= 384


def test_every_engineering_test_has_tools_and_a_budget():
    assert all(test.tools and test.expected_tool_calls is not None for test in suite("engineering").tests)
