"""The lazy solvers of `analyst`. Each function gives the name and the reply of every one that applies to a test."""

import contextlib
import re

from merlin_site.generators.material import PEOPLE, PRODUCTS
from tests.builtin.graded import answer
from tests.generators import solve_analyst
from tests.generators.misreading import ENDS, each_ignored, misread, off_by_one, read_as


def table(test):
    question = test.row["question"]
    names = {"seller": PEOPLE, "product": PRODUCTS, "month": ("Jan", "Feb", "Mar", "Apr", "Sep", "Oct")}
    readings = {f"{kind} ignored": (rf"\b({'|'.join(names[kind])})\b(?=.*Work it out)", "any") for kind in names}
    readings |= off_by_one("bound", r"(?<=at least )\d+") | {"bound ignored": (r"at least \d+", "at least 0")}
    if "minus" in question:
        del readings["month ignored"]  # Nothing is left of the question without its months.
    yield from misread(test, solve_analyst.table, readings)
    if "mean units" in question:
        yield "bound off by one", solve_analyst.table(test, margin=1e-6)
    sales = [re.findall(r"\w+", line) for line in test.row["table"].splitlines()[1:]]
    for name, end in ENDS.items():
        *_, units, price = ([sale for sale in sales if any(cell in question for cell in sale[:3])] or sales)[end]
        yield f"{name} match", answer(int(units) * (int(price) if "revenue" in question else 1))
        if "most units" in question or "is highest" in question:
            column = 0 if "seller" in question else 1
            yield f"{name} group", solve_analyst.table(test, top=lambda _, chosen=sales[end][column]: chosen)


def money(test):
    def solve(test):
        with contextlib.suppress(AssertionError):  # It does not come out in whole cents, as the right answer does.
            return solve_analyst.money(test)
        return answer("unknown")

    readings = each_ignored(test, "step", r"(?m)^\d\. .+\n") | each_ignored(test, "line", r"(?m)^- .+\n")
    readings |= each_ignored(test, "offer", r"; .+") | off_by_one("bound", r"(?<=after the first )\d+")
    readings |= off_by_one("threshold", r"(?<=above \$)\d+|(?<=first \$)\d+")
    readings["shipping's rule ignored"] = (r" for each full \$\d+",)
    readings["duty's rule ignored"] = (r"above \$\d+", "above $0")
    readings["rebate's rule ignored"] = (r"first \$\d+", "first $99999")
    yield from misread(test, solve, readings)


def schedule(test):
    def solve(test, **options):
        with contextlib.suppress(ValueError):  # No time is free.
            return solve_analyst.schedule(test, **options)
        return answer("never")

    question = test.row["question"]
    length = int(re.search(r"(\d+)-minute", question)[1])
    spans = re.findall(r"(\d\d):(\d\d)-(\d\d):(\d\d)", test.row["calendars"])
    starts = [60 * int(a) + int(b) - length if "latest" in question else 60 * int(c) + int(d) for a, b, c, d in spans]
    for name, start in {"first": starts[0], "last": starts[-1], "earliest": min(starts), "latest": max(starts)}.items():
        yield f"{name} booking", answer("{:02}:{:02}".format(*divmod(start + length * ("can end" in question), 60)))
    readings = each_ignored(test, "person", r"(?<=is busy )\d.+") | {
        "rest ignored": (r"needs \d+ minutes free",),
        "clock ignored": (r"\d h ahead",),
        "choice ignored": (r"is enough",),
    }
    yield from misread(test, solve, readings)
    yield "length ignored", solve(test, needed=1)
    yield "bound off by one", solve(test, gap=1)


def dependencies(test):
    packages = re.findall(r"- (\w+) takes (\d+) min and needs (.+)", test.prompt)
    yield "every package", answer(sum(int(minutes) for _, minutes, _ in packages))
    yield "only direct needs", solve_analyst.dependencies(test, directly=True)
    readings = {
        "first need": (r"(?m)(?<=and needs )(\w+), .+", r"\1"),
        "last need": (r"(?m)(?<=and needs ).+, ",),
        "one at a time ignored": ("one at a time", "at once"),
        "at once ignored": ("at once",),
    }
    yield from misread(test, solve_analyst.dependencies, readings)

    def with_repeats(name):
        ((minutes, needs),) = ((minutes, needs) for other, minutes, needs in packages if other == name)
        return int(minutes) + sum(with_repeats(need) for need in needs.split(", ") if need != "nothing")

    for target in re.findall(r"only once.+ to build (\w+)", test.prompt):
        yield "only once ignored", answer(with_repeats(target))


def reports(test):
    readings = each_ignored(test, "withdrawal", r"has been withdrawn") | {
        "trust ignored": ("most trusted",),
        "distrust ignored": ("Ignore the",),
        "movements ignored": ("Movement",),
    }
    yield from misread(test, solve_analyst.reports, readings)
    for name, end in ENDS.items():
        yield f"{name} match", solve_analyst.reports(test, end=end)
        yield f"{name} match of any source", solve_analyst.reports(read_as(test, "trusted|Ignore") or test, end=end)
    for margin in (-31, -1, 1) if "Movement" in test.prompt else ():
        yield f"movements from {margin:+} days", solve_analyst.reports(test, margin=margin)
