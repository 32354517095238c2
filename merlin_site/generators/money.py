"""An order whose total has to be carried through several adjustments. Every step comes out in whole cents."""

from fractions import Fraction
from random import Random

from merlin_site.generators.material import PRODUCTS, Row, bulleted, by_level, numbered


def make(rng: Random, level: int) -> Row:
    while True:
        lines = [_line(rng, level, product) for product in rng.sample(PRODUCTS, by_level(level, 2, 2, 3, 4))]
        totals, steps = [sum((cost for _, cost in lines), Fraction())], []
        kinds = ["discount", "tax", "shipping", "credit", "rebate", "excess"][: by_level(level, 4, 4, 6, 6)]
        for kind in rng.sample(kinds, by_level(level, 1, 3, 4, 6)):
            words, total = _adjustment(rng, level, kind, totals[-1])
            steps.append(words)
            totals.append(total)
        if len(set(totals)) == len(totals) and all(total > 0 and (100 * total).denominator == 1 for total in totals):
            order = bulleted(words for words, _ in lines)
            return {"order": order, "steps": numbered(steps), "answer": _dollars(totals[-1])}


def _line(rng: Random, level: int, product: str) -> tuple[str, Fraction]:
    count, quarters = rng.randint(2, by_level(level, 6, 9, 14, 24)), by_level(level, 4, 2, 1, 1)
    price = Fraction(quarters * rng.randint(40 // quarters, 240 // quarters), 4)
    words = f"{count} {product}s at ${_dollars(price).removesuffix('.00')} each"
    offer = rng.choice(["none", "free", "tier"]) if level > 2 and count > 2 else "none"
    if offer == "free":
        nth = rng.randint(3, min(5, count))
        return f"{words}; in every full group of {nth}, one is free", price * (count - count // nth)
    if offer == "tier":
        first, off = rng.randint(2, min(6, count - 1)), rng.randint(2, 6)
        return f"{words}; each one after the first {first} costs ${off} less", price * count - off * (count - first)
    return words, price * count


def _adjustment(rng: Random, level: int, kind: str, total: Fraction) -> tuple[str, Fraction]:
    percent, fee = rng.choice([5, 10, 20, 25]), rng.randint(6, 40)
    threshold = 10 * max(1, int(total) * rng.randint(3, 8) // 100)
    share = Fraction(percent, 100)
    shipping = (f"Add ${fee} for shipping.", total + fee)
    if level > 1:
        each = 100 if total >= 200 else 20
        shipping = (f"Add ${fee} for shipping for each full ${each} of the total.", total + fee * (total // each))
    return {
        "discount": (f"Take {percent}% off.", total * (1 - share)),
        "tax": (f"Add {percent}% tax.", total * (1 + share)),
        "shipping": shipping,
        "credit": (f"Subtract a credit note of ${fee}.", total - fee),
        "rebate": (
            f"Take a rebate of {percent}% on the first ${threshold} of the total.",
            total - share * min(total, Fraction(threshold)),
        ),
        "excess": (
            f"Add a duty of {percent}% on any part of the total above ${threshold}.",
            total + share * max(total - threshold, Fraction()),
        ),
    }[kind]


def _dollars(amount: Fraction) -> str:
    cents = int(100 * amount)
    return f"{cents // 100}.{cents % 100:02}"
