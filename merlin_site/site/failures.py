"""The bar of a provider's failures by cause, as `merlin why` sorts them."""

from markupsafe import Markup

from merlin_site.decisions.causes import causes, newest_answers
from merlin_site.reports.templating import render, run_name
from merlin_site.results.archive import Observation
from merlin_site.site.content import Content
from merlin_site.site.drilldown import DrillDown

MAX_LINKS = 40
"""For each cause."""


def failures_panel(content: Content, provider: str, drilldown: DrillDown | None = None) -> Markup:
    """Empty if nothing failed. An answer in a trial is linked to the page of its run."""

    def link(seen: Observation) -> str | None:
        if seen.result.run in content.trials:
            return f"runs/{run_name(seen.result.run)}.html"
        return (
            drilldown.link(*seen.key) if drilldown and seen.result.suite in content.pools[provider].expected else None
        )

    found = causes(newest_answers(content.history, provider))
    return Markup(render("causes.html.j2", causes=found, link=link, most=MAX_LINKS) if found else "")
