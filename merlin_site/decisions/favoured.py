"""A model that has been shown fit to replace a role's holder, whether by trials or by the results of `bench`."""

from itertools import pairwise
from math import prod

from msgspec import Struct

from merlin_site.decisions import trial_wording
from merlin_site.decisions.comparison import Comparison, Difference
from merlin_site.decisions.comparison_wording import listed, price_text
from merlin_site.decisions.ladder import Winner
from merlin_site.decisions.savings import Price


class Favoured(Struct, frozen=True, kw_only=True):
    provider: str
    against: str
    """The model that it met, over which it has its `lead`, in points, and the bounds `low` and `high`."""
    is_better: bool
    """Otherwise it is no worse, and cheaper."""
    lead: float
    low: float
    high: float
    gain: float
    """Its lead over the holder, which is the sum of the leads along the ladder."""
    time_ms: Difference | None
    """The mean for a test, beside the holder's."""
    sentence: str
    price: str
    """In words, beside the holder's."""


def by_trials(winner: Winner) -> Favoured:
    trial, price = winner.trial, _over_holder(winner)
    sentence = trial_wording.sentence(trial, in_full=False)
    if beaten := [win.against for win in reversed(winner.wins[:-1])]:
        sentence += f" {trial.against} had already been shown better than {listed(beaten)}."
    return Favoured(
        provider=winner.provider,
        against=trial.against,
        is_better=trial.verdict == "swap",
        lead=trial.lead,
        low=trial.low,
        high=trial.high,
        gain=winner.lead,
        time_ms=price.time_ms,
        sentence=sentence,
        price=f"It takes {taken}." if (taken := trial_wording.price_text(price)) else "Not measured for both.",
    )


def by_one_look(found: Comparison, evidence: str) -> Favoured:
    lead, time = 100 * found.pass_rate.difference if found.pass_rate else 0.0, found.time_ms
    return Favoured(
        provider=found.a,
        against=found.b,
        is_better=True,
        lead=lead,
        low=found.low or 0.0,
        high=found.high or 0.0,
        gain=lead,
        time_ms=time and Difference.of(time.a / found.timed, time.b / found.timed),
        sentence=f"Swap {found.b} for {found.a}, which beats it with {evidence}.",
        price=price_text(found),
    )


def _over_holder(winner: Winner) -> Price:
    """The winner's figures are from its own trial, and the holder's from the first."""
    prices = [trial.price for trial in winner.wins]
    ours, theirs = prices[-1].memory_bytes, prices[0].memory_bytes
    return Price(
        time_ms=_along([price.time_ms for price in prices]),
        cost_usd=_along([price.cost_usd for price in prices]),
        memory_bytes=Difference.of(ours.a, theirs.b) if ours and theirs else None,
        on_cpu=all(price.on_cpu for price in prices),
    )


def _along(links: list[Difference | None]) -> Difference | None:
    """Each trial has its own number of tests, and perhaps its own machine. So the holder's mean is scaled by how much
    more each model in between took in its second trial than in its first.
    """
    known = [link for link in links if link]
    if len(known) < len(links):
        return None
    scale = prod(later.b / earlier.a for earlier, later in pairwise(known) if earlier.a and later.b)
    return Difference.of(known[-1].a, known[0].b * scale)
