"""Times the setting up and grading of a small Python task. Usage: python scripts/benchmark_workspaces.py"""

import os
import statistics
import tempfile
import time
from pathlib import Path

from merlin_site.grading.examples import play
from merlin_site.grading.grader import Grader
from merlin_site.suites.loading import load_suite

RUNS = 20
SUITE = """
[[test]]
name = "mend"
prompt = "Mend add."
workspace = "task"
examples.pass = [[{ tool = "edit_file", arguments = { path = "calc.py", old = "-", new = "+" } }, "Done."]]

[[test.checks]]
type = "command"
files."test_calc.py" = { file = "hidden.py" }
run = "python -m unittest"
pattern = "Ran 1 test"
"""
HIDDEN = """
import unittest
from calc import add

class Sums(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(40, 2), 42)
"""


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def once(suite: Path) -> tuple[float, float]:
    """The seconds, by the clock and of CPU with all the children's, from reading the suite to the verdict."""
    started, used = time.perf_counter(), cpu_seconds()
    [test] = load_suite(suite).tests
    grade = Grader().grade(test, play(test, test.examples.passes[0]))
    if grade.status != "pass":
        raise SystemExit(grade.checks[0].reason)
    return time.perf_counter() - started, cpu_seconds() - used


def main(folder: Path) -> None:
    (folder / "task").mkdir()
    (folder / "task/calc.py").write_text("def add(a, b):\n    return a - b\n")
    for number in range(9):
        (folder / f"task/module_{number}.py").write_text("VALUE = 1\n" * 200)
    (folder / "hidden.py").write_text(HIDDEN)
    (folder / "suite.toml").write_text(SUITE)
    first, *later = (once(folder / "suite.toml") for _ in range(1 + RUNS))
    medians = [statistics.median(figures) for figures in zip(*later, strict=True)]
    for label, (clock_s, cpu_s) in (
        ("The first, which finds the toolchains", first),
        (f"Median of {RUNS} more", medians),
    ):
        print(f"{label:<40}{clock_s:6.3f} s, {cpu_s:6.3f} s of CPU")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
