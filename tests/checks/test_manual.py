"""docs/checks.md says what the code does."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.checks.judged import passes

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "checks.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_reference_is_current(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts" / "generate_checks_reference.py", tmp_path / "page"], check=True)
    assert (tmp_path / "page").read_text(encoding="utf-8") == PAGE, "run scripts/generate_checks_reference.py"


def test_numbers_are_read_as_its_table_says():
    rows = re.findall(r"\| `(.+)` \| (.+) \|", PAGE.partition("`number` reads")[2].partition("\n\n")[0])
    assert rows
    for reply, read in rows:
        values = re.findall(r"\d+", reply) if read == "nothing" else read.split(" or ")
        assert {passes(reply, "number", value=value) for value in values} == {read != "nothing"}, reply


@pytest.mark.usefixtures("confined")
def test_its_examples_tell_right_from_wrong(project):
    replies = [("Total: $32.50", "Total: $23.50"), ("Answer: 23, 17", "Answer: 1, 391")]
    tests = [
        f"{test}[test.examples]\npass = [{right!r}]\nfail = [{wrong!r}]\n"
        for test, (right, wrong) in zip(re.findall(r"(?s)```toml\n(.+?)```", PAGE), replies, strict=True)
    ]
    project.write("suites/manual.toml", "".join(tests))
    project.run("check", "--suite", "manual", status=0)


def test_final_answers_are_judged_as_its_table_says():
    rows = re.findall(r"\| `(.+)` \| `(.+)` \| (passes|fails) \|", PAGE)
    assert rows
    assert [passes(reply, "final_answer", value=key) for reply, key, _ in rows] == [row[2] == "passes" for row in rows]
