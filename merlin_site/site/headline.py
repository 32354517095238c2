"""The headline comparison, and what it says of each way to choose a provider."""

from collections.abc import Callable, Mapping, Sequence

from merlin_site.config.settings import MARGIN_POINTS
from merlin_site.decisions.comparison import loaded_model
from merlin_site.decisions.ranking import Group, Standing
from merlin_site.scores.pooling import Pool, timed_result
from merlin_site.scores.setups import most_timed_alike
from merlin_site.site.charts import Point

_CARD_SIZES_GB = (4, 6, 8, 12, 16, 24, 32, 48, 80, 96, 141, 192)

Amounts = list[tuple[float, Standing]]


class Pick:
    """Who needs least of something, by provider. Exact ties are all named. It is false if nobody was measured."""

    def __init__(self, field: "Field", needs: Mapping[str, float | None]) -> None:
        ranked = field.group.ranked
        self.amounts: Amounts = [(amount, s) for s in ranked if (amount := needs.get(s.provider)) is not None]
        self.unmeasured = tuple(s.provider for s in ranked if needs.get(s.provider) is None)
        self.amount, self.least = _least(self.amounts)
        self.top_amount, self.top = _least([(amount, s) for amount, s in self.amounts if s in field.contenders])
        """Likewise, among the contenders: quality comes first."""

    def __bool__(self) -> bool:
        return bool(self.amounts)

    def points(self, label: Callable[[str], str], unit: float) -> list[Point]:
        return [Point.of(label(s.provider), amount / unit, s.figure) for amount, s in self.amounts]


class Field:
    """Two or more providers that ran the same tests."""

    def __init__(self, pools: Mapping[str, Pool], group: Group) -> None:
        ranked, timed = group.ranked, _comparably_timed(pools, group)
        loaded = {s.provider: model for s in ranked if (model := loaded_model(pools[s.provider]))}
        self.group, self.leaders = group, _highest(ranked)
        self.unseparated = tuple(s for s in ranked if s.rank == 1 and s not in self.leaders)
        """The others in first place, beside those with the highest pass rate."""
        self.contenders = _contenders(ranked, self.leaders[0])
        """Those that may be called the best for anything. There are none while the tests say too little."""
        self.left_out = tuple(name for name in pools if name not in {standing.provider for standing in ranked})
        self.speed = Pick(self, {s.provider: s.figure.latency_avg_ms for s in timed})
        self.machine = timed[0].figure.machine if timed else None
        """Where the times in `speed` were taken."""
        self.cost = Pick(self, {s.provider: s.figure.cost_usd for s in ranked})
        self.vram = Pick(self, {name: model.loaded_bytes for name, model in loaded.items() if model.vram_bytes})
        """What would hold the whole model, spill included. A run on the CPU measures none."""
        self.on_cpu = tuple(s for s in ranked if s.provider in loaded and not loaded[s.provider].vram_bytes)
        self.ram = Pick(self, {s.provider: loaded[s.provider].spill_bytes or None for s in self.on_cpu})

    @property
    def tiers(self) -> list[tuple[int, tuple[Standing, ...]]]:
        """Each size of card, in GiB, at which the pass rate rises, and the best of the models that it holds."""
        tiers: dict[float, tuple[int, tuple[Standing, ...]]] = {}
        for card in _CARD_SIZES_GB:
            if best := _highest([s for vram, s in self.vram.amounts if s.figure.pass_rate and vram <= card * 2**30]):
                tiers.setdefault(round(best[0].figure.pass_rate or 0, 9), (card, best))
        return list(tiers.values())


def find_field(pools: Mapping[str, Pool], groups: Sequence[Group]) -> Field | None:
    return next((Field(pools, group) for group in groups if len(group.ranked) > 1 and group.tests), None)


def _comparably_timed(pools: Mapping[str, Pool], group: Group) -> list[Standing]:
    """The most whose times can be compared, of those that had every test timed. None if no two of several can be."""
    timings = {}
    for standing in group.ranked:
        result = timed_result(pools[standing.provider].only(group.suites).tests.values())
        if result and standing.figure.time_ms is not None:
            timings[standing.provider] = result
    alike = most_timed_alike(timings)
    if len(alike) == 1 and len(timings) > 1:
        return []
    return [standing for standing in group.ranked if standing.provider in alike]


def _highest(standings: Sequence[Standing]) -> tuple[Standing, ...]:
    return _least([(-(standing.figure.pass_rate or 0), standing) for standing in standings])[1]


def _least(amounts: Amounts) -> tuple[float, tuple[Standing, ...]]:
    least = min((amount for amount, _ in amounts), default=0)
    return least, tuple(standing for amount, standing in amounts if round(amount, 9) == round(least, 9))


def _contenders(ranked: Sequence[Standing], leader: Standing) -> tuple[Standing, ...]:
    """Those in first place whose pass rate is near the highest.

    First place alone shows little: on six tests, a model that passed two shares it with one that passed five.
    """
    best, (low, high), margin = leader.figure.pass_rate or 0, leader.figure.interval or (0, 1), MARGIN_POINTS / 100
    if all(standing.rank == 1 for standing in ranked) and (high - low) / 2 > margin:
        return ()
    first = (standing for standing in ranked if standing.rank == 1)
    return tuple(s for s in first if s.figure.pass_rate and round(best - s.figure.pass_rate, 9) <= margin)
