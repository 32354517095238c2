"""What a module of this package defines: an `Slo`, whose `measure` turns evidence into readings."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from merlin_site.config.settings import Gate
from merlin_site.gate.inputs import Inputs, Samples
from merlin_site.gate.reasons import Reason, Share
from merlin_site.gate.usable_rows import Case, Evidence, Item
from merlin_site.results.records import Measurement
from merlin_site.scores.regression import Regression


class Reading(Struct, frozen=True, kw_only=True):
    """What an SLO measured, before it is held against the limit. It becomes one row of the report."""

    provider: str | None = None
    value: float | None = None
    text: str = "no data"
    """The value in words, for an SLO that has a `rule`."""
    items: Sequence[Item] = ()
    """The tests that the value comes from."""
    samples: Samples | None = None
    """The timings that the value comes from, if it does not come from tests."""
    reasons: Sequence[Reason] = ()
    shares: tuple[Share, ...] = ()
    regression: Regression | None = None


class Unit(Struct, frozen=True):
    """How a value is written. The default is whole milliseconds."""

    pattern: str = "{} ms"
    decimals: int = 0
    limit_decimals: int = 0
    scale: int = 1
    infinite: str = "timeout"


class Blame(Struct, frozen=True):
    """How a failure names the tests that caused it."""

    heading: str
    excess: Callable[[Measurement, float], float]
    """How far a row is past the given limit."""
    if_infinite: str = ""
    """What to do about an infinite value, which no higher limit would let pass."""


Measure = Callable[[Case, Mapping[str, Evidence]], list[Reading]]
"""It is given each provider's evidence on the SLO's `tests`."""


class Slo(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    key: str
    """The key of `[merlin.gate]` that holds its limit. The SLO is off when that is false."""
    tests: Literal["latency_suites", "cost_suites", "budgeted", "all"] | None
    """What it needs of every provider: the suites under a key, the tests with a budget, or all that the gate needs."""
    measure: Measure
    rule: str = ""
    """The limit in words, if it is not a number. The reasons that `measure` gives are then the whole verdict."""
    unit: Unit = Unit()
    is_floor: bool = False
    """The limit is the lowest fraction that passes, rather than the highest value."""
    blame: Blame | None = None
    given: Callable[[Inputs], Samples | None] = lambda _: None
    """Samples from a flag or a variable. Their median takes the place of `measure`."""
    command: str = "merlin bench --gate"
    """The command that measures it again."""

    def limit(self, gate: Gate) -> float:
        """False if the SLO is off."""
        limit: float = getattr(gate, self.key)
        return limit


def each_provider(measure: Callable[[Case, str, Evidence], Reading | None]) -> Measure:
    """For an SLO that has a row for each provider, but for those of whom `measure` gives None."""
    return lambda case, evidence: [found for name, own in evidence.items() if (found := measure(case, name, own))]
