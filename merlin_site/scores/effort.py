"""What a right answer costs in time and energy, which is the price of a local model."""

from collections.abc import Iterable

from msgspec import Struct

from merlin_site.scores.pooling import Pool, mean, timed_result
from merlin_site.scores.setups import Place
from merlin_site.text import units


class Effort(Struct, frozen=True, kw_only=True):
    """What one pass over the graded tests takes, divided by the tests that pass. What is unknown is None."""

    machine: str
    time_ms: float | None
    energy_j: float | None
    peak_vram_bytes: int | None
    """The most that the GPUs held during any of them."""


def effort(pool: Pool, suites: Iterable[str]) -> Effort:
    """A figure is unknown unless every test has it from one machine, since the right answers come from them all."""
    distinct = pool.distinct((suite, test) for suite in suites for test in pool.expected.get(suite, ()))
    tests = [test for test in distinct if test and test.rate is not None and test.asked]
    timing = timed_result(tests) or pool.newest
    timed = [test.timed_at(Place.of(timing)) for test in tests]
    passes = sum(test.rate or 0 for test in tests)
    time_ms = units.total(mean(seen.row.latency_ms for seen in rows) for rows in timed)
    energy_j = units.total(mean(seen.row.energy_j for seen in rows) for rows in timed)
    peaks = (seen.result.model.peak_vram_bytes for rows in timed for seen in rows)
    return Effort(
        machine=timing.machine.name,
        time_ms=time_ms / passes if passes and time_ms is not None else None,
        energy_j=energy_j / passes if passes and energy_j is not None else None,
        peak_vram_bytes=max(filter(None, peaks), default=None),
    )
