"""What a stored row costs at today's prices."""

from collections.abc import Callable
from operator import attrgetter

from merlin_site.config.settings import Prices, Provider
from merlin_site.results.archive import Observation

Pricing = Callable[[Observation], float | None]


def cost(seen: Observation, provider: Provider | None) -> float | None:
    return pricing(provider)(seen)


def pricing(provider: Provider | None) -> Pricing:
    """It gives a row's stored cost, unless the same model has since been given a price, or another one."""
    if provider is None or (today := provider.prices) == Prices():
        return attrgetter("row.cost_usd")

    def price(seen: Observation) -> float | None:
        row, result = seen.row, seen.result
        stands = provider.model != result.model.requested or (row.cost_usd is not None and today == result.prices)
        return row.cost_usd if stands else row.cost_at(today)

    return price
