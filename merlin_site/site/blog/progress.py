"""How far each planned provider has come, and how long the rest should take."""

from collections import defaultdict
from typing import Literal

from msgspec import Struct

from merlin_site.results.archive import Observation
from merlin_site.results.plans import PlannedProvider
from merlin_site.results.status import Item, Remainder
from merlin_site.scores.figures import Figure, figure
from merlin_site.scores.pooling import Pool
from merlin_site.site.blog.fit import Fit, fit
from merlin_site.site.blog.snapshot import Snapshot

State = Literal["waiting", "under way", "abandoned", "finished", "skipped"]


class Progress(Struct, frozen=True, kw_only=True):
    provider: str
    planned: PlannedProvider
    state: State
    asked: int
    """This and the next count every repeat. A test that ended in an error has been asked."""
    total: int
    reasons: tuple[str, ...]
    """Why its work, or some of it, was skipped."""
    figure: Figure | None
    """From this run alone."""
    size_bytes: int | None
    fit: Fit
    left: int
    """Neither asked nor skipped."""
    expected_ms: float | None
    """For what is left, if all of that has been timed before on one machine."""
    timed_on: str


def progress(snapshot: Snapshot) -> list[Progress]:
    """In running order."""
    pools = snapshot.own_pools
    history = defaultdict(list)
    for seen in [*snapshot.earlier, *snapshot.own]:
        history[seen.result.provider].append(seen)
    remainders = snapshot.status.remainders
    return [_progress(snapshot, name, rest, pools.get(name), history[name]) for name, rest in remainders.items()]


def _progress(
    snapshot: Snapshot, name: str, rest: Remainder, pool: Pool | None, history: list[Observation]
) -> Progress:
    planned = snapshot.plan.providers[name]
    total = snapshot.plan.repeat * sum(map(len, planned.work.values()))
    expected_ms, timed_on = _expected(snapshot, planned, rest.waiting, history)
    return Progress(
        provider=name,
        planned=planned,
        state=_state(snapshot, rest, begun=pool is not None),
        asked=total - len(rest.waiting) - len(rest.skipped),
        total=total,
        reasons=tuple(dict.fromkeys(rest.skipped.values())),
        figure=figure(pool) if pool else None,
        size_bytes=(pool.newest.model.size_bytes if pool else None) or planned.model.size_bytes,
        fit=fit(snapshot, name, pool),
        left=len(rest.waiting),
        expected_ms=expected_ms,
        timed_on=timed_on,
    )


def _state(snapshot: Snapshot, rest: Remainder, *, begun: bool) -> State:
    if not rest.waiting:
        return "skipped" if rest.skipped else "finished"
    if snapshot.status.state == "abandoned":
        return "abandoned"
    return "under way" if begun else "waiting"


def _expected(
    snapshot: Snapshot, planned: PlannedProvider, left: list[Item], history: list[Observation]
) -> tuple[float | None, str]:
    alike = [seen for seen in history if seen.result.model.requested == planned.model.requested]
    if not left or not alike:
        return None, ""
    machine = alike[-1].result.machine.name
    times = {
        (seen.result.suite, seen.row.ask_hash): seen.row.latency_ms or 0
        for seen in alike
        if seen.result.machine.name == machine and (seen.row.latency_ms is not None or seen.row.status == "unsupported")
        if seen.row.status != "error"
    }
    asks = {(name, test.name): test.ask_hash for name, suite in snapshot.suites.items() for test in suite.tests}
    keys = [(suite, asks.get((suite, test), "")) for suite, test, _ in left]
    if not all(key in times for key in keys):
        return None, ""
    return sum(times[key] for key in keys) / max(1, planned.settings.concurrency), machine
