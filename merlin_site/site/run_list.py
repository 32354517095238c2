"""The list of every run."""

import math
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from merlin_site.results.plans import Plan
from merlin_site.results.records import ResultHead, Skip, SpeedSample, Verification
from merlin_site.results.status import RunStatus, run_status, samples_left
from merlin_site.scores.setups import by_file
from merlin_site.site.content import Content
from merlin_site.site.plain_pages import PlainPage
from merlin_site.text.units import plural

PAGE_RUNS = 200


class Run(Struct, frozen=True, kw_only=True):
    run: str
    started_at: datetime
    kind: str
    campaign: str
    providers: list[str]
    suites: list[str]
    machines: list[str]
    commits: list[str]
    rows: int
    timeouts: int
    errors: int
    ungraded: int
    outstanding: int
    """Planned rows that have no complete reply yet."""
    skipped: list[str]
    status: str = ""
    """How far it has come, in words."""


def list_runs(content: Content) -> list[Run]:
    """Newest first. A run of none but hidden providers is left out, and so is a trial that has shown nothing."""
    plans = {plan.run: plan for plan in content.history.with_trials().plans if plan.providers}
    names = {entry.run for entry in content.history.entries} | content.trials.keys()
    runs = filter(None, (_run(content, name, plans.get(name)) for name in names))
    return sorted(runs, key=lambda run: (run.started_at, run.run), reverse=True)


def first_page(content: Content, runs: Sequence[Run], posts: Container[str]) -> str:
    return content.render("runs.md.j2", runs=runs, posts=posts, pages=_paths(runs), size=PAGE_RUNS, number=0)


def older_pages(content: Content, runs: Sequence[Run], posts: Container[str]) -> Iterator[PlainPage]:
    paths = _paths(runs)
    for number in range(1, len(paths)):
        body = content.render("runs.html.j2", runs=runs, posts=posts, pages=paths, size=PAGE_RUNS, number=number)
        yield PlainPage(paths[number], f"Runs, page {number + 1}", body)


def _paths(runs: Sequence[Run]) -> list[str]:
    count = math.ceil(len(runs) / PAGE_RUNS)
    return ["runs.html", *(f"older-runs/{page}.html" for page in range(2, count + 1))]


def _run(content: Content, name: str, plan: Plan | None) -> Run | None:
    log, rows = content.history.with_trials(), content.rows[name]
    skips, results = log.skips(name), [file[0].result for file in by_file(rows)]
    timings = content.archive.verifications(log.files_of(name))
    records: list[Plan | Skip | Verification] = [*([plan] if plan else []), *skips, *timings]
    sources: list[ResultHead | Plan | Skip | Verification] = [*results] or [*records]
    if not sources:
        return None
    statuses = Counter([seen.row.status for seen in rows])
    work = {provider: planned.work for provider, planned in plan.providers.items()} if plan else {}
    status = run_status(plan, rows, skips, log.now) if plan else RunStatus("ended", {})
    run = Run(
        run=name,
        started_at=min(record.started_at for record in (*records, *sources)),
        kind="verify" if isinstance(sources[0], Verification) else "bench",
        campaign=plan.campaign.name if plan and plan.campaign else "",
        providers=sorted({*work, *(result.provider for result in results)}),
        suites=sorted({*(suite for suites in work.values() for suite in suites), *(r.suite for r in results)}),
        machines=sorted({source.machine.name for source in sources}),
        commits=sorted({s.tool.commit for s in sources if not isinstance(s, Skip) and s.tool.commit}),
        rows=len(rows),
        timeouts=statuses["timeout"],
        errors=statuses["error"],
        ungraded=statuses["ungraded"],
        outstanding=status.outstanding,
        skipped=sorted({skip.provider for skip in skips}),
        status=status.text,
    )
    if trials := content.trials.get(name):
        # A trial plans more tests than it will need, so it is complete as soon as it has its verdicts.
        done = all(trial.finished for trial in trials)
        return replace(run, kind="trial", outstanding=0, status="Complete" if done else "Stopped before its verdict")
    return _of_speed(run, plan, content.archive.speed_samples(log.files_of(name))) if plan and plan.contexts else run


def _of_speed(run: Run, plan: Plan, samples: Sequence[SpeedSample]) -> Run:
    left = sum(len(repeats) for sizes in samples_left(plan, samples).values() for repeats in sizes.values())
    return replace(
        run,
        kind="speed",
        machines=sorted({sample.machine.name for sample in samples}) or run.machines,
        rows=len(samples),
        timeouts=sum(sample.status == "timeout" for sample in samples),
        errors=sum(sample.status == "error" for sample in samples),
        outstanding=left,
        status=f"{plural(left, 'sample')} outstanding" if left else "Complete",
    )
