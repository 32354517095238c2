"""Answers the tests of `analyst` from what the model is shown, with no code of the generators'."""

import functools
import re
from collections import Counter
from decimal import Decimal
from statistics import mean

from tests.builtin.graded import answer


def _only_top(totals):
    (name,) = (name for name, total in totals.items() if total == max(totals.values()))
    return name


def table(test, top=_only_top, margin=0):
    lines, question = test.prompt.split("\n\n")
    header, *cells = (re.findall(r"\w+", line) for line in lines.splitlines()[1:])
    sales = [{k: int(v) if v.isdigit() else v for k, v in zip(header, row, strict=True)} for row in cells]
    sales = [sale | {"revenue": sale["units"] * sale["price"]} for sale in sales]

    def of(*names):
        return [sale for sale in sales if all(name in (*sale.values(), "any") for name in names)]

    def total(key, some):
        return sum(sale[key] for sale in some)

    def units_by(column, *names):
        return {sale[column]: total("units", of(sale[column], *names)) for sale in sales}

    def spread(numbers):
        return max(numbers) - min(numbers)

    def grown(column, later, earlier, least):
        growth = Counter(units_by(column, later))
        growth.subtract(units_by(column, earlier))
        return total("revenue", [sale for sale in of(top(growth)) if sale["price"] >= int(least)])

    def without_best(column):
        best = (sorted((sale["revenue"] for sale in of(name)), reverse=True)[:2] for name in units_by(column))
        return total("revenue", sales) - sum(map(sum, best))

    def lost(month, column):
        cheaper = sum(sale["units"] * min(other["price"] for other in of(sale[column])) for sale in of(month))
        return total("revenue", of(month)) - cheaper

    questions = {
        r"units did (\w+) sell": lambda name: total("units", of(name)),
        r"units of the (\w+) were sold": lambda name: total("units", of(name)),
        r"(\w+)'s largest sale exceed": lambda name: spread([sale["units"] for sale in of(name)]),
        r"(\w+)'s revenue in (\w+)": lambda *names: total("revenue", of(*names)),
        r"revenue from the (\w+)\?": lambda name: total("revenue", of(name)),
        r"Leaving out the (\w+), .* at least (\d+)": lambda name, least: total(
            "units", [sale for sale in sales if sale["product"] != name and sale["price"] >= int(least)]
        ),
        r"the (\w+) with the most units": lambda column: total("revenue", of(top(units_by(column)))),
        r"the top (\w+) ahead of the last": lambda column: spread(units_by(column).values()),
        r"mean units of (\w+)'s": lambda name: total(
            "revenue", [sale for sale in sales if sale["units"] + margin > mean(own["units"] for own in of(name))]
        ),
        r"the (\w+) for which units in (\w+) minus units in (\w+) .* at least (\d+)": grown,
        r"each (\w+)'s two sales with the highest": without_best,
        r"every sale in (\w+) .* that its (\w+) has": lost,
    }
    (found,) = (solve(*m.groups()) for pattern, solve in questions.items() if (m := re.search(pattern, question)))
    return answer(found)


