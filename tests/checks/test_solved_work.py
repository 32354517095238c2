"""Work that is right passes, however untidily it was done."""

import pytest

from merlin_site.chat.changes import MAX_BYTES, WorkspaceChange
from merlin_site.system.trees import File
from tests.checks.judged import passes
from tests.quizzes import lay_out
from tests.workspaces import MEND, lay_out_task, run, scripted

BOOKING = """
[[test]]
name = "book"
prompt = "Book 3 seats in row A."
checks = [{ type = "tool_called", name = "book", %s }, { type = "no_other_calls" }]

[[test.tools]]
name = "book"
description = "Books seats."
result = "Booked."
parameters = { type = "object", properties = { row = {}, seats = { type = "integer" } }, required = ["row", "seats"] }
"""
RIGHT, EXACTLY = {"row": "A", "seats": 3}, 'only = true, arguments = { row = "A", seats = 3 }'
QUERY = "SELECT name\nFROM people\n\nWHERE id = 1;"


@pytest.mark.parametrize(
    ("keys", "calls", "status"),
    [
        (EXACTLY, [{"row": "A"}, RIGHT], "pass"),
        (EXACTLY, [{"row": "B", "seats": 3}, RIGHT], "fail"),
        (EXACTLY, [{"row": "A", "seats": "3"}], "fail"),
        ('arguments = { row = "A" }', [{"row": "A"}], "fail"),
    ],
)
def test_only_a_call_that_took_effect_does_good_or_harm(project, server, keys, calls, status):
    server.answer = scripted(*(("book", arguments) for arguments in calls))
    lay_out(project, server.provider(), suite=BOOKING % keys)
    project.run("bench")
    assert [row["status"] for row in project.rows()] == [status]


@pytest.mark.parametrize(
    ("reply", "block"),
    [
        (f"Here is the query:\n\n{QUERY}", QUERY),
        (f"Sure! I select by id.\nSelect the name like this.\n{QUERY}\n\nThis query finds the name.", QUERY),
        (f"The query is: {QUERY}", QUERY),
        ("The query is: `select 1`.", "select 1"),
        ("With a CTE it is short.\nWITH a AS (\nSELECT 1)\nSELECT * FROM a", "WITH a AS (\nSELECT 1)\nSELECT * FROM a"),
        (QUERY, QUERY),
        (f"INSERT INTO names\n{QUERY}", f"INSERT INTO names\n{QUERY}"),
        ("Roses are red.\nViolets are blue.", "Roses are red.\nViolets are blue."),
        ("Do this:\nselected rows go first", "Do this:\nselected rows go first"),
    ],
)
def test_a_query_needs_no_fence(reply, block):
    assert passes(reply, "python", load=False, tests=f"assert BLOCK == {block!r}, BLOCK")


@pytest.mark.usefixtures("bubblewrap")
@pytest.mark.parametrize(
    "command", ["[[ a == a ]] && set -o pipefail", "mkdir -p p/{a,b} && cd p/b", "bash a.sh", ". ./a.sh"]
)
def test_commands_are_for_bash(command):
    assert passes("true", "command", answer_file="a.sh", run=command)


@pytest.mark.usefixtures("bubblewrap")
@pytest.mark.slow
def test_a_fix_is_graded_beside_a_large_log_and_many_scratch_files(project, server):
    server.answer = scripted(MEND, run("seq 110000 > debug.log; mkdir -p tmp/{a,b}; touch tmp/b/{1..250}.py"))
    lay_out_task(project, server.provider())
    project.run("bench")
    [row] = project.rows()
    assert row["status"] == "pass"
    assert "debug.log" in row["transcript"][-1]["change"]["left_out"]


def test_the_stored_change_keeps_the_work_before_the_litter():
    before = {"big.py": File(b"#" * 2 * MAX_BYTES)}
    work = {
        "big.py": File(b"import helper\n" + before["big.py"].data),
        "lib/helper.py": File(b"x = 1"),
        "new.sh": File(b"ls"),
    }
    litter = {f"{start}{number}.py": File(b"") for number in range(250) for start in ("lib/", "try_")}
    after = WorkspaceChange.between(before, work | litter).applied_to(before)
    assert {path: after.get(path) for path in work} == work
    assert len(after) == 200
