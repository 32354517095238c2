"""Answers the tests of `engineer` from what the model is shown, with no code of the generators'."""

import contextlib
import io
import json
import re
import tomllib
from calendar import month_name
from collections import Counter
from itertools import accumulate, groupby, pairwise
from statistics import mean

import yaml

from tests.builtin.graded import answer

_STEPS = {
    r"Drop the first (\d+) items": lambda xs, n: [x for i, x in enumerate(xs) if i >= n],
    r"Keep only the last (\d+) items": lambda xs, n: xs[::-1][:n][::-1],
    r"Remove repeats, keeping the first .*": lambda xs: sorted(set(xs), key=xs.index),
    r"Collapse each run of equal neighbours .*": lambda xs: [x for x, _ in groupby(xs)],
    r"Drop the items below (-?\d+)": lambda xs, n: [x for x in xs if not x < n],
    r"Drop the multiples of (\d+)": lambda xs, n: [x for x in xs if x % n],
    r"Replace any item above (\d+) by (\d+)": lambda xs, n, by: [by if x > n else x for x in xs],
    r"Add (\d+) to each odd item": lambda xs, n: [x + n * (x & 1) for x in xs],
    r"Halve each item, rounding down": lambda xs: [x >> 1 for x in xs],
    r".* each the later item minus the earlier": lambda xs: [later - earlier for earlier, later in pairwise(xs)],
    r".* the sum of the items up to and including it": lambda xs: list(accumulate(xs)),
    r"Strip the spaces from both ends .*": lambda xs: [re.sub("^ +| +$", "", x) for x in xs],
    r"Put each item in lower case": lambda xs: list(map(str.casefold, xs)),
    r"Cut each item to its first (\d+) characters": lambda xs, n: [f"{x:.{n}}" for x in xs],
    r'Remove one "(.)" from the start .*': lambda xs, mark: [re.sub(f"^{mark}", "", x) for x in xs],
    r"Drop the items shorter than (\d+) characters": lambda xs, n: [x for x in xs if not len(x) < n],
    r"Drop the items that contain a digit": lambda xs: [x for x in xs if not re.search(r"\d", x)],
    r"Return the sum of the items": sum,
    r"Return the list, sorted from largest to smallest": lambda xs: sorted(xs)[::-1],
    r"Return the largest item, or None .*": lambda xs: [None, *sorted(xs)][-1],
    r"Return the second largest distinct value, or None .*": lambda xs: [None, None, *sorted(set(xs))][-2],
    r'Return the items joined by "(.)"': lambda xs, mark: mark.join(xs),
    r"Return the total number of characters": lambda xs: len("".join(xs)),
    r"Return a dict from each item to the number of times .*": lambda xs: dict(Counter(xs)),
    r"Return the longest item \(the last one if several tie\), or None .*": lambda xs: [None, *sorted(xs, key=len)][-1],
}


def _matching(ways, words):
    """The one function whose pattern fits the words, and what the pattern captured."""
    ((way, found),) = ((way, m) for pattern, way in ways.items() if (m := re.fullmatch(pattern, words)))
    return way, [int(part) if re.fullmatch(r"-?\d+", part) else part for part in found.groups()]


def _steps(test):
    return re.findall(r"(?m)^\d+\. (.+)\.$", test.prompt)


def code_block(test):
    """Its language and its text."""
    return re.search(r"(?s)```(\w+)\n(.*?)```", test.prompt).groups()


def function(test):
    """The specified function, by its name."""
    steps = [_matching(_STEPS, words) for words in _steps(test)]

    def run(items):
        for step, values in steps:
            items = step(items, *values)
        return items

    return {re.search(r"`(\w+)\(items\)`", test.prompt)[1]: run}


def output(test):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code_block(test)[1], {})
    return answer(printed.getvalue().strip())


def settings(test, some=slice(None)):
    """A lazy solver makes a sweeping edit in only `some` of the sections that it fits."""

    language, text = code_block(test)
    file = {"json": json.loads, "toml": tomllib.loads, "yaml": yaml.safe_load}[language](text)

    def having(key, fits=bool):
        return [section for section in file.values() if key in section and fits(section)][some]

    edits = {
        r"In (\w+), set (\w+) to (\d+)": lambda name, key, n: file[name].update({key: n}),
        r"In (\w+), add (\w+) with the number (\d+)": lambda name, key, n: file[name].setdefault(key, n),
        r"In (\w+), double (\w+)": lambda name, key: file[name].update({key: 2 * file[name][key]}),
        r"In (\w+), remove (\w+)": lambda name, key: file[name].pop(key),
        r"In (\w+), turn debug (\w+)": lambda name, state: file[name].update(debug=state == "on"),
        r"In each section that has (\w+) and has debug (\w+), raise \1 by (\d+)": lambda key, state, n: [
            section.update({key: section[key] + n})
            for section in having(key, lambda s: state in ("any", "on" if s["debug"] else "off"))
        ],
        r"Rename (\w+) to (\w+) everywhere": lambda old, new: [s.update({new: s.pop(old)}) for s in having(old)],
        r"Add a section (\w+), a copy of (\w+) .* with debug (\w+)": lambda new, old, state: file.update(
            {new: {**file[old], "debug": state == "on"}}
        ),
        r"Wherever (\w+) is above (\d+), lower it to \2": lambda key, n: [
            section.update({key: n}) for section in having(key, lambda s: s[key] > n)
        ],
    }
    for words in _steps(test):
        edit, values = _matching(edits, words)
        edit(*values)
    if language != "toml":
        return json.dumps(file) if language == "json" else yaml.safe_dump(file)
    return "\n".join(f"{name}.{key} = {str(value).lower()}" for name in file for key, value in file[name].items())


