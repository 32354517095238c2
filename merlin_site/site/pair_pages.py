"""Two providers head to head: a table of every pair, and for each a page of the tests on which they differ."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import combinations

from msgspec.structs import replace

from merlin_site.decisions import comparison_wording
from merlin_site.decisions.comparison import Comparison, compare
from merlin_site.reports.templating import page_name, render
from merlin_site.site.content import Content
from merlin_site.site.drilldown import DrillDown
from merlin_site.site.plain_pages import PlainPage

MAX_PROVIDERS = 20
"""The pages grow with the square of this."""
MAX_TESTS = 200
"""Listed for each side of a pair."""


class Pairs:
    def __init__(self, content: Content, providers: Sequence[str]) -> None:
        """The `providers` are in the scorecard's order, so the best are kept."""
        self._content = content
        self._providers = providers[:MAX_PROVIDERS]
        pairs = (compare(content.pools[a], content.pools[b]) for a, b in combinations(self._providers, 2))
        self._pairs = [found for found in pairs if found.tests]

    def index(self) -> str:
        cells = {}
        for found in self._pairs:
            cells[found.a, found.b] = (found.wins, found.losses, found.winner, _path(found))
            cells[found.b, found.a] = (found.losses, found.wins, found.winner, _path(found))
        return render("pairs.md.j2", site=self._content, providers=self._providers, cells=cells)

    def pages(self, drilldown: DrillDown) -> Iterator[PlainPage]:
        for found in self._pairs:
            label = self._content.label
            labelled = replace(found, a=label(found.a), b=label(found.b), winner=found.winner and label(found.winner))
            title = f"{labelled.a} against {labelled.b}"
            body = render(
                "pair.html.j2",
                site=self._content,
                title=title,
                found=found,
                labelled=labelled,
                wording=comparison_wording,
                most=MAX_TESTS,
                drilldown=drilldown,
                command=shlex.join(["merlin", "compare", found.a, found.b]),
            )
            yield PlainPage(_path(found), title, body)


def _path(found: Comparison) -> str:
    """It does not depend on which of the two leads, so that a link to it lasts."""
    return f"compare/{'.'.join(sorted(map(page_name, (found.a, found.b))))}.html"
