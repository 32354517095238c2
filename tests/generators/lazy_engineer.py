"""The lazy solvers of `engineer`. Each function gives the name and the reply of every one that applies to a test."""

import contextlib
import re
from datetime import date, timedelta

from tests.builtin.graded import answer
from tests.generators import solve_engineer
from tests.generators.misreading import ENDS, each_ignored, misread, off_by_one, read_as

STEP = r"(?m)^\d+\. .+\n"


def function(test):
    readings = each_ignored(test, "step", STEP)
    for bound in ("first", "last", "below", "than"):
        readings |= off_by_one(bound, rf"(?<={bound} )-?\d+")
    readings |= off_by_one("cap", r"(?<=above )\d+|(?<=\d by )\d+")
    yield from misread(test, solve_engineer.function, readings)


def repair(test):
    yield from function(test)
    given, right = solve_engineer.code_block(test)[1].splitlines(), test.row["answer"].splitlines()
    exec("\n".join(given), broken := {})
    name, items, wanted = re.search(r"step: (\w+)\((.+)\) gives .+, but should give (.+)\.", test.prompt).groups()
    yield "the reported case", {name: lambda given: eval(wanted) if given == eval(items) else broken[name](given)}
    faults = [number for number, (line, mended) in enumerate(zip(given, right, strict=True)) if line != mended]
    for which, end in ENDS.items() if len(faults) > 1 else ():
        exec("\n".join(right[n] if n == faults[end] else line for n, line in enumerate(given)), partly := {})
        yield f"only the {which} fault", partly


def output(test):
    for name, end in ENDS.items():
        yield f"{name} number", answer(re.findall(r"\d+", test.row["program"])[end])
    block = r"(?m)^(?!sizes = |total = |print|```)(?=\S)(?:.+\n)*?.*total [+*-]=.*\n(?:(?: |else|except|finally).*\n)*"
    readings = each_ignored(test, "block", block) | off_by_one("bound", r"(?<=size > )\d+")
    yield from misread(test, solve_engineer.output, readings)


def query(test):
    sql = test.row["answer"]

    def changed(found, text):
        return {"BLOCK": sql[: found.start()] + text + sql[found.end() :]}

    for found in re.finditer(r"(\w+|\)) (?:[<>]=?) (\d+)|(LIMIT) (\d+)", sql):
        for step in (-1, 1):
            text = re.sub(r"\d+$", lambda m, step=step: str(int(m[0]) + step), found[0])
            yield f"bound {step:+} on {'an id' if found[1] == 'id' else 'a number'}", changed(found, text)
    for found in re.finditer(r"2026-\d\d-\d\d", sql):
        for step in (-1, 1):
            yield f"bound {step:+} on a date", changed(found, str(date.fromisoformat(found[0]) + timedelta(step)))
    for number, found in enumerate(re.finditer(r"[\w.]+ (?:!?=|[<>]=?) ('.+?'|\d+)", sql), 1):
        yield f"condition {number} ignored", changed(found, "1")
    unordered = re.sub(r" ORDER BY [^()]+?(?= LIMIT|$)", "", sql)
    if unordered != sql and "GROUP BY" not in sql:  # SQLite sorts the groups, asked or not.
        yield "order ignored", {"BLOCK": unordered}
    if "COUNT(DISTINCT" not in sql:
        yield "first match", {"BLOCK": f"SELECT * FROM ({sql}) LIMIT 1"}


def settings(test):
    def solve(test, **options):
        with contextlib.suppress(KeyError):  # A later edit needs the one that was ignored.
            return solve_engineer.settings(test, **options)
        return "The edits cannot be made."

    readings = each_ignored(test, "edit", STEP) | off_by_one("bound", r"(?<=above )\d+|(?<=lower it to )\d+")
    readings["debug ignored"] = (r"has debug \w+", "has debug any")
    yield from misread(test, solve, readings)
    for name, end in ENDS.items():
        section = [section for section in test.row["data"] if "canary" not in section][end]
        yield f"{name} section", solve(read_as(test, r"In \w+,", f"In {section},") or test)
        if re.search("each section|everywhere|Wherever", test.prompt):
            yield f"{name} match", solve(test, some=slice(end, end + 1 or None))
