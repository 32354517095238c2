"""The last call, every call, and calls that no check asked for."""

import pytest

from merlin_site.errors import UserError
from merlin_site.grading.examples import play
from merlin_site.grading.grader import Grader
from merlin_site.suites.records import ScriptedCall
from tests.suites.samples import one

POOL = """
[[test]]
name = "pool"
prompt = "Size the pool."
tools = [{name = "set", result = "ok"}, {name = "read", result = "ok"}, {name = "drop", result = "ok"}]
checks = [{type = "tool_called", name = "set", arguments = {size = 23}%s}]
"""
NO_OTHERS = '}, {type = "no_other_calls", allow = ["read"]'


@pytest.mark.parametrize(
    ("calls", "passing"),
    [
        ("set:23", [True, True, True, True]),
        ("read:1 set:23 set:23 read:2", [True, True, True, True]),
        ("set:23 set:40", [True, False, False, False]),
        ("set:40 set:23", [True, True, False, False]),
        ("set:23 drop:1", [True, True, True, False]),
        ("read:1", [False, False, False, False]),
    ],
)
def test_each_rule_tells_its_own_fault(tmp_path, calls, passing):
    steps = [call.split(":") for call in calls.split()]
    script = (*(ScriptedCall(tool=tool, arguments={"size": int(size)}) for tool, size in steps), "Done.")
    tests = [one(tmp_path, POOL % rule) for rule in ("", ", last = true", ", only = true", NO_OTHERS)]
    assert [Grader().grade(test, play(test, script)).status == "pass" for test in tests] == passing


def test_allowing_an_unknown_tool_is_refused(tmp_path):
    with pytest.raises(UserError, match='did you mean "read"'):
        one(tmp_path, POOL % NO_OTHERS.replace("read", "raed"))
