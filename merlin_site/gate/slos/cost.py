"""The SLO on what one pass over the cost suites costs, summed over the providers."""

import math
from collections.abc import Mapping
from statistics import fmean

from merlin_site.config.settings import Prices
from merlin_site.gate.reasons import Reason, Share, quoted
from merlin_site.gate.slos.definition import Reading, Slo, Unit
from merlin_site.gate.usable_rows import Case, Evidence, Item, labels, missing, timed_out, without
from merlin_site.results.archive import Observation
from merlin_site.scores.cost import cost


def _measure(case: Case, evidence: Mapping[str, Evidence]) -> list[Reading]:
    items: list[Item] = []
    reasons: list[Reason] = []
    shares, totals = [], []
    for provider, own in evidence.items():
        usd, priced = _one_pass(case, provider, own)
        items += priced.items
        reasons += priced.reasons
        totals.append(usd)
        shares.append(Share(provider=provider, value=usd if priced.is_complete else None))
    return [Reading(value=math.fsum(totals) if items else None, items=items, reasons=reasons, shares=tuple(shares))]


def _one_pass(case: Case, provider: str, evidence: Evidence) -> tuple[float, Evidence]:
    """The cost of the tests that have one, each averaged over its repeats."""
    items, reasons = without(case, provider, evidence, "timed out, so the whole cost is unknown, on", timed_out)
    costs = [(item, [_price(case, provider, seen) for seen in item.rows]) for item in items]
    if unpriced := [item for item, repeats in costs if not all(repeats)]:
        problem = f"{quoted(provider)} has a cost of zero or none on {labels(unpriced)}"
        reasons.append(missing(problem, _price_advice(case, provider), provider=provider))
    priced = [(item, fmean(repeats)) for item, repeats in costs if all(repeats)]
    return math.fsum(usd for _, usd in priced), Evidence([item for item, _ in priced], reasons)


def _price(case: Case, provider: str, seen: Observation) -> float:
    """0 if unknown. When a pull request changes a price, the higher of the two counts."""
    usd, earlier = cost(seen, case.config.providers.get(provider)) or 0, case.earlier_prices.get(provider)
    return max(usd, cost(seen, earlier) or 0) if earlier and earlier.model == seen.result.model.requested else usd


def _price_advice(case: Case, provider: str) -> str:
    configured = case.config.providers.get(provider)
    prices = configured.prices if configured else Prices()
    table = quoted(case.config.table_of(provider))
    if prices.input_cost_per_mtok or prices.output_cost_per_mtok:
        return f"Its server gave no token counts: put `cost_per_hour` in place of the token prices in {table}"
    return f"Add `cost_per_hour`, or `input_cost_per_mtok` and `output_cost_per_mtok`, above zero to {table}"


SLO = Slo(
    id="adversarial_cost",
    name="Adversarial bundle cost",
    key="adversarial_cost_usd",
    tests="cost_suites",
    measure=_measure,
    unit=Unit("${}", decimals=4, limit_decimals=2),
)
