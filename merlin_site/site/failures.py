"""A provider's failures by cause, as `merlin why` sorts them: the bar, and a page for those that trials found."""

from collections.abc import Iterator

from markupsafe import Markup

from merlin_site.decisions.causes import causes, newest_answers
from merlin_site.reports.templating import page_name, run_name
from merlin_site.results.archive import Observation
from merlin_site.site.content import Content
from merlin_site.site.drilldown import DrillDown, excerpts
from merlin_site.site.plain_pages import PlainPage
from merlin_site.site.trial_pages import MAX_CHARACTERS

MAX_LINKS = 40
"""For each cause."""
MAX_MODELS = 40
"""Only the newest to be in a trial have a page. The others' answers are linked to their runs."""


def panel(content: Content, provider: str, drilldown: DrillDown) -> Markup:
    """Empty if nothing failed."""
    has_page = provider in list(content.tried)[:MAX_MODELS]

    def link(seen: Observation) -> str:
        _, suite, test = seen.key
        if seen.result.run not in content.trials:
            return drilldown.link(*seen.key) if provider in content.figures.get(suite, ()) else ""
        if has_page:
            return f"failures/{page_name(provider)}.html#{page_name(f'{suite}/{test}')}"
        return f"runs/{run_name(seen.result.run)}.html"

    found = causes(newest_answers(content.history, provider))
    values = {"causes": found, "link": link, "most": MAX_LINKS, "with_trials": provider in content.tried}
    return Markup(content.render("causes.html.j2", **values) if found else "")


def pages(content: Content) -> Iterator[PlainPage]:
    for provider in list(content.tried)[:MAX_MODELS]:
        sections = []
        for cause in causes(newest_answers(content.history, provider)):
            if linked := [seen for seen in cause.answers[:MAX_LINKS] if seen.result.run in content.trials]:
                sections.append((cause, excerpts(content, linked, MAX_CHARACTERS).values()))
        if sections:
            title = f"Where {content.label(provider)} failed in trials"
            body = content.render("failures.html.j2", title=title, provider=provider, sections=sections)
            yield PlainPage(f"failures/{page_name(provider)}.html", title, body)
