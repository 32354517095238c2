"""The built-in suites: their names and sizes, and the proof that each test carries."""

import pytest

from merlin_site.config.settings import Config
from merlin_site.sandbox import unavailable_reason
from merlin_site.suites.catalog import load_suites
from tests.suites.samples import SUM

PLAIN = {"basic": 3} | dict.fromkeys(
    ["reasoning", "coding", "design", "tool_usage", "domain", "communication", "multi_turn"], 5
)
HARD = {"advanced_reasoning": 8, "code_analysis": 7, "agent_tasks": 7, "stress_test": 8, "expert": 8, "architecture": 6}
OTHERS = {"engineering": 6, "roleplaying": 5, "refusal": 5, "hercules": 6}
DATASETS = {"gsm8k": 200, "humaneval": 164}
GENERATED = {"scout": 60, "engineer": 108, "analyst": 60}
PROGRAMS = {"workshop": 24, "rust": 10}
OPT_IN = DATASETS | GENERATED | PROGRAMS
WRITTEN = PLAIN | HARD | OTHERS | GENERATED | PROGRAMS
CHECKED = WRITTEN | {"engineer": 100}  # Five of a generator's rows at each level, where the two projects have six.


def test_the_built_in_suites_are_complete(project):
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


@pytest.mark.slow
@pytest.mark.parametrize("name", WRITTEN)
def test_check_agrees_with_every_example_and_no_lazy_answer_passes(project, need, name):
    need(unavailable_reason() is None, "needs the sandbox")
    report = project.json("check", "--suite", name, status=None)
    assert (report["tests"], report["problems"]) == (CHECKED[name], [])


def test_check_leaves_out_the_built_in_suites_but_not_a_projects_own_of_the_same_name(project):
    assert project.json("check")["tests"] == 0
    project.write("suites/basic.toml", SUM)
    assert project.json("check")["tests"] == 1
