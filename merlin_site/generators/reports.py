"""Reports on stock that disagree, with rules for which to believe."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

from merlin_site.generators.material import PRODUCTS, Row, by_level

_SOURCES = ("auditor", "stock app", "night shift", "supplier")
_PHRASES = ("counted {count} {product}s", "reports {count} {product}s in stock", "puts the {product}s at {count}")


class _Report(NamedTuple):
    id: str
    day: int
    source: str
    product: str
    units: int


def make(rng: Random, level: int) -> Row:
    products, sources = rng.sample(PRODUCTS, by_level(level, 2, 3, 3, 4)), rng.sample(_SOURCES, 3)
    subjects = products * by_level(level, 4, 4, 4, 5)
    rng.shuffle(subjects)
    days = rng.sample(range(1, 31), len(subjects))
    reports = [
        _Report(f"R{number}", day, rng.choice(sources), product, rng.randint(11, 99))
        for number, (day, product) in enumerate(zip(days, subjects, strict=True), 1)
    ]
    lines = [
        f"{r.id}, May {r.day}: the {r.source} {rng.choice(_PHRASES).format(count=r.units, product=r.product)}."
        for r in reports
    ]
    everything = list(reports)
    rule, trust = "For each product, believe the report with the latest date.", dict.fromkeys(sources, 0)
    if level > 1 and rng.random() < 0.7:
        trust = {source: -place for place, source in enumerate(sources)}
        order = ", then the ".join(sources)
        rule = f"For each product, believe the most trusted source (the {order}), and its report with the latest date."
    elif rng.random() < 0.4:
        reports = [report for report in reports if report.source != sources[-1]]
        rule += f" Ignore the {sources[-1]}."

    def rank(report: _Report) -> tuple[int, int]:
        return trust[report.source], report.day

    reports = sorted(reports, key=rank)
    for product in rng.sample(products, by_level(level, 0, 0, 1, 2)):
        for withdrawn in [report for report in reports if report.product == product][-1:]:
            reports.remove(withdrawn)
            everything.remove(withdrawn)
            lines.append(f"{withdrawn.id} has been withdrawn, and does not count.")
    believed = {report.product: report for report in reports}
    if len(believed) < len(products):
        return make(rng, level)
    moves = []
    if level > 3:
        rule += " Then apply the movements dated after that report."
        for product, later in zip(rng.choices(products, k=6), [0, 1, *rng.choices(range(-9, 10), k=4)], strict=True):
            moves.append((min(max(believed[product].day + later, 1), 31), product, rng.choice([-5, -3, -2, 4, 7, 12])))
        lines += [
            f"Movement, May {d}: {abs(n)} {p}s {'came in' if n > 0 else 'went out'}." for d, p, n in sorted(moves)
        ]
    asked = products[: rng.randint(1, 2)] if level == 1 else products

    def stock(some: list[_Report], key: Callable[[_Report], tuple[int, int]]) -> int:
        best = {report.product: report for report in sorted(some, key=key) if report.product in asked}
        return sum(r.units for r in best.values()) + sum(n for day, product, n in moves if day > best[product].day)

    lazy = [stock(reports, lambda r: (trust[r.source], days.index(r.day)))]
    lazy.append(stock(reports, lambda r: (trust[r.source], -days.index(r.day))))
    if "trusted" in rule or "Ignore" in rule:
        lazy.append(stock(everything, lambda r: (0, r.day)))
    if (answer := stock(reports, rank)) in lazy:
        return make(rng, level)
    *others, last = (f"{product}s" for product in asked)
    question = f"How many {last} are in stock?"
    if others:
        question = f"How many {', '.join(others)} and {last} are in stock, added together?"
    return {"reports": "\n".join(lines), "question": f"{rule} {question}", "answer": answer}
