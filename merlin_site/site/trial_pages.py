"""A page for each trial, and one for each model that has had nothing but trials."""

from collections.abc import Iterator

from merlin_site.decisions import comparison_wording, trial_wording
from merlin_site.reports.templating import page_name, render, trial_slug
from merlin_site.site.content import Content
from merlin_site.site.plain_pages import PlainPage

MAX_LISTED = 100
"""Of one model's trials."""


def pages(content: Content) -> Iterator[PlainPage]:
    for plan in reversed(content.history.trial_plans):
        for trial in content.trials.get(plan.run, ()):
            body = render(
                "trial.html.j2",
                site=content,
                plan=plan,
                trial=trial,
                wording=comparison_wording,
                trial_wording=trial_wording,
            )
            yield PlainPage(f"trials/{trial_slug(trial)}.html", trial_wording.headline(trial), body)
    for name, trials in content.tried.items():
        if name not in content.pools:
            body = render("tried.html.j2", site=content, provider=name, trials=trials, most=MAX_LISTED)
            yield PlainPage(f"providers/{page_name(name)}.html", content.label(name), body)
