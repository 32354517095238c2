"""What a stored row costs at today's prices."""

from merlin_site.config import Prices, Provider
from merlin_site.results.archive import Observation


def cost(seen: Observation, provider: Provider | None) -> float | None:
    """The stored cost, unless the same model has since been given a price, or another one."""
    row, result = seen.row, seen.result
    if provider is None or provider.model != result.model.requested or provider.prices == Prices():
        return row.cost_usd
    if provider.prices == result.prices and row.cost_usd is not None:
        return row.cost_usd
    return row.cost_at(provider.prices)
