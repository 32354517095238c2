"""How much of a plan is done."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct

from merlin_site.results.archive import Archive, Observation
from merlin_site.results.plans import Plan
from merlin_site.results.records import Skip, SpeedSample
from merlin_site.text import units

ABANDONED_AFTER = timedelta(days=7)
"""Longer than the five days that GitHub lets a job run on a self-hosted runner."""

Item = tuple[str, str, int]
"""A suite, a test and a repeat."""


def suites_of(items: Iterable[Item]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(suite for suite, _, _ in items))


def outstanding(plan: Plan, observations: Iterable[Observation], skips: Iterable[Skip] = ()) -> dict[str, list[Item]]:
    """What each planned provider still has to be asked, in running order. An error is asked again.

    Repeats are whole passes, so that a server's prompt cache does not answer for the model.
    """
    too_large = {skip.provider for skip in skips if skip.too_large}
    done = {
        (seen.result.provider, seen.result.suite, seen.row.name, seen.row.repeat)
        for seen in observations
        if seen.result.run == plan.run and seen.row.status != "error"
    }
    return {
        name: [
            (suite, test, repeat)
            for repeat in range(1, plan.repeat + 1)
            for suite, tests in provider.work.items()
            for test in tests
            if name not in too_large and (name, suite, test, repeat) not in done
        ]
        for name, provider in plan.providers.items()
    }


def left_in(archive: Archive, plan: Plan) -> dict[str, list[Item]]:
    """For a run of either sort. A speed run's items name a size where others name a test."""
    entries = archive.of_run(plan.run)
    if not plan.contexts:
        return outstanding(plan, archive.observations(entries), archive.skips(entries))
    return {
        name: [("speed", units.context(size), repeat) for size, repeats in left.items() for repeat in repeats]
        for name, left in samples_left(plan, archive.speed_samples(entries)).items()
    }


def samples_left(plan: Plan, samples: Iterable[SpeedSample]) -> dict[str, dict[int, list[int]]]:
    """The repeats that each provider of a speed run still lacks, by size.

    An error is tried again. A size that was too large or timed out is finished, since its other repeats would be too.
    """
    own = [sample for sample in samples if sample.run == plan.run and sample.status != "error"]
    done = {(sample.provider, sample.context_tokens, sample.repeat) for sample in own}
    ended = {(sample.provider, sample.context_tokens) for sample in own if sample.status != "measured"}
    return {
        name: {
            size: repeats
            for size in plan.contexts
            if (name, size) not in ended
            if (repeats := [repeat for repeat in range(1, plan.repeat + 1) if (name, size, repeat) not in done])
        }
        for name in plan.providers
    }


class Remainder(Struct, frozen=True):
    """One provider's outstanding work, by why it is outstanding."""

    waiting: list[Item]
    """Neither asked nor skipped."""
    skipped: dict[Item, str]
    """With the reason for each."""
    errors: list[Item]
    too_large: bool
    """Then the work is left for good."""


class RunStatus(Struct, frozen=True):
    """What every page says of how far a run has come."""

    state: Literal["planned", "under way", "abandoned", "ended"]
    remainders: dict[str, Remainder]

    @property
    def outstanding(self) -> int:
        """How many tests `bench --resume` would ask."""
        return sum(self._counts().values())

    @property
    def text(self) -> str:
        """As in "Ended, with 7 tests outstanding (6 skipped, 1 ended in an error)"."""
        if not self.outstanding:
            return "Complete"
        causes = ", ".join(f"{count:,} {cause}" for cause, count in self._counts().items() if count)
        return f"{self.state.capitalize()}, with {units.plural(self.outstanding, 'test')} outstanding ({causes})"

    def _counts(self) -> dict[str, int]:
        remainders = [left for left in self.remainders.values() if not left.too_large]
        return {
            "not asked": sum(len(left.waiting) for left in remainders),
            "skipped": sum(len(left.skipped) for left in remainders),
            "ended in an error": sum(len(left.errors) for left in remainders),
        }


def run_status(plan: Plan, rows: Sequence[Observation], skips: Sequence[Skip], now: datetime) -> RunStatus:
    """From the run's own `rows` and `skips`."""
    left = {name: _remainder(plan, name, items, rows, skips) for name, items in outstanding(plan, rows).items()}
    if not any(remainder.waiting for remainder in left.values()):
        return RunStatus("ended", left)
    last = max([plan.started_at, *(seen.at for seen in rows), *(skip.started_at for skip in skips)])
    if now - last > ABANDONED_AFTER:
        return RunStatus("abandoned", left)
    return RunStatus("under way" if rows or skips else "planned", left)


def _remainder(
    plan: Plan, name: str, items: list[Item], rows: Sequence[Observation], skips: Sequence[Skip]
) -> Remainder:
    own = [seen for seen in rows if seen.result.provider == name] if items else []
    asked = {(seen.result.suite, seen.row.name, seen.row.repeat) for seen in own}
    starts = {(seen.result.suite, seen.at) for seen in own}
    excuses = {}
    for skip in (skip for skip in skips if skip.provider == name):
        suites = skip.suites or tuple(plan.providers[name].work)
        # A note lapses once the work that it excused has been taken up again.
        if not any(suite in suites and at > skip.started_at for suite, at in starts):
            excuses.update(dict.fromkeys(suites, skip.reason))
    unasked = [item for item in items if item not in asked]
    return Remainder(
        waiting=[item for item in unasked if item[0] not in excuses],
        skipped={item: excuses[item[0]] for item in unasked if item[0] in excuses},
        errors=[item for item in items if item in asked],
        too_large=any(skip.too_large for skip in skips if skip.provider == name),
    )
