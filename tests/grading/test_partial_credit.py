"""Partial credit: weighted checks, and a document's fields one by one."""

import json

import pytest

from merlin_site.errors import UserError
from merlin_site.grading.examples import play
from merlin_site.grading.grader import Grader
from tests.quizzes import lay_out
from tests.suites.samples import one

WEIGHTED = """
[[test]]
name = "t"
prompt = "Name them."
partial = true
points = 10
checks = [{type = "contains", value = "cat", weight = 3}, {type = "not_contains", value = "dog"}]
"""
FIELDS = """
[[test]]
name = "t"
prompt = "Extract it."
partial = true
checks = [{type = "json", equals = {id = 1, tags = ["a", "b"], to = {city = "Oslo", zip = "0150"}}}]
"""
RIGHT = {"id": 1, "tags": ["a", "b"], "to": {"city": "Oslo", "zip": "0150"}}
INVOICES = """
[[test]]
name = "invoice"
dataset = "invoices.jsonl"
prompt = "Extract invoice {{ number }}"
partial = true
checks = [{type = "json", equals = "{{ fields }}"}]
"""


def graded(folder, suite, reply):
    test = one(folder, suite)
    result = Grader().grade(test, play(test, reply))
    return result.status, result.score


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("cat", ("pass", 10)),
        ("cat dog", ("fail", 7.5)),
        ("cow", ("fail", 2.5)),
        ("dog", ("fail", 0)),
        ("", ("fail", 0)),
    ],
)
def test_the_score_is_the_weighted_share_of_the_checks(tmp_path, reply, expected):
    assert graded(tmp_path, WEIGHTED, reply) == expected


def test_a_failure_never_rounds_to_all_the_points(tmp_path):
    assert graded(tmp_path, WEIGHTED.replace("weight = 3", "weight = 1e-30"), "cow")[1] < 10


def test_a_weight_that_would_be_ignored_is_refused(tmp_path):
    with pytest.raises(UserError, match="add partial = true"):
        one(tmp_path, WEIGHTED.replace("partial = true", ""))


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        (RIGHT, 1),
        (RIGHT | {"id": True}, 3 / 4),
        (RIGHT | {"tags": ["a"]}, 3 / 4),
        (RIGHT | {"to": {"city": "Oslo"}}, 3 / 4),
        (RIGHT | {"to": "Oslo"}, 2 / 4),
        ({"id": 1}, 1 / 4),
        (RIGHT | {"note": ""}, 4 / 5),
        ([RIGHT], 0),
    ],
)
def test_fields_count_one_by_one_and_only_with_partial(tmp_path, reply, score):
    status = "pass" if score == 1 else "fail"
    assert graded(tmp_path, FIELDS, json.dumps(reply)) == (status, score)
    assert graded(tmp_path, FIELDS.replace("partial = true", ""), json.dumps(reply)) == (status, int(score))


@pytest.mark.slow
def test_four_right_fields_of_five_beat_none_on_twenty_invoices(project, server):
    def fields(number, right=5):
        return {key: f"{key} {number}" if place < right else "?" for place, key in enumerate("abcde")}

    server.models = {"good:1b": {}, "bad:1b": {}}
    server.answer = lambda asked: json.dumps(fields(asked.prompt.split()[-1], 4 if asked.model == "good:1b" else 0))
    lay_out(project, *map(server.provider, server.models), suite=INVOICES)
    rows = (json.dumps({"number": number, "fields": fields(number)}) for number in range(20))
    project.write("suites/invoices.jsonl", "\n".join(rows))
    project.run("bench")
    assert sorted(row["score"] for row in project.rows()) == [0] * 20 + [0.8] * 20
    project.run("check")
    assert project.json("compare", "good:1b", "bad:1b")["ties"] == 20
    assert "--by score" in project.run("compare", "good:1b", "bad:1b").stdout
    found = project.json("compare", "bad:1b", "good:1b", "--by", "score")
    assert (found["losses"], found["winner"], found["p"]) == (20, "good:1b", 2 / 2**20)
    assert found["score"] == pytest.approx({"a": 0, "b": 0.8, "difference": -0.8})
