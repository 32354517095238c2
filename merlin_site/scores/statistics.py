"""Intervals, percentiles and tests that hold at a handful of samples."""

import math
from collections.abc import Iterable, Sequence
from statistics import median

from msgspec import Struct

_Z95 = 1.959963984540054


def wilson(passes: float, tests: int) -> tuple[float, float]:
    """The 95% Wilson score interval. `passes` is fractional when repeats were averaged."""
    rate, weight = passes / tests, _Z95**2 / tests
    centre = (rate + weight / 2) / (1 + weight)
    half = math.sqrt(weight * (rate * (1 - rate) + weight / 4)) / (1 + weight)
    return (centre - half if rate > 0 else 0.0), (centre + half if rate < 1 else 1.0)


def paired_interval(wins: float, losses: float, tests: int) -> tuple[float, float]:
    """Tango's (1998) 95% score interval for the difference between two pass rates on the same tests.

    `wins` and `losses` are fractional when repeats were averaged.
    """
    return _least_lead(wins, losses, tests), -_least_lead(losses, wins, tests)


def _least_lead(wins: float, losses: float, tests: int) -> float:
    """Found by bisection. Under each lead, the chance of a loss is taken at its most likely value."""
    low, high = -1.0, (wins - losses) / tests
    while high - low > 1e-9:
        lead = (low + high) / 2
        b = (2 * tests - wins + losses) * lead - wins - losses
        loss = (math.sqrt(max(0, b * b + 8 * tests * losses * lead * (1 - lead))) - b) / (4 * tests)
        is_refuted = (wins - losses - tests * lead) ** 2 > _Z95**2 * tests * (2 * loss + lead * (1 - lead))
        low, high = (lead, high) if is_refuted else (low, lead)
    return low


def p95(samples: Iterable[float]) -> float:
    """By nearest rank, so it is the maximum of fewer than 20 samples."""
    ordered = sorted(samples)
    return ordered[math.ceil(95 * len(ordered) / 100) - 1]


class FirstTokens(Struct, frozen=True):
    """Medians, in milliseconds."""

    p50: float | None
    """Of all replies, or of the cold ones if that is higher: a warm reply can raise it, but never lower it."""
    cold: float | None
    warm: float | None


def first_tokens(samples: Iterable[tuple[float, bool]]) -> FirstTokens:
    """The median time to the first token, kept true when a server's prompt cache answered some of the requests.

    Each sample is a time, and whether the request was warm.
    """
    every = list(samples)
    cold, warm = [ms for ms, is_warm in every if not is_warm], [ms for ms, is_warm in every if is_warm]
    cold.sort()  # Each median sorts its samples, which is quick once they are in order.
    p50 = max(median(cold or warm), median(cold + warm)) if every else None
    return FirstTokens(p50, median(cold) if cold else None, median(warm) if warm else None)


def sign_test(wins: int, losses: int) -> float:
    """The exact two-sided p of the sign (McNemar) test."""
    differing = wins + losses
    tail = ways = 1
    for k in range(min(wins, losses)):  # Each binomial coefficient from the last: math.comb is slow for a dataset.
        ways = ways * (differing - k) // (k + 1)
        tail += ways
    return min(1.0, 2 * tail / (1 << differing))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, in the order given."""
    adjusted, floor = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = adjusted[index] = min(1.0, max(floor, (len(p_values) - rank) * p_values[index]))
    return adjusted
