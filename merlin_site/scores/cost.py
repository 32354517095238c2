"""What a stored row costs at today's prices."""

from collections.abc import Iterable

from merlin_site.config import Prices, Provider
from merlin_site.results.archive import Observation


def cost(seen: Observation, provider: Provider | None) -> float | None:
    return costs([seen], provider)[0]


def costs(observations: Iterable[Observation], provider: Provider | None) -> list[float | None]:
    """Each stored cost, unless the same model has since been given a price, or another one."""
    if provider is None or (today := provider.prices) == Prices():
        return [seen.row.cost_usd for seen in observations]
    found = []
    for seen in observations:
        row, result = seen.row, seen.result
        stands = provider.model != result.model.requested or (today == result.prices and row.cost_usd is not None)
        found.append(row.cost_usd if stands else row.cost_at(today))
    return found
