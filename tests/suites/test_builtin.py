"""The built-in suites: their names and sizes, and the proof that each test carries."""

import pytest

from merlin_site.config import Config
from merlin_site.suites.catalog import load_suites

PLAIN = {"basic": 3} | dict.fromkeys(
    ["reasoning", "coding", "design", "tool_usage", "domain", "communication", "multi_turn"], 5
)
HARD = {"advanced_reasoning": 8, "code_analysis": 7, "agent_tasks": 7, "stress_test": 8, "expert": 8, "architecture": 6}
OTHERS = {"engineering": 6, "roleplaying": 5, "refusal": 5, "hercules": 6}
DATASETS = {"gsm8k": 200, "humaneval": 164}
GENERATED = {"scout": 60, "engineer": 60, "analyst": 60}
PROGRAMS = {"workshop": 24, "rust": 10}
OPT_IN = DATASETS | GENERATED | PROGRAMS


@pytest.mark.slow
def test_the_built_in_suites_are_complete_and_proven(project, need):
    from merlin_site.sandbox import unavailable_reason

    suites = load_suites(Config(root=project.root))
    assert {name: len(suite.tests) for name, suite in suites.items()} == PLAIN | HARD | OTHERS | OPT_IN
    assert {name for name, suite in suites.items() if suite.hard} == set(HARD)
    assert not any(suites[name].default for name in OPT_IN)
    assert all(test.tools and test.expected_tool_calls is not None for test in suites["engineering"].tests)
    assert all(len(test.turns) > 1 for name in ("multi_turn", "roleplaying") for test in suites[name].tests)
    unproven = [
        (name, test.name)
        for name in PLAIN | HARD | OTHERS
        for test in suites[name].tests
        if min(len(set(map(repr, group))) for group in (test.examples.passes, test.examples.fails)) < 2
    ]
    assert unproven == []
    need(unavailable_reason() is None, "needs the sandbox")
    report = project.json("check", status=None)
    assert (report["tests"], report["problems"]) == (104 + 180 + 34, [])
