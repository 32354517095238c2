"""A page for each run: where it was made, how far it came, and what each provider passed in it."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence

from msgspec import Struct

from merlin_site.reports.templating import render, run_name
from merlin_site.results.archive import Observation
from merlin_site.results.records import GRADED
from merlin_site.site.content import Content
from merlin_site.site.drilldown import DrillDown
from merlin_site.site.plain_pages import PlainPage
from merlin_site.site.run_list import Run


class Part(Struct, frozen=True):
    """One provider's answers to one suite in one run."""

    statuses: Counter[str]
    files: list[str]
    link: str | None

    @property
    def graded(self) -> int:
        return sum(self.statuses[status] for status in GRADED)


def pages(content: Content, runs: Sequence[Run], posts: Container[str], drilldown: DrillDown) -> Iterator[PlainPage]:
    for run in runs:
        log = content.history.with_trials() if run.kind == "trial" else content.history
        body = render(
            "run.html.j2",
            site=content,
            run=run,
            parts=_parts(log.run(run.run), drilldown),
            speeds=content.history.speed(run.run) if run.kind == "speed" else [],
            skips=log.skips(run.run),
            verifications=content.archive.verifications(content.archive.of_run(run.run)),
            posts=posts,
            drilldown=drilldown,
        )
        yield PlainPage(f"runs/{run_name(run.run)}.html", f"Run {run.run}", body)


def _parts(observations: Sequence[Observation], drilldown: DrillDown) -> dict[tuple[str, str], Part]:
    """By provider and suite."""
    rows = defaultdict(list)
    for seen in observations:
        rows[seen.result.provider, seen.result.suite].append(seen)
    return {
        key: Part(Counter(s.row.status for s in found), sorted({s.path for s in found}), drilldown.link_of_run(found))
        for key, found in sorted(rows.items())
    }
