"""A page for each run: where it was made, how far it came, and what each provider passed in it."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence

from merlin_site.reports.templating import run_name
from merlin_site.results.archive import Observation
from merlin_site.results.records import GRADED
from merlin_site.scores.setups import by_file
from merlin_site.site.content import Content
from merlin_site.site.drilldown import DrillDown
from merlin_site.site.plain_pages import PlainPage
from merlin_site.site.run_list import Run


class Part:
    """One provider's answers to one suite in one run."""

    def __init__(self, rows: Sequence[Observation], drilldown: DrillDown) -> None:
        self.statuses = Counter([seen.row.status for seen in rows])
        self.graded = sum(self.statuses[status] for status in GRADED)
        self.files, self.link = sorted({seen.path for seen in rows}), drilldown.link_of_run(rows)


def pages(content: Content, runs: Sequence[Run], posts: Container[str], drilldown: DrillDown) -> Iterator[PlainPage]:
    log = content.history.with_trials()
    for run in runs:
        shares: dict[tuple[str, str], list[Observation]] = defaultdict(list)
        for rows in by_file(content.rows[run.run]):
            shares[rows[0].result.provider, rows[0].result.suite] += rows
        body = content.render(
            "run.html.j2",
            run=run,
            parts={key: Part(rows, drilldown) for key, rows in sorted(shares.items())},
            speeds=content.history.speed(run.run) if run.kind == "speed" else [],
            skips=log.skips(run.run),
            verifications=content.archive.verifications(log.files_of(run.run)),
            posts=posts,
            drilldown=drilldown,
        )
        yield PlainPage(f"runs/{run_name(run.run)}.html", f"Run {run.run}", body)
