"""The headline comparison, and what it says of each way to choose a provider."""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec import Struct

from merlin_site.config.settings import MARGIN_POINTS
from merlin_site.decisions.ranking import Group, Standing
from merlin_site.scores.pooling import timed_result
from merlin_site.scores.setups import most_timed_alike
from merlin_site.site.content import Content

_CARD_SIZES_GB = (4, 6, 8, 12, 16, 24, 32, 48, 80, 96, 141, 192)

Measure = Callable[[Standing], float | None]
Tier = tuple[int, tuple[Standing, ...]]
"""The size of a card in GB, and the models with the highest pass rate among those that it holds."""


class Pick(Struct, frozen=True, kw_only=True):
    """Who needs least of something. Exact ties are all named."""

    amounts: list[tuple[float, Standing]]
    least: tuple[Standing, ...]
    amount: float
    top: tuple[Standing, ...]
    """Likewise, among the contenders: quality comes first."""
    top_amount: float | None
    unmeasured: tuple[str, ...]


class Field(Struct, frozen=True, kw_only=True):
    """Two or more providers that ran the same tests."""

    group: Group
    leaders: tuple[Standing, ...]
    """Those with the highest pass rate."""
    unseparated: tuple[Standing, ...]
    """The others in first place."""
    speed: Pick | None
    cost: Pick | None
    vram: Pick | None
    tiers: list[Tier]
    on_cpu: tuple[Standing, ...]
    ram: Pick | None
    machine: str | None
    """Where the times in `speed` were taken."""
    left_out: tuple[str, ...]
    contenders: tuple[Standing, ...]
    """Those that may be called the best for anything. There are none while the tests say too little."""


def find_field(content: Content, groups: Sequence[Group]) -> Field | None:
    group = next((group for group in groups if len(group.ranked) > 1 and group.tests), None)
    if group is None:
        return None
    ranked, leaders = group.ranked, _highest(group.ranked)
    vram, contenders = partial(_memory_needed, content), _contenders(ranked, leaders[0])
    timed = _comparably_timed(content, group)
    return Field(
        group=group,
        leaders=leaders,
        unseparated=tuple(standing for standing in ranked if standing.rank == 1 and standing not in leaders),
        speed=_pick(ranked, contenders, lambda s: s.figure.latency_avg_ms if s in timed else None),
        cost=_pick(ranked, contenders, lambda standing: standing.figure.cost_usd),
        vram=_pick(ranked, contenders, vram),
        tiers=_tiers(ranked, vram),
        on_cpu=tuple(s for s in ranked if (model := content.loaded[s.provider]) and model.vram_bytes == 0),
        ram=_pick(ranked, contenders, partial(_ram_needed, content)),
        machine=timed[0].figure.machine if timed else None,
        left_out=tuple(name for name in content.pools if name not in {standing.provider for standing in ranked}),
        contenders=contenders,
    )


def _comparably_timed(content: Content, group: Group) -> list[Standing]:
    """The most whose times can be compared, of those that had every test timed. None if no two of several can be."""
    timings = {}
    for standing in group.ranked:
        result = timed_result(content.pools[standing.provider].only(group.suites).tests.values())
        if result and standing.figure.time_ms is not None:
            timings[standing.provider] = result
    alike = most_timed_alike(timings)
    if len(alike) == 1 and len(timings) > 1:
        return []
    return [standing for standing in group.ranked if standing.provider in alike]


def _memory_needed(content: Content, standing: Standing) -> float | None:
    """The VRAM that would hold the whole model, spill included. A run on the CPU measures none."""
    model = content.loaded[standing.provider]
    return model.loaded_bytes if model and model.vram_bytes else None


def _ram_needed(content: Content, standing: Standing) -> float | None:
    """The system memory of a model that ran wholly on the CPU."""
    model = content.loaded[standing.provider]
    return model.spill_bytes if model and model.spill_bytes and model.vram_bytes == 0 else None


def _highest(standings: Sequence[Standing]) -> tuple[Standing, ...]:
    return _least(standings, lambda standing: -(standing.figure.pass_rate or 0))


def _least(standings: Sequence[Standing], measure: Measure) -> tuple[Standing, ...]:
    amounts = [round(measure(standing) or 0, 9) for standing in standings]
    return tuple(standing for standing, amount in zip(standings, amounts, strict=True) if amount == min(amounts))


def _contenders(ranked: Sequence[Standing], leader: Standing) -> tuple[Standing, ...]:
    """Those in first place whose pass rate is near the highest.

    First place alone shows little: on six tests, a model that passed two shares it with one that passed five.
    """
    best, (low, high), margin = leader.figure.pass_rate or 0, leader.figure.interval or (0, 1), MARGIN_POINTS / 100
    if all(standing.rank == 1 for standing in ranked) and (high - low) / 2 > margin:
        return ()
    first = (standing for standing in ranked if standing.rank == 1)
    return tuple(s for s in first if s.figure.pass_rate and round(best - s.figure.pass_rate, 9) <= margin)


def _pick(ranked: Sequence[Standing], contenders: Sequence[Standing], measure: Measure) -> Pick | None:
    measured = [standing for standing in ranked if measure(standing) is not None]
    if not measured:
        return None
    least, top = _least(measured, measure), _least([s for s in measured if s in contenders], measure)
    return Pick(
        amounts=[(measure(standing) or 0, standing) for standing in measured],
        least=least,
        amount=measure(least[0]) or 0,
        top=top,
        top_amount=measure(top[0]) if top else None,
        unmeasured=tuple(standing.provider for standing in ranked if standing not in measured),
    )


def _tiers(ranked: Sequence[Standing], vram: Measure) -> list[Tier]:
    """Only the sizes at which a larger card raises the pass rate. Cards are sold in GiB."""
    tiers: dict[float, Tier] = {}
    for card in _CARD_SIZES_GB:
        if best := _highest([s for s in ranked if s.figure.pass_rate and 0 < (vram(s) or 0) <= card * 2**30]):
            tiers.setdefault(round(best[0].figure.pass_rate or 0, 9), (card, best))
    return list(tiers.values())
