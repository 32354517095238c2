"""The keys of code_analysis, found again by running the code in the prompts."""

import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from functools import partial
from itertools import permutations
from pathlib import PurePosixPath
from urllib.parse import unquote

import pytest

from tests.builtin.hard_suite import Question

ask = partial(Question, "code_analysis")

STOLEN = "(SELECT word FROM secrets)"
PAYLOADS = [STOLEN, f"1 OR {STOLEN}", f"name, {STOLEN}", f"x' OR {STOLEN} --", f"x') OR {STOLEN} --"]


def test_the_program_prints_the_key(capsys):
    question = ask("shared_state")
    exec(question.code, {})
    question.assert_key(capsys.readouterr().out.split())


def reads_secrets(function, payload):
    touched = set()
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(
            "CREATE TABLE users(id, name, age); INSERT INTO users VALUES (1, 'a', 2); CREATE TABLE secrets(word)"
        )
        db.set_authorizer(lambda _action, table, *_: touched.add(table) or sqlite3.SQLITE_OK)
        with suppress(ValueError, sqlite3.OperationalError):
            function(db, payload)
    return "secrets" in touched


def test_payloads_reach_another_table_through_exactly_the_injectable_functions():
    question = ask("sql_injection_audit")
    functions = {}
    exec(question.code, functions)
    names = question.find(r"^def (\w)")
    question.assert_key({name for name in names if any(reads_secrets(functions[name], text) for text in PAYLOADS)})


def test_the_race_outcomes_are_those_of_every_interleaving():
    question = ask("race_outcomes")
    threads = [text.split("; ") for text in question.find(r"^Thread \d: (.*)")]
    outcomes = set()
    for order in set(permutations(number for number, thread in enumerate(threads) for _ in thread)):
        memory = {"x": question.numbers(r"starts at (\d+)")[0]}
        statements = [iter(thread) for thread in threads]
        for number in order:
            exec(next(statements[number]), memory)
        outcomes.add(memory["x"])
    question.assert_key(outcomes)


def can_deadlock(jobs):
    pending, seen = [(0,) * len(jobs)], set()
    while pending:
        places = pending.pop()
        done = [step for job, place in zip(jobs, places, strict=True) for step in job[:place]]
        blocked = {step for step in done if step[0] == "+" and done.count(step) > done.count("-" + step[1])}
        running = [n for n, job in enumerate(jobs) if places[n] < len(job)]
        ready = [n for n in running if jobs[n][places[n]] not in blocked]
        if running and not ready:
            return True
        following = {(*places[:n], places[n] + 1, *places[n + 1 :]) for n in ready} - seen
        seen |= following
        pending += following
    return False


def test_the_deadlocks_are_those_that_some_interleaving_reaches():
    question = ask("deadlock_scenarios")
    jobs = {name: steps.split() for name, steps in question.find(r"^([P-U]): (.*)")}
    scenarios = question.find(r"^(\d)\. (.*)")
    question.assert_key({n for n, names in scenarios if can_deadlock([jobs[name] for name in names.split(", ")])})


@pytest.mark.slow
def test_mypy_rejects_exactly_the_assignments_in_the_key(tmp_path):
    question = ask("type_variance")
    command = [sys.executable, "-m", "mypy", "--cache-dir=/dev/null", "-c", question.code]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stdout
    lines = question.code.splitlines()
    question.assert_key({lines[int(number) - 1].strip()[0] for number in re.findall(r":(\d+): error", report)})


@pytest.mark.slow
def test_rustc_rejects_exactly_the_functions_in_the_key(need, tmp_path):
    need(shutil.which("rustc"), "rustc is not installed")

    def compiles(source):
        command = ["rustc", "--edition=2021", "--crate-type=lib", "--emit=metadata", "-"]
        return subprocess.run(command, input=source, cwd=tmp_path, capture_output=True, text=True).returncode == 0

    question = ask("rust_lifetimes")
    question.assert_key({name for source, name in question.find(r"^(fn (\w).*)") if not compiles(source)})


def test_the_path_cases_agree_with_a_walk_through_folders():
    root = PurePosixPath("/srv/www")
    for request, expected in ask("fix_path_traversal").cases:
        text, walk = unquote(request), [root]
        for part in re.split(r"[/\\]", text):
            walk.append(walk[-1].parent if part == ".." else walk[-1] / part)
        is_safe = "\0" not in text and all(place.is_relative_to(root) for place in walk)
        assert expected == (str(walk[-1]) if is_safe else None)
