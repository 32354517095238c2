"""Each family's keys, against a solver that reads only what the model is shown."""

import ast
import contextlib
import json
import re
import sqlite3

import pytest

from merlin_site.grading.examples import play
from tests.builtin.graded import call
from tests.generators import solve_analyst, solve_engineer, solve_scout
from tests.generators.rows import passes, rows

pytestmark = pytest.mark.slow

SOLVERS = [
    *(solve_scout.ticket, solve_scout.log, solve_scout.routing, solve_scout.formatting),
    *(solve_engineer.output, solve_engineer.settings),
    *(solve_analyst.table, solve_analyst.money, solve_analyst.schedule),
    *(solve_analyst.dependencies, solve_analyst.reports),
]


@pytest.mark.parametrize("solve", SOLVERS)
def test_the_solvers_reply_passes(solve):
    assert [test.name for test in rows(solve.__name__) if not passes(test, solve(test))] == []


def test_the_solvers_tool_calls_pass():
    for test in rows("dispatch"):
        calls = []

        def look_up(tool, test=test, calls=calls, **arguments):
            calls.append(call(tool, **arguments))
            return json.loads(play(test, (*calls, "Done."))[-2].content)

        change = solve_scout.dispatch(test, look_up)
        assert passes(test, *calls, change, "Done."), test.name


@pytest.mark.parametrize("family", ["function", "repair"])
def test_the_specified_function_passes_the_hidden_tests(family):
    for test in rows(family):
        exec(test.checks[0].tests, solve_engineer.function(test))


def test_the_code_to_repair_fails_as_its_report_says():
    for test in rows("repair"):
        example, got, wanted = re.search(r"step: (.+) gives (.+), but should give (.+)\.", test.prompt).groups()
        exec(solve_engineer.code_block(test)[1], broken := {})
        assert eval(example, broken) == eval(got) != eval(wanted) == eval(example, solve_engineer.function(test))
        with pytest.raises(AssertionError):
            exec(test.checks[0].tests, broken)


def test_the_rows_wanted_of_a_query_answer_its_question():
    for test in rows("query"):
        databases = ast.literal_eval(re.search(r"for script, wanted in (.+):", test.checks[0].tests)[1])
        assert len(databases) >= 3
        for script, wanted in databases:
            with contextlib.closing(sqlite3.connect(":memory:")) as database:
                database.executescript(script)
                assert solve_engineer.query(test, database) == wanted, test.name
