"""The lazy solvers of `scout`. Each function gives the name and the reply of every one that applies to a test."""

import json
import re

from merlin_site.generators.material import PEOPLE, PRODUCTS, SERVICES
from tests.builtin.graded import answer, call
from tests.generators import solve_scout
from tests.generators.misreading import ENDS, each_ignored, misread, off_by_one, read_as


def ticket(test):
    kinds = {
        "order": r"[A-Z]-\d+",
        "email": r"\w+@example\.org",
        "phone": r"555-\d+",
        "product": "|".join(PRODUCTS),
        "damaged": r"(\d+) (?:units|came|more|of the \d)|out of (\d+)",
    }
    right = json.loads(solve_scout.ticket(test))
    for name, end in ENDS.items():
        found = {key: "".join(re.findall(kinds[key], test.row["ticket"])[end]) for key in right if key in kinds}
        numbers = {key: int(value) for key, value in found.items() if value.isdigit()}
        yield f"{name} match", json.dumps(right | found | numbers)
    readings = each_ignored(test, "follow-up", r"\nFollow-up.*") | off_by_one("days", r"\d+(?= days from)")
    yield from misread(test, solve_scout.ticket, readings)


def _found(test, **options):
    try:
        return solve_scout.log(test, **options)
    except (ValueError, StopIteration):  # No request fits.
        return answer("none")


def log(test):
    which = re.search(r"id of the (\w+)", test.prompt)[1]
    conditions = {
        "service": r"(?<=request) to \w+",
        "user": r"(?<!served) by \w+|the user of r\d+",
        "status": r"with a status (?:of|other than) \d+",
        "version": r"same version as|runs at the end|later rolled back",
        "time": r"made after",
    }
    readings = {f"{name} ignored": (pattern,) for name, pattern in conditions.items()}
    readings["bound off by one"] = ("made after", "made from")
    for name, end in ENDS.items():
        yield f"{name} line", answer(re.findall(r"id=(\w+)", test.prompt)[end])
        ordered = read_as(test, f"id of the {which}", f"id of the {name}")
        if which == "only":
            yield from ((f"{name} match, {slip}", reply) for slip, reply in misread(ordered, _found, readings))
        elif ordered:
            yield f"{name} match", _found(ordered)
    if which != "only":
        yield from misread(test, _found, readings)
    if "rollback" in test.prompt:
        yield "rollbacks ignored", _found(test, rollbacks=False)
    for named in re.findall(r"r\d+", test.row["question"])[:1]:
        yield "the id in the question", answer(named)


def routing(test):
    rules = re.findall(r"(?m)^\d+\. If .+\n", test.prompt)
    readings = {
        "last match": (re.escape("".join(rules)), "".join(reversed(rules))),
        "first condition ignored": (r"(?<=If ).+? and ",),
        "second condition ignored": (r" and [^,:\n]+(?=[,:])",),
        "exception ignored": (r", unless [^:]+",),
        "alternative ignored": (r"either (.+?) or [^:]+", r"\1"),
        "otherwise ignored": (r"If .+(: \w+\n\d+\. Otherwise)", r"Otherwise\1"),
        **each_ignored(test, "rule", r"(?m)^\d+\. If .+\n"),
        **off_by_one("bound", r"(?<=over )\d+|(?<=at most )\d+"),
    }
    yield from misread(test, solve_scout.routing, readings)


def formatting(test):
    rules = ("Leave out", "Shorten", "Write the names in capital", "Follow each", "Start the line", "End the line")
    readings = {f"{rule}: ignored": (rf"- {rule}.*\n",) for rule in rules}
    readings["separator ignored"] = (r"\(.\) between", "( ) between")
    for order in ("in the order given", "in alphabetical order", "with the most alerts first"):
        readings[f"always {order}"] = (r"(?<=names of the services ).+(?=\.)", order)
    readings |= off_by_one("bound", r"(?<=fewer than )\d+") | off_by_one("length", r"(?<=first )\d+")
    guesses = dict(misread(test, solve_scout.formatting, readings))
    yield from guesses.items()
    right = solve_scout.formatting(test)
    yield "spaces", re.sub(r"([|;,/+])", r"\1 ", right)
    yield "three guesses", "\n".join([right, *(line for name, line in guesses.items() if "always" in name)])


def dispatch(test):
    def status(_tool, service):
        return next(
            case["result"] for case in test.row["tools"][-1]["results"] if service in case["arguments"].values()
        )

    def solve(test):
        return solve_scout.dispatch(test, status)

    tool, arguments = test.row["tool"], test.row["arguments"]
    key = list(arguments)[1]
    request = test.row["request"]
    for name, end in ENDS.items():
        service = re.findall("|".join(SERVICES), request)[end]
        yield f"{name} service", call(tool, **arguments | {"service": service})
    values = re.findall("|".join(PEOPLE) if key == "person" else r"\d+", request)
    for value in values[:1]:
        yield "first value", call(tool, **arguments | {key: value if key == "person" else int(value)})
    for step in re.findall(r"(?:add|for|by|allow) (\d+) (?:replicas|hours|builds|megabytes more)", request):
        yield "the number as it stands", call(tool, **arguments | {key: int(step)})
    readings = {f"{name} match": (r"\w+(?= errors\.)", name) for name in ENDS}
    readings |= {"replicas ignored": (r"over \d+ replicas",), "build ignored": (r"build of at most \d+",)}
    readings |= off_by_one("replicas", r"(?<=over )\d+") | off_by_one("build", r"(?<=at most )\d+")
    yield from misread(test, solve, readings)
