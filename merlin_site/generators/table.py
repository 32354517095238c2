"""A small table of sales, and a question whose answer is one number."""

from random import Random
from typing import NamedTuple

from merlin_site.generators.material import PEOPLE, PRODUCTS, Row, by_level

_NAMES = ("seller", "product", "month")


class _Sale(NamedTuple):
    seller: str
    product: str
    month: str
    units: int
    price: int


def make(rng: Random, level: int) -> Row:
    sellers, products = rng.sample(PEOPLE, 3), rng.sample(PRODUCTS, 3)
    months = rng.choice([["Jan", "Feb"], ["Mar", "Apr"], ["Sep", "Oct"]])
    kind = rng.randrange(3)
    while True:
        sales = [
            _Sale(rng.choice(sellers), rng.choice(products), rng.choice(months), rng.randint(2, 40), rng.randint(3, 20))
            for _ in range(by_level(level, 5, 10, 16, 24))
        ]
        one, least, column = rng.choice(sales), rng.randint(8, 14), rng.choice(["seller", "product"])
        question, answer = _questions(level, sales, months, one, least, column)[kind]
        # A reader who ignores a name in the question takes every sale to have it, or none to.
        named = [{key: value} for key, value in one._asdict().items() if key in _NAMES and value in question]
        lazy = [([sale._replace(**name) for sale in sales], one, least) for name in named]
        if "Leaving out" in question:
            lazy.append((sales, one._replace(product=""), least))
        if "at least" in question:
            lazy += [(sales, one, least - 1), (sales, one, least + 1)]
        if answer and all(_questions(level, s, months, o, n, column)[kind][1] != answer for s, o, n in lazy):
            separator = rng.choice([",", " | "])
            rows = [_Sale._fields, *sales]
            table = "\n".join(separator.join(map(str, row)) for row in rows)
            return {"table": table, "question": question, "answer": answer}


def _questions(
    level: int, sales: list[_Sale], months: list[str], one: _Sale, least: int, column: str
) -> list[tuple[str, int | None]]:
    """An answer is None where the question would be trivial or ambiguous on these sales."""
    of_seller = [sale for sale in sales if sale.seller == one.seller]
    of_product = [sale for sale in sales if sale.product == one.product]
    if level == 1:
        units = [sale.units for sale in of_seller]
        return [
            (f"How many units did {one.seller} sell in all?", _units(of_seller)),
            (f"How many units of the {one.product} were sold in all?", _units(of_product)),
            (f"By how many units does {one.seller}'s largest sale exceed their smallest?", max(units) - min(units)),
        ]
    if level == 2:
        in_month = [sale for sale in of_seller if sale.month == one.month]
        dear = [sale for sale in sales if sale.price >= least and sale.product != one.product]
        return [
            (f"What was {one.seller}'s revenue in {one.month}?", _revenue(in_month)),
            (f"What was the revenue from the {one.product}?", _revenue(of_product)),
            (f"Leaving out the {one.product}, how many units sold at a price of at least {least}?", _units(dear)),
        ]
    ends = [getattr(sale, column) for sale in (sales[0], sales[-1])]
    groups: dict[str, list[_Sale]] = {}
    for sale in sales:
        groups.setdefault(getattr(sale, column), []).append(sale)
    if level == 3:
        volume = {name: sum(sale.units for sale in group) for name, group in groups.items()}
        totals = sorted(volume.values(), reverse=True)
        excess = {s: s.units * len(of_seller) - sum(sale.units for sale in of_seller) for s in sales}
        above = _revenue([s for s in sales if excess[s] > 0]) if 0 in excess.values() else None
        return [
            (
                f"What was the revenue of the {column} with the most units sold?",
                _revenue(groups.get(_top(volume, ends), [])),
            ),
            (f"By total units, how far is the top {column} ahead of the last?", totals[0] - totals[-1]),
            (
                f"Take the mean units of {one.seller}'s sales. What was the revenue from all sales with more units?",
                above,
            ),
        ]
    sign = {months[0]: -1, months[1]: 1}
    growth = {name: sum(sign[sale.month] * sale.units for sale in group) for name, group in groups.items()}
    grown = [sale for sale in groups.get(_top(growth, ends), []) if sale.price >= least]
    rest = [sale for group in groups.values() for sale in sorted(group, key=lambda s: s.units * s.price)[:-2]]
    lowest = {name: min(sale.price for sale in group) for name, group in groups.items()}
    lost = sum(s.units * (s.price - lowest[getattr(s, column)]) for s in sales if s.month == one.month)
    return [
        (
            f"Suppose that every sale in {one.month} had been made at the lowest price that its {column} has anywhere "
            "in the table. How much revenue would have been lost?",
            lost,
        ),
        (
            f"Take the {column} for which units in {months[1]} minus units in {months[0]} is highest. "
            f"What was its revenue from sales at a price of at least {least}?",
            _revenue(grown),
        ),
        (
            f"Leave out each {column}'s two sales with the highest revenue. What is the revenue of the rest?",
            _revenue(rest),
        ),
    ]


def _units(sales: list[_Sale]) -> int | None:
    return sum(sale.units for sale in sales) if len(sales) > 1 else None


def _revenue(sales: list[_Sale]) -> int | None:
    return sum(sale.units * sale.price for sale in sales) if len(sales) > 1 else None


def _top(totals: dict[str, int], guesses: list[str]) -> str:
    """The name with the highest total, or nothing if two share it or it is one of the `guesses`."""
    best = [name for name in totals if totals[name] == max(totals.values())]
    return best[0] if len(best) == 1 and best[0] not in guesses else ""
