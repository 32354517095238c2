"""The per-suite breakdown, and a page for each suite."""

from msgspec import Struct

from merlin_site.decisions.next_commands import bench_command
from merlin_site.decisions.ranking import rank
from merlin_site.reports.templating import page_name
from merlin_site.results.plans import TestOutline
from merlin_site.scores.pooling import TestScore
from merlin_site.site.content import Content
from merlin_site.site.drilldown import DrillDown

MAX_TESTS = 250
"""In a suite's matrix. The downloads hold them all."""


class Line(Struct, frozen=True):
    """One test, across the providers that ran its suite."""

    test: TestOutline
    scores: list[TestScore | None]

    @property
    def rates(self) -> list[float]:
        """On today's version of the test."""
        return [score.rate for score in self.scores if score and score.rate is not None and not score.stale]


def pages(content: Content, drilldown: DrillDown) -> dict[str, str]:
    index = content.render("suites.md.j2", providers=content.providers, drilldown=drilldown)
    each = {f"suites/{page_name(suite)}.md": _page(content, suite, drilldown) for suite in content.figures}
    return {"suites/index.md": index} | each


def _page(content: Content, suite: str, drilldown: DrillDown) -> str:
    groups = rank(content.pools, [suite])
    providers = [standing.provider for group in groups for standing in group.standings]
    lines = [
        Line(test, [content.pools[name].tests.get((suite, test.name)) for name in providers])
        for test in content.outlines[suite].tests
    ]
    comparable = [line for line in lines if len(line.rates) > 1]
    idle = [line for line in comparable if len(set(line.rates)) == 1]
    if len(lines) > MAX_TESTS:
        lines.sort(key=lambda line: len(set(line.rates)) < 2)  # Those on which providers differ come first.
    return content.render(
        "suite.md.j2",
        suite=suite,
        outline=content.outlines[suite],
        groups=groups,
        providers=providers,
        lines=lines[:MAX_TESTS],
        command=bench_command([], [suite]),
        comparable=comparable,
        idle={
            "Passed by all": [line.test.name for line in idle if line.rates[0] == 1],
            "Passed by none": [line.test.name for line in idle if line.rates[0] == 0],
            "Passed equally often by each": [line.test.name for line in idle if 0 < line.rates[0] < 1],
        },
        drilldown=drilldown,
    )
