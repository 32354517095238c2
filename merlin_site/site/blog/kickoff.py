"""The kickoff post: why a campaign is run, on what, and how far it has come."""

from collections import Counter

from markdown_it import MarkdownIt
from markupsafe import Markup

from merlin_site.results.records import GRADED
from merlin_site.site.blog.fit import CONTEXT_BYTES, capacity
from merlin_site.site.blog.progress import Progress
from merlin_site.site.blog.snapshot import Snapshot
from merlin_site.text.escaping import visible

MOST_LISTED = 40
"""A suite with more tests, such as a dataset, is summed up instead of listed."""

_GRADING = {
    "not_empty": "a reply is given",
    "contains": "required text",
    "not_contains": "forbidden text",
    "keywords_any": "one of some keywords",
    "keywords_all": "required keywords",
    "keywords_none": "forbidden keywords",
    "equals": "the exact answer",
    "regex": "a required pattern",
    "not_regex": "a forbidden pattern",
    "number": "the final number",
    "python": "Python tests",
    "executes": "the program's output",
    "final_answer": "the final answer",
    "tool_called": "a required tool call",
    "tool_not_called": "a forbidden tool call",
    **{kind: f"parsed {kind.upper()}" for kind in ("json", "toml", "yaml", "csv")},
}
# A plan can arrive in anybody's pull request, so its brief gets no raw HTML and no image from another host.
_BRIEF = MarkdownIt("js-default").disable("image")


class Design:
    """The tests of one suite that a run asks."""

    def __init__(self, snapshot: Snapshot, suite: str) -> None:
        asked = {test for provider in snapshot.plan.providers.values() for test in provider.work.get(suite, ())}
        self.suite, self.description = suite, snapshot.suites[suite].description
        self.tests = [test for test in snapshot.suites[suite].tests if test.name in asked]
        self.points = sum(test.points for test in self.tests)
        self.gradings = {t.name: ", ".join(_GRADING.get(c, c.replace("_", " ")) for c in t.checks) for t in self.tests}
        kinds = Counter((self.gradings[test.name], test.points) for test in self.tests)
        self.kinds = kinds.most_common() if len(self.tests) > MOST_LISTED else []
        """For a suite too large to list: how many tests have each grading and points."""


def kickoff_values(snapshot: Snapshot, providers: list[Progress]) -> dict[str, object]:
    designs = [Design(snapshot, name) for name in snapshot.suites]
    first = next((seen.result.provider for seen in snapshot.own if seen.row.status in GRADED), None)
    waiting = [provider for provider in providers if provider.left]
    return {
        "brief": Markup(_BRIEF.render(visible(snapshot.campaign.brief)).strip()),
        "designs": designs,
        "tests": sum(len(design.tests) for design in designs),
        "points": sum(design.points for design in designs),
        "capacity": capacity(snapshot),
        "context_bytes": CONTEXT_BYTES,
        "first": next((p for p in providers if p.provider == first and p.figure and p.figure.graded), None),
        "waiting": waiting,
        "timed": [provider for provider in waiting if provider.expected_ms is not None],
    }
