"""What a challenger takes in time, memory and money beside the incumbent, and whether it clearly takes less."""

from typing import Literal

from msgspec import Struct

from merlin_site.config.settings import Prices
from merlin_site.decisions.betting import Counts
from merlin_site.decisions.comparison import Difference
from merlin_site.decisions.role_limits import latency_ms
from merlin_site.results.archive import Observation
from merlin_site.scores.setups import timed_alike

Resource = Literal["VRAM", "time", "money"]

CLEAR_SHARE = 0.8
"""The challenger clearly takes less if it takes at most this share of what the incumbent takes."""
NOISE_MS = 20
"""A test on which the challenger is no more than this faster counts against its being the faster."""


class Price(Struct, frozen=True, kw_only=True):
    """The challenger is `a`. What was not measured like for like is None."""

    time_ms: Difference | None = None
    """The mean for a test."""
    cost_usd: Difference | None = None
    """The mean for a test."""
    memory_bytes: Difference | None = None
    on_cpu: bool = False
    """Neither model used a GPU, so the memory is the system's."""
    saves: tuple[Resource, ...] = ()
    """What the challenger clearly takes less of."""
    timed_apart: bool = False
    """There is no time, because the two answered on different machines or at a different concurrency."""


class _Spending:
    """Of one resource, on the tests where it is known for both."""

    def __init__(self, noise: float = 0) -> None:
        self._ours = self._theirs = 0.0
        self._less, self._noise = Counts(), noise

    def add(self, ours: float | None, theirs: float | None) -> None:
        if ours is not None and theirs is not None:
            self._ours, self._theirs = self._ours + ours, self._theirs + theirs
            self._less = self._less.after(1 if ours < theirs - self._noise else -1)

    def is_clearly_less(self) -> bool:
        """In all, and on most tests, so that one stall of the incumbent is no saving."""
        return self._ours <= CLEAR_SHARE * self._theirs and self._less.shows_lead_over(0)

    def mean(self) -> Difference | None:
        return Difference.of(self._ours / tests, self._theirs / tests) if (tests := self._less.tests) else None


class Savings:
    def __init__(self) -> None:
        self._time, self._money = _Spending(NOISE_MS), _Spending()
        self._memory: Difference | None = None
        self._on_cpu = self._money_is_time = self._timed_apart = False

    def add(self, ours: Observation, theirs: Observation) -> None:
        a, b = ours.result, theirs.result
        comparable = timed_alike(a, b)
        if comparable:
            self._time.add(latency_ms(ours), latency_ms(theirs))
        else:
            self._timed_apart = True
        if comparable or not (a.prices.cost_per_hour and b.prices.cost_per_hour):
            self._money.add(ours.row.cost_usd, theirs.row.cost_usd)
        self._money_is_time = a.prices == b.prices == Prices(cost_per_hour=a.prices.cost_per_hour)
        if (size := a.model.loaded_bytes) and (other_size := b.model.loaded_bytes):
            self._memory = Difference.of(size, other_size)
            self._on_cpu = not a.model.vram_bytes and not b.model.vram_bytes

    def clear(self) -> tuple[Resource, ...]:
        found: dict[Resource, bool] = {
            "VRAM": self._memory is not None and self._memory.a <= CLEAR_SHARE * self._memory.b,
            "time": self._time.is_clearly_less(),
            "money": not self._money_is_time and self._money.is_clearly_less(),
        }
        return tuple(resource for resource, is_less in found.items() if is_less)

    def price(self) -> Price:
        time = self._time.mean()
        return Price(
            time_ms=time,
            cost_usd=self._money.mean(),
            memory_bytes=self._memory,
            on_cpu=self._on_cpu,
            saves=self.clear(),
            timed_apart=self._timed_apart and time is None,
        )
