"""The list of every run."""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from merlin_site.reports.templating import render
from merlin_site.results.archive import Observation
from merlin_site.results.plans import Plan
from merlin_site.results.records import ResultHead, Skip, Verification
from merlin_site.results.status import RunStatus, run_status, samples_left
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
    """Newest first. A run of none but hidden providers is left out."""
    records: dict[str, list[Plan | Skip | Verification]] = defaultdict(list)
    rows = defaultdict(list)
    verifications = content.archive.verifications(content.history.entries)
    for found in ([plan for plan in content.history.plans if plan.providers], content.history.skips(), verifications):
        for record in found:
            records[record.run].append(record)
    for seen in content.observations:
        rows[seen.result.run].append(seen)
    runs = [_run(name, records[name], rows[name], content.history.now) for name in {*records, *rows}]
    sizes = {plan.run: plan for plan in content.history.plans if plan.contexts}
    runs = [_of_speed(content, run, sizes[run.run]) if run.run in sizes else run for run in runs]
    runs += _of_trials(content)
    return sorted(runs, key=lambda run: (run.started_at, run.run), reverse=True)


def first_page(content: Content, runs: Sequence[Run], posts: Container[str]) -> str:
    return render("runs.md.j2", site=content, runs=runs, posts=posts, pages=_paths(runs), size=PAGE_RUNS, number=0)


def older_pages(content: Content, runs: Sequence[Run], posts: Container[str]) -> Iterator[PlainPage]:
    paths = _paths(runs)
    for number in range(1, len(paths)):
        body = render("runs.html.j2", site=content, runs=runs, posts=posts, pages=paths, size=PAGE_RUNS, number=number)
        yield PlainPage(paths[number], f"Runs, page {number + 1}", body)


def _paths(runs: Sequence[Run]) -> list[str]:
    count = math.ceil(len(runs) / PAGE_RUNS)
    return ["runs.html", *(f"older-runs/{page}.html" for page in range(2, count + 1))]


def _of_speed(content: Content, run: Run, plan: Plan) -> Run:
    samples = content.archive.speed_samples(entry for entry in content.history.entries if entry.run == run.run)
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


def _of_trials(content: Content) -> Iterator[Run]:
    """A trial plans more tests than it will need, so it is complete as soon as it has its verdicts."""
    log = content.history.with_trials()
    for plan in log.plans:
        if trials := content.trials.get(plan.run):
            rows = [seen for seen in log.run(plan.run) if seen.result.provider in plan.providers]
            done = all(trial.finished for trial in trials)
            run = _run(plan.run, [plan, *log.skips(plan.run)], rows, log.now)
            yield replace(run, kind="trial", outstanding=0, status="Complete" if done else "Stopped before its verdict")


def _run(name: str, records: Sequence[Plan | Skip | Verification], rows: Sequence[Observation], now: datetime) -> Run:
    plan = next((record for record in records if isinstance(record, Plan)), None)
    results = list({seen.path: seen.result for seen in rows}.values())
    sources: list[ResultHead | Plan | Skip | Verification] = [*results] or [*records]
    statuses = Counter(seen.row.status for seen in rows)
    work = {provider: planned.work for provider, planned in plan.providers.items()} if plan else {}
    skips = [record for record in records if isinstance(record, Skip)]
    status = run_status(plan, rows, skips, now) if plan else RunStatus("ended", {})
    return Run(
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
