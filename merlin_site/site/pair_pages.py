"""Two providers head to head: a table of every pair, and for each a page of the tests on which they differ."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from msgspec.structs import replace

from merlin_site.decisions.comparison import Comparison, compare
from merlin_site.reports.templating import page_name
from merlin_site.site.content import Content
from merlin_site.site.drilldown import DrillDown
from merlin_site.site.plain_pages import PlainPage

MAX_PROVIDERS = 20
"""The pages grow with the square of this."""
MAX_TESTS = 200
"""Listed for each side of a pair."""


def compare_all(content: Content) -> list[Comparison]:
    """Each pair of the scorecard's first providers that has a test in common."""
    pools = [content.pools[name] for name in content.providers[:MAX_PROVIDERS]]
    return [found for a, b in combinations(pools, 2) if (found := compare(a, b)).tests]


def index(content: Content, pairs: Sequence[Comparison]) -> str:
    cells = {}
    for found in pairs:
        cells[found.a, found.b] = (found.wins, found.losses, found.winner, _path(found))
        cells[found.b, found.a] = (found.losses, found.wins, found.winner, _path(found))
    return content.render("pairs.md.j2", providers=content.providers[:MAX_PROVIDERS], cells=cells)


def pages(content: Content, pairs: Sequence[Comparison], drilldown: DrillDown) -> Iterator[PlainPage]:
    label = content.label
    for found in pairs:
        labelled = replace(found, a=label(found.a), b=label(found.b), winner=found.winner and label(found.winner))
        title = f"{labelled.a} against {labelled.b}"
        values = {"title": title, "found": found, "labelled": labelled, "most": MAX_TESTS, "drilldown": drilldown}
        yield PlainPage(_path(found), title, content.render("pair.html.j2", **values))


def _path(found: Comparison) -> str:
    """It does not depend on which of the two leads, so that a link to it lasts."""
    return f"compare/{'.'.join(sorted(map(page_name, (found.a, found.b))))}.html"
