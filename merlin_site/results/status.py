"""How much of a plan is done."""

from collections.abc import Iterable

from merlin_site import units
from merlin_site.results.archive import Archive, Observation
from merlin_site.results.records import Plan, SpeedSample

Item = tuple[str, str, int]
"""A suite, a test and a repeat."""


def suites_of(items: Iterable[Item]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(suite for suite, _, _ in items))


def outstanding(plan: Plan, observations: Iterable[Observation]) -> dict[str, list[Item]]:
    """What each planned provider still has to be asked, in running order. An error is asked again.

    Repeats are whole passes, so that a server's prompt cache does not answer for the model.
    """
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
            if (name, suite, test, repeat) not in done
        ]
        for name, provider in plan.providers.items()
    }


def left_in(archive: Archive, plan: Plan) -> dict[str, list[Item]]:
    """For a run of either sort. A speed run's items name a size where others name a test."""
    entries = archive.of_run(plan.run)
    if not plan.contexts:
        return outstanding(plan, archive.observations(entries))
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
