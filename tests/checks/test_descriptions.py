"""Failures that a person can read."""

import pytest

from tests.checks.judged import verdict
from tests.quizzes import lay_out
from tests.suites.samples import RECALL, SUM, WEATHER, one

LONG = "28[.]77|" * 40 + "x"
REMOTE = SUM.replace("prompt", f'dataset = "http://127.0.0.1:9/r.csv"\nsha256 = "{"a" * 64}"\nrows = 1\nprompt')


@pytest.mark.parametrize("suite", [SUM, REMOTE, RECALL.replace("minor", "DESCRIPTION minor")])
def test_a_description_changes_no_hash(tmp_path, suite):
    plain = one(tmp_path, suite.replace("DESCRIPTION", ""))
    described = one(tmp_path, suite.replace("DESCRIPTION", "description = 'Says OK',") + "description = 'Is right'")
    assert described.hash == plain.hash


def test_a_tools_description_is_still_hashed(tmp_path):
    assert one(tmp_path, WEATHER).ask_hash != one(tmp_path, WEATHER.replace("Today's", "The")).ask_hash


def test_a_long_pattern_is_shortened():
    assert len(verdict("no", "regex", pattern=LONG).reason) < 100


def test_show_prints_the_description_in_place_of_the_pattern(project, server):
    suite = SUM.replace("equals", "regex").replace('"4"', f'"{LONG}"')
    lay_out(project, server.provider(), suite=suite + 'description = "Gives the total, $28.77"')
    project.run("bench")
    shown = project.run("show", "m:1b", "quiz").stdout
    assert "FAILED regex: Gives the total, $28.77." in shown
    assert "28[.]77" not in shown
