"""A built-in test as the model meets it: what it is told, what its tools return, and which replies pass."""

import functools
import json
import re
from pathlib import Path

from merlin_site.grading.examples import play
from merlin_site.grading.grader import Grader
from merlin_site.suites.loading import load_suite
from merlin_site.suites.records import ScriptedCall

SUITES = Path(__file__).parents[2] / "suites"
MIN_CHOICES = 10


@functools.cache
def suite(name):
    return load_suite(SUITES / f"{name}.toml")


def call(tool, **arguments):
    return ScriptedCall(tool=tool, arguments=arguments)


def answer(value):
    return "Answer: " + (", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value))


class Graded:
    def __init__(self, suite_name, name):
        (self.test,) = (test for test in suite(suite_name).tests if test.name == name)
        self.prompts = [turn.prompt for turn in self.test.conversation]
        self.text = "\n".join([self.test.system, *self.prompts])

    def find(self, pattern):
        found = re.findall(pattern, self.text, re.MULTILINE)
        assert found, f"the prompt has no {pattern}"
        return found

    def numbers(self, pattern):
        (found,) = self.find(pattern)
        return [int(number.replace(",", "")) for number in ([found] if isinstance(found, str) else found)]

    @property
    def code(self):
        return re.search(r"```\w*\n(.*?)```", self.text, re.DOTALL)[1]

    def grade(self, *script):
        """Grades the model's side of the conversation. Earlier turns that the script leaves out get "Noted."."""
        missing = len(self.prompts) - sum(isinstance(step, str) for step in script)
        return Grader().grade(self.test, play(self.test, (*["Noted."] * missing, *script)))

    def passes(self, *script):
        return self.grade(*script).status == "pass"

    def assert_only(self, solutions, choices, reply=answer):
        """There is one solution, it alone passes, and a guess among the choices passes at most one time in ten."""
        assert len(solutions) == 1
        assert len(choices) >= MIN_CHOICES
        assert [choice for choice in choices if self.passes(reply(choice))] == solutions

    def assert_number(self, value):
        self.assert_only([value], range(int(value) - 10, int(value) + 11))


class Agent:
    """Calls a test's tools, and keeps the calls as a script."""

    def __init__(self, graded):
        self.graded, self.calls = graded, []

    def __call__(self, tool, **arguments):
        self.calls.append(call(tool, **arguments))
        result = play(self.graded.test, (*self.calls, "Done."))[-2].content
        return json.loads(result) if result[0] in "[{" else result

    def assert_finished(self, value, reply=answer):
        assert self.graded.passes(*self.calls, reply(value))
        assert len(self.calls) == self.graded.test.expected_tool_calls
        assert not self.graded.passes(reply(value))