def query(test, database):
    """The rows that the question asks for, worked out in Python from the whole of the database's tables."""
    name, owner = re.search(r"(?m)^(\w+)\(id INTEGER, (\w+)_id", test.prompt).groups()
    columns = ("id", "owner", "amount", "status", "day")
    events = [dict(zip(columns, row, strict=True)) for row in database.execute(f"SELECT * FROM {name} ORDER BY day")]
    names, traits = ({row[0]: row[n] for row in sorted(database.execute(f"SELECT * FROM {owner}s"))} for n in (1, 2))
    assert len({event["day"] for event in events}) == len(events)
    scope, _, question = test.prompt.splitlines()[-2].rpartition(" as if they did not exist. ")
    if scope:
        scopes = {
            r".* under (\d+)": lambda e, least: e["amount"] < least,
            r".* dated before (.+)": lambda e, day: e["day"] < day,
            r".* whose ids are 1 to (\d+),": lambda e, last: e["id"] <= last,
        }
        is_absent, values = _matching(scopes, scope)
        events = [event for event in events if not is_absent(event, *values)]
    solve, values = _matching(_questions(events, names, traits), question)
    return [row if isinstance(row, tuple) else (row,) for row in solve(*values)]


def _questions(events, names, traits):
    """`events` are oldest first, and the owners' `names` and `traits` lowest id first."""

    def where(some=events, **wanted):
        return [event for event in some if wanted.items() <= event.items()]

    def total(some):
        return sum(event["amount"] for event in some)

    def grouped(some, key, measure="total"):
        fold = {"total": sum, "highest": max, "lowest": min}[measure]
        return [(name, fold(e["amount"] for e in group)) for name, group in groupby(sorted(some, key=key), key)]

    def month(event):
        return int(event["day"].split("-")[1])

    def balances(plus, minus, few):
        newest = {owner: where(owner=owner)[-few:] for owner in names}
        rows = [(o, total(where(some, status=plus)) - total(where(some, status=minus))) for o, some in newest.items()]
        return sorted(rows, key=lambda row: -row[1])

    def rises(status, trait):
        pairs = [pair for owner in names if traits[owner] != trait for pair in pairwise(where(owner=owner))]
        rows = [(e["day"], e["id"], e["amount"] - last["amount"]) for last, e in pairs if e["status"] == status]
        return [row[1:] for row in sorted(rows) if row[2] > 0]

    def reached(status, target):
        for owner in names:
            if (own := where(owner=owner)) and own[-1]["status"] != status:
                yield owner, next((e["day"] for n, e in enumerate(own, 1) if total(own[:n]) >= target), None)

    return {
        r".* '(\w+)' and \w+ of at least (\d+), newest day first\.": lambda status, least: [
            e["id"] for e in reversed(where(status=status)) if e["amount"] >= least
        ],
        r".* number of different .* '(\w+)' and a day in (\w+) 2026\.": lambda status, name: [
            len({e["owner"] for e in where(status=status) if month_name[month(e)] == name})
        ],
        r".* more than (\d) \w+ whose status is not '(\w+)', lowest .*": lambda few, status: [
            o for o in names if sum(e["status"] != status for e in where(owner=o)) > few
        ],
        r"Give each status and its (\w+) .* before 2026-0(\d)-01, .*": lambda measure, n: grouped(
            [e for e in events if month(e) < n], lambda e: e["status"], measure
        ),
        r".* status '(\w+)', and their total .*": lambda status: grouped(
            where(status=status), lambda e: traits[e["owner"]]
        ),
        r"Give the name of each .* over (\d+), lowest .*": lambda n: [
            names[o] for o in names if total(where(owner=o)) > n
        ],
        r".* name of the (\d) newest .* is '(\w+)', newest first\.": lambda few, trait: [
            (e["id"], names[e["owner"]]) for e in reversed(events) if traits[e["owner"]] == trait
        ][:few],
        r".* '(\w+)', even if it is 0, .*": lambda status: [(o, len(where(owner=o, status=status))) for o in names],
        r".* with no \w+ of status '(\w+)' and \w+ over (\d+), .*": lambda status, n: [
            o for o in names if all(e["amount"] <= n for e in where(owner=o, status=status))
        ],
        r".* '(\w+)' whose \w+ is above the average .*": lambda status: sorted(
            e["id"] for e in where(status=status) if e["amount"] > mean(x["amount"] for x in where(owner=e["owner"]))
        ),
        r".* their '(\w+)' \w+ minus that of their '(\w+)' ones, .* (\d) newest .*": balances,
        r".* '(\w+)' whose \w+ is higher than .* Leave out .* is '(\w+)'\. .*": rises,
        r".* does not have status '(\w+)', .* reached at least (\d+), .*": reached,
    }