def money(test):
    total = Decimal()
    for count, price, offer in re.findall(r"(?m)^- (\d+) \w+ at \$([\d.]+) each(.*)", test.prompt):
        terms = [int(number) for number in re.findall(r"\d+", offer)]
        for nth in range(1, int(count) + 1):
            if "free" not in offer or nth % terms[0]:
                total += Decimal(price) - (terms[1] if "less" in offer and nth > terms[0] else 0)
    for step in re.findall(r"(?m)^\d\. (.+)", test.prompt):
        first, *more = map(Decimal, re.findall(r"\d+", step))
        if "rebate" in step:
            total = total - min(total, more[0]) * first / 100
        elif "duty" in step:
            total += (total - more[0]) * first / 100 if total > more[0] else 0
        elif "shipping" in step:
            total += first * (total // more[0]) if more else first
        elif "credit" in step:
            total -= first
        else:
            total *= (100 + first if "tax" in step else 100 - first) / 100
    assert total == round(total, 2)
    return answer(f"{total:.2f}")


def schedule(test, needed=None, gap=0):
    """A lazy solver may take less time to be `needed` than the meeting lasts, or want a `gap` around each booking."""

    def spans(text):
        found = re.findall(r"(\d\d):(\d\d)-(\d\d):(\d\d)", text)
        return [(int(a) * 60 + int(b), int(c) * 60 + int(d)) for a, b, c, d in found]

    calendars, question = test.prompt.split("\n\n")
    rests = dict(re.findall(r"(\w+) needs (\d+) minutes free", question))
    taken = {}
    for name, text in re.findall(r"- (\w+) is busy (.+)", calendars):
        ahead, rest = 60 * sum(map(int, re.findall(r"(\d) h ahead", text))), int(rests.get(name, 0))
        taken[name] = {minute - ahead for start, end in spans(text) for minute in range(start - gap, end + rest + gap)}
    either = next(iter(re.findall(r"One of (\w+) and (\w+) is enough", question)), ())
    ((opens, closes),), length = spans(question), int(re.search(r"(\d+)-minute", question)[1])
    starts = []
    for start in range(opens, closes - length + 1):
        minutes = range(start, start + length)[:: 1 if "earliest" in question else -1][:needed]
        absent = {name for name in taken if not taken[name].isdisjoint(minutes)}
        if not absent or absent < set(either):
            starts.append(start)
    time = (min(starts) if "earliest" in question else max(starts)) + (length if "can end?" in question else 0)
    return answer("{:02}:{:02}".format(*divmod(time, 60)))


def dependencies(test, directly=False):
    lines, question = test.prompt.split("\n\n")
    packages = re.findall(r"- (\w+) takes (\d+) min and needs (.+)", lines)
    minutes = {name: int(time) for name, time, _ in packages}
    needs = {name: [] if others == "nothing" else others.split(", ") for name, _, others in packages}

    @functools.cache
    def below(name):
        return {name, *needs[name]} if directly else {name}.union(*map(below, needs[name]))

    if m := re.search(r"but (\w+) has changed", question):
        waiting = {name for name in needs if m[1] in below(name)}
    else:
        waiting = below(re.search(r"(?:to build|minutes is) (\w+)", question)[1])
    left, clock = {name: minutes[name] for name in waiting}, 0
    while left:
        ready = [name for name in left if left.keys().isdisjoint(needs[name])]
        for name in ready if "at once" in question else ready[:1]:
            left[name] -= 1
        left, clock = {name: time for name, time in left.items() if time}, clock + 1
    return answer(clock)


def reports(test, end=None, margin=0):
    """A lazy solver may take the report at one `end` of the list, or count movements from `margin` days later."""

    lines, question = test.prompt.split("\n\n")
    order = re.search(r"most trusted source \((.+)\)", question)
    total = 0
    for product in re.findall(r"\w+s\b", re.search(r"How many (.+) are in stock", question)[1]):
        ranked = []
        for name, day, source, claim in re.findall(r"(R\d+), May (\d+): (the .+?) (?:counted|reports|puts)(.+)", lines):
            if product in claim and f"{name} has been withdrawn" not in lines and f"Ignore {source}" not in question:
                distrust = order[1].index(source) if order else 0
                ranked.append((distrust, -int(day), int(re.search(r"\d+", claim)[0])))
        assert len({report[:2] for report in ranked}) == len(ranked)
        _, since, units = min(ranked)
        if end is not None:
            _, since, units = [report for report in ranked if report[0] == min(ranked)[0]][end]
        total += units
        for day, count, way in re.findall(rf"Movement, May (\d+): (\d+) {product} (came|went)", lines):
            if int(day) > margin - since:
                total += int(count) if way == "came" else -int(count)
    return answer(total)
