"""How far each planned provider has come, and how long the rest should take."""

from merlin_site.results.status import Item, Remainder
from merlin_site.scores.figures import figure
from merlin_site.site.blog.fit import fit
from merlin_site.site.blog.snapshot import Snapshot


class Progress:
    def __init__(self, snapshot: Snapshot, provider: str) -> None:
        rest, pool = snapshot.status.remainders[provider], snapshot.own_pools.get(provider)
        self.provider, self.planned = provider, snapshot.plan.providers[provider]
        self.state = _state(snapshot, rest, begun=pool is not None)
        self.total = snapshot.plan.repeat * sum(map(len, self.planned.work.values()))
        self.asked = self.total - len(rest.waiting) - len(rest.skipped)
        """Both count every repeat. A test that ended in an error has been asked."""
        self.left = len(rest.waiting)
        self.reasons = tuple(dict.fromkeys(rest.skipped.values()))
        """Why its work, or some of it, was skipped."""
        self.figure = figure(pool) if pool else None
        """From this run alone."""
        self.size_bytes = (pool.newest.model.size_bytes if pool else None) or self.planned.model.size_bytes
        self.fit = fit(snapshot, provider, pool)
        self.expected_ms, self.timed_on = _expected(snapshot, provider, rest.waiting) if rest.waiting else (None, "")


def _state(snapshot: Snapshot, rest: Remainder, *, begun: bool) -> str:
    if not rest.waiting:
        return "skipped" if rest.skipped else "finished"
    if snapshot.status.state == "abandoned":
        return "abandoned"
    return "under way" if begun else "waiting"


def _expected(snapshot: Snapshot, provider: str, left: list[Item]) -> tuple[float | None, str]:
    """The time for what is `left`, if all of that has been timed before on one machine, and that machine."""
    planned = snapshot.plan.providers[provider]
    own = (seen for seen in (*snapshot.earlier, *snapshot.own) if seen.result.provider == provider)
    alike = [seen for seen in own if seen.result.model.requested == planned.model.requested]
    machine = alike[-1].result.machine.name if alike else ""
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
